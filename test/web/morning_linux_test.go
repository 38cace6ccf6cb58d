//go:build interop

package web

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

const (
	endsWell  = "Fix the flaky upload test"
	endsBadly = "Upgrade the payment SDK"
	endsLate  = "Deploy to staging"
	goesOn    = "Translate the manual"
	waitsOn   = "Clean up old branches"
)

func wantsToRun(command string) agents.Request {
	return agents.Request{Tool: &events.Tool{ID: "c", Name: "Bash", Kind: "execute", Command: command}}
}

var night = play{
	endsWell: {
		say("Reading the test."),
		tool("1", "Read", "read", "Read upload/retry.go"),
		say("Each attempt now has a reader of its own, and `go test -count=200` passes. It affected **real uploads** too."),
	},
	endsLate: {wantsToRun("make deploy ENV=staging")},
	goesOn:   {say("Starting on the first chapter."), nil},
	waitsOn:  {wantsToRun("git push origin --delete old/checkout old/search")},
}

// nightOwner plays the night, in which one turn changes files and another fails.
func nightOwner(t *testing.T, workspace *string) actors.Config {
	script := func(ctx context.Context, host agents.Host, prompt string) error {
		switch prompt {
		case endsBadly:
			return errors.New("API error 401: the key has expired")
		case endsWell:
			for _, name := range []string{"retry.go", "retry_test.go"} {
				if err := os.WriteFile(filepath.Join(*workspace, name), []byte("package upload\n"), 0o644); err != nil {
					return err
				}
			}
		}
		return night.run(ctx, host, prompt)
	}
	return actors.Config{
		DefaultAgent: "demo",
		Drivers:      map[string]agents.Driver{"demo": rig.Script(script)},
		Files:        runner.FileSettings{Track: true, Store: trees.Store{Dir: t.TempDir()}},
	}
}

// shootEveryWay also checks that the page is no wider than a phone.
func (b *tab) shootEveryWay(name string) {
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 1100))
		b.until(`all("body, .page, .scroller").every((e) => e.scrollWidth <= e.clientWidth)`)
		b.until(`document.getAnimations().every((a) => a.animationName)`)
		b.until(`!all('.steady[aria-disabled="true"]').some((e) => e.offsetParent)`)
		for _, theme := range []string{"dark", "light"} {
			eval[string](b, `document.documentElement.dataset.theme = `+quote(theme))
			b.shoot(fmt.Sprint(name, "-", width, "-", theme))
		}
	}
}

func TestTheMorningView(t *testing.T) {
	laptop := browser(t)
	if laptop == nil {
		return
	}
	var workspace string
	s := newStage(t, nightOwner(t, &workspace))
	workspace = s.Workspace
	harness.Repository(t, workspace, "")
	ctx := harness.Context(t)
	good, bad, late := s.Session(""), s.Session(""), s.Session("")
	s.run(good, endsWell)
	s.run(bad, endsBadly)
	_, err := late.Configure(ctx, events.Change{GateTimeout: "1s"})
	harness.Must(t, err)
	s.run(late, endsLate)
	s.submit(s.Session(""), goesOn)
	s.submit(s.Session(""), waitsOn)

	s.enter(laptop, events.Operator, nil)
	const needs, failed = `[data-section="needs"] .entry`, `[data-section="failed"] .entry`
	const finished, running = `[data-section="finished"] .entry`, `[data-section="running"] .entry`
	laptop.shows(needs, "git push origin --delete")
	laptop.shows(needs+`[data-ending="expired"]`, "1 request expired")
	laptop.shows(needs+`[data-ending="expired"] .reason`, "make deploy ENV=staging")
	laptop.shows(failed, "401: the key has expired")
	laptop.shows(finished+" .excerpt", "Each attempt now has a reader")
	laptop.shows(finished+" .touched", "retry_test.go")
	laptop.shows(running, goesOn)
	laptop.count(".entry", 5)
	laptop.shows(`.row.unread[data-ending="completed"]`, endsWell)
	laptop.shows(`.row.unread[data-ending="failed"]`, endsBadly)
	laptop.shows(`.row.unread[data-ending="expired"]`, endsLate)
	laptop.shows("title", "(4) ")
	laptop.shootEveryWay("morning")

	// The phone has its own sign-in, on another edge.
	phone := laptop.another()
	elsewhere := &stage{s.Rig, webtest.Start(t, s.Client, web.Start), t}
	elsewhere.enter(phone, events.Operator, good)
	phone.shows(".reply", "Each attempt")
	laptop.count(finished, 0)
	laptop.count(".row.unread", 2)
	laptop.shows("title", "(3) ")
	laptop.press(failed + " .mark-read")
	phone.count(".row.unread", 1)
	phone.shows(`.row[data-ending="failed"]:not(.unread)`, "Failed")

	phone.press(`.row[href$="` + late.ID() + `"]`)
	phone.shows(".card.expired", "Nobody answered")
	phone.shootEveryWay("expired")
	phone.press(".more")
	phone.choose("#gate-timeout", "none")
	harness.Until(t, late, "no timeout", func(s *events.State) bool { return s.Settings.GateTimeout == events.TimeoutNone })
	phone.shoot("timeout")
	phone.do(chromedp.KeyEvent("\x1b"))
	phone.press(".carry-on", 2)
	phone.shows(".byline", "carried on")
	phone.count(".card.expired", 0)
	laptop.press(needs + ` a[href^="#/s/` + late.ID() + `?gate="]`)
	laptop.shows(".gate:focus", "make deploy")
	laptop.until(`!text(".gate").includes("Expires")`)
	laptop.press(".gate .allow")
	state := harness.Until(t, late, "the end", func(s *events.State) bool { return !s.Busy() })
	if state.Generation != 2 || state.LastDenied != 0 {
		t.Errorf("there were %d turns, and the last had %d requests denied", state.Generation, state.LastDenied)
	}
	// It ended on a page that was being looked at.
	harness.Eventually(t, "the ending to be read", func() bool {
		turn, _ := late.LastRead(ctx)
		return turn == 2
	})
	laptop.shows("title", "(1) ")

	// One that is left on the screen is still news for whoever comes back to it.
	phone.press(`.row[href$="` + good.ID() + `"]`)
	phone.shows(".reply", "Each attempt")
	eval[bool](laptop, `(() => {
		const real = Date.now;
		Date.now = () => real() + 3600_000;
		return true;
	})()`)
	s.run(late, endsBadly)
	laptop.shows(".turn", "401")
	laptop.shows("title", "(2) ")
	if turn, _ := late.LastRead(ctx); turn != 2 {
		t.Errorf("turn %d has been read", turn)
	}
	laptop.do(chromedp.KeyEvent(kb.ArrowLeft))
	laptop.shows("title", "(1) ")
}

func TestTheSidebarFindsSessions(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, play{}.owner(""))
	titled := func(change events.Change) *client.Session {
		session := s.Session("")
		_, err := session.Configure(harness.Context(t), change)
		harness.Must(t, err)
		return session
	}
	match := titled(events.Change{Title: "Ticket 1042"})
	titled(events.Change{Title: "Last year's", Archived: new(true)})
	titled(events.Change{Title: "Ticket 7"})
	s.enter(b, events.Operator, nil)
	b.count(".row", 2)

	// The answers to what is typed are held back until Enter has been pressed.
	eval[bool](b, `(() => {
		const real = fetch;
		const entered = new Promise((resolve) => addEventListener("keyup", (e) => e.key === "Enter" && resolve()));
		window.fetch = (url, init) => (url.includes("search=1") ? entered : Promise.resolve()).then(() => real(url, init));
		return dispatchEvent(new KeyboardEvent("keydown", {key: "k", ctrlKey: true}));
	})()`)
	b.do(chromedp.KeyEvent("1042"), chromedp.KeyEvent(kb.Enter))
	b.until(`location.hash === "#/s/` + match.ID() + `"`)
	b.count(".row", 1)
	b.press(".full-text")
	b.until(`location.hash === "#/search?q=1042" && all("main input")[0]?.value === "1042"`)

	b.open(s.edge.URL)
	b.count(".row", 2)
	titled(events.Change{Title: "Ticket 8"})
	b.shows(".row", "Ticket 8")
	b.press("nav .archived")
	b.shows(".row", "Last year's")
	b.count(".row", 1)

	// An idle tab stops asking.
	eval[bool](b, `(() => {
		const real = fetch;
		window.asked = performance.now();
		window.fetch = (...given) => ((asked = performance.now()), real(...given));
		return true;
	})()`)
	b.until(`performance.now() - asked > 3000`)

	// An age moves on by the clock alone.
	eval[bool](b, `(() => {
		const later = Date.now() + 2 * 3600_000;
		Date.now = () => later;
		window.fetch = () => new Promise(() => {});
		return document.dispatchEvent(new Event("visibilitychange"));
	})()`)
	b.shows(".row time", "2h")
}
