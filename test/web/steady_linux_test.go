//go:build interop

package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig/harness"
)

func asks(commands ...string) (steps []any) {
	for _, command := range commands {
		steps = append(steps, agents.Request{Tool: &events.Tool{ID: command, Name: "Bash", Kind: "execute", Command: command}})
	}
	return steps
}

// aimAt waits until a button would take a click, and returns its middle. It then stops the
// page's clock, so that whatever happens next has only just happened, however slow the machine.
func (b *tab) aimAt(selector string) [2]float64 {
	b.t.Helper()
	b.until(fmt.Sprintf(`all(%s)[0]?.ariaDisabled === "false"`, quote(selector)))
	return eval[[2]float64](b, fmt.Sprintf(`(() => {
		const now = performance.now(), r = all(%s)[0].getBoundingClientRect();
		performance.now = () => now;
		return [r.x + r.width / 2, r.y + r.height / 2];
	})()`, quote(selector)))
}

// wantRefused waits until a button is at the spot, and checks that a press of it is refused aloud.
func (b *tab) wantRefused(selector string, at [2]float64, press chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.until(fmt.Sprintf(`all(%s).map((e) => e.getBoundingClientRect())
		.some((r) => r.left < %[2]f && %[2]f < r.right && r.top < %[3]f && %[3]f < r.bottom)`, quote(selector), at[0], at[1]))
	sent := b.requested("/commands")
	b.do(press)
	b.shows(".toasts", "nothing was done")
	if b.requested("/commands") != sent {
		b.t.Fatalf("%s took the press", selector)
	}
	b.shoot("refused")
	eval[bool](b, `all(".toasts p").forEach((p) => p.remove()), delete performance.now`)
}

func click(at [2]float64) chromedp.Action[chromedp.Void] {
	return chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(1))
}

func (s *stage) allow(session *client.Session) {
	s.t.Helper()
	gate := harness.Gates(s.t, session, 1)[0]
	_, err := session.Answer(harness.Context(s.t), events.Answer{Gate: gate.ID, Verdict: events.Allow})
	harness.Must(s.t, err)
}

func TestACardThatMovesUpTakesNoPress(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, play{"look": asks("git status"), "wreck": asks("rm -rf production")}.owner(""))
	s.enter(b, events.Operator, nil)
	b.press(`[href="#/waiting"]`)
	harmless, harmful := s.Session("harmless"), s.Session("harmful")
	for _, byKey := range []bool{false, true} {
		s.submit(harmless, "look")
		b.count(".gate", 1)
		s.submit(harmful, "wreck")
		b.count(".gate", 2)
		at := b.aimAt(".allow")
		press := click(at)
		if byKey {
			eval[bool](b, `!all(".allow")[1].focus()`)
			press = chromedp.KeyEvent(kb.Enter)
		}
		s.allow(harmless)
		b.count(".gate", 1)
		b.wantRefused(".allow", at, press)
		harness.Gates(t, harmful, 1)
		b.press(".deny")
		b.count(".gate", 0)
	}
}

func TestWhatAppearsUnderThePointerTakesNoClick(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	script := play{
		// The page is full, so each card is at its foot.
		"two":  append([]any{say(strings.Repeat("A line.\n\n", 40))}, asks("git status", "rm -rf production")...),
		"hang": {say("begun"), nil},
	}
	s := newStage(t, script.owner(""))
	s.User("kim", events.Viewer)
	s.User("lee", events.Viewer)
	session := s.Session("work")
	s.enter(b, events.Operator, session)
	ctx := harness.Context(t)

	// The next gate takes the place of the last.
	s.submit(session, "two")
	at := b.aimAt(".allow")
	s.allow(session)
	b.shows(".gate", "rm -rf production")
	b.wantRefused(".allow", at, click(at))
	b.press(".deny")
	b.count(`.page[data-status="idle"]`, 1)

	// The queue closes up.
	running := s.submit(session, "hang")
	s.submit(session, "hang")
	last := s.submit(session, "last")
	b.count(".queue li", 2)
	at = b.aimAt(".queue li:last-child button")
	_, err := session.Cancel(ctx, last)
	harness.Must(t, err)
	b.count(".queue li", 1)
	b.wantRefused(".queue button", at, click(at))

	// Stop stays where it is, and now means the next turn.
	at = b.aimAt(".stop")
	_, err = session.Cancel(ctx, running)
	harness.Must(t, err)
	b.count(`.turn[data-outcome="cancelled"]`, 1)
	b.shows(`.turn[data-outcome=""] .reply`, "begun")
	b.wantRefused(".stop", at, click(at))
	b.press(".stop")
	b.count(`.turn[data-outcome="cancelled"]`, 2)

	// Another member takes the first one's row.
	_, err = session.Configure(ctx, events.Change{Share: []string{"kim"}})
	harness.Must(t, err)
	b.press(".more")
	at = b.aimAt("dialog li button")
	_, err = session.Configure(ctx, events.Change{Share: []string{"lee"}, Unshare: []string{"kim"}})
	harness.Must(t, err)
	b.shows("dialog ul", "lee")
	b.wantRefused("dialog li button", at, click(at))
	b.press("dialog li button")
	b.count("dialog li button", 0)
}

func TestTheReadersOwnScrollingDelaysNothing(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, play{"look": asks("git status")}.owner(""))
	for i := range 6 {
		s.submit(s.Session(fmt.Sprint("s", i)), "look")
	}
	s.enter(b, events.Operator, nil)
	b.press(`[href="#/waiting"]`)
	b.count(".gate", 6)
	b.count(`.allow[aria-disabled="false"]`, 6)
	b.aimAt(".allow")
	b.press("article:last-child .allow")
	b.until(`all(".scroller")[0].scrollTop > 0`)
	b.count(".gate", 5)
}
