//go:build interop

package web

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig/harness"
)

// With no configuration and no agent, by keyboard alone until the approval.
func TestFirstFiveMinutes(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	up := harness.New(t, "").Spawn("up", "--listen", "127.0.0.1:0")
	up.WaitFor("Ctrl-C")
	link := regexp.MustCompile(`http://\S+/login\S+`).FindString(up.Stdout.String())
	b.open(link)
	b.shows(".start", "shell agent")
	b.do(chromedp.KeyEvent("echo $((6*7))" + kb.Enter))
	b.shows(".gate", "echo $((6*7))")
	b.press(".allow")
	b.shows(`.turn[data-outcome="completed"] .reply`, "42")
	b.shows(".verdict", "allowed by admin (web)")
	b.until(`document.cookie === "" && !location.href.includes("code")`)

	b.press(`[aria-label="Sign out"]`)
	b.shows("h1", "Sign in")
	b.open(link)
	b.shows(".problem", "has been used")
}

func TestTextStaysText(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	const markup = `<img src="http://127.0.0.1:9/tag.png" onerror="alert(1)"><script>alert(2)</script>`
	call := events.Tool{ID: "1", Name: markup, Kind: "constructor", Command: "rm \u202e" + markup, Output: markup, Diffs: []events.Diff{{Path: markup, New: markup}}}
	s := newStage(t, play{markup: {
		events.TitleSuggested{Title: markup}, events.PlanUpdated{Steps: []events.PlanStep{{Text: markup, Status: markup}}},
		say(markup + "\n\n![pixel](http://127.0.0.1:9/pixel.png) [run](javascript:alert(3))\n\n```" + markup + "\n" + markup + "\n```"),
		events.ToolUpdated{Tool: call}, agents.Request{Tool: &call}, agents.Request{Questions: []events.Question{{Text: markup, Choices: []events.Choice{{ID: "a", Label: markup}}}}},
	}}.owner(""))
	s.enter(b, events.Operator, s.Session(markup))
	b.say(markup)
	for _, place := range []string{".bubble", ".reply > p", ".reply pre", "h1", "title", ".row .name", ".plan", ".fold .label", ".gate .subject", ".gate .diff figcaption", ".gate .added"} {
		b.shows(place, markup)
	}
	b.shows(".gate .code", `rm \u202e<img`)
	b.shows(`.reply a[href$="pixel.png"]`, "Image: pixel")
	b.press(".fold summary")
	b.shows(".fold .plain", markup)
	b.press(".allow")
	b.shows(".choice", markup)
	b.count(`body script, main img, [onerror], a[href^="javascript"]`, 0)
	if b.requested("127.0.0.1:9/") > 0 || b.requested("://") != b.requested(s.edge.URL) {
		t.Errorf("the page asked for something outside: %q", b.requests)
	}
	b.until(`(() => { try { document.body.innerHTML = "x"; } catch { return true; } })()`)
}

func TestEverydayUse(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, actors.Config{})
	s.User("kim", events.Viewer)
	session := s.Session("work")
	s.enter(b, events.Operator, session)

	// An image goes with a prompt.
	var picture bytes.Buffer
	harness.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	file := filepath.Join(t.TempDir(), "a picture.png")
	harness.Must(t, os.WriteFile(file, picture.Bytes(), 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	b.shows(".composer .chip", "a picture.png")
	b.say("[blocks]")
	b.shows(".reply", "image/png")
	b.until(`all(".prompt img")[0].naturalWidth === 3`)

	// The queue, and Stop.
	b.say("[hang]")
	b.shows(".reply", "hanging")
	b.say("unwanted")
	b.say("wanted")
	b.count(".queue li", 2)
	b.press(".queue button")
	b.count(".queue li", 1)
	b.press(".stop")
	b.shows(".ending", "Stopped")
	b.shows(".reply", "echo: wanted")

	// Two gates: a double click answers one, and a typed word the other.
	b.say("[ask2]")
	b.count(".gate", 2)
	b.press(".allow", 2)
	b.count(".gate", 1)
	b.say("deny")
	b.until(`/allowed, \w+ denied|denied, \w+ allowed/.test(text(".reply"))`)

	// A question, answered from the page of all that waits.
	b.say("[question]")
	b.count(".gate", 1)
	b.press(`[href="#/waiting"]`)
	b.press(`article.wanted .choice`)
	b.press(".respond")
	b.shows(".empty:not([hidden])", "Nothing is waiting")
	b.do(chromedp.KeyEvent("k", chromedp.KeyModifiers(kb.ModifierCtrl)), chromedp.KeyEvent("absent"))
	b.count(".row", 0)
	b.do(chromedp.KeyEvent("k", chromedp.KeyModifiers(kb.ModifierCtrl)), chromedp.KeyEvent("work"))
	b.count(".row", 1)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows(".reply", `"red"`)

	// Settings, usage and commands.
	b.choose(`[aria-label="Mode"]`, "accept_edits")
	b.choose(`.tools select[aria-label="Model" i]`, "large")
	harness.Until(t, session, "the settings", func(s *events.State) bool {
		return s.Settings.Mode == events.ModeAcceptEdits && s.Settings.Options["model"] == "large"
	})
	b.say("[usage 1500]")
	b.shows(".spent", "1.5K tokens")
	b.count(`.page[data-status="idle"]`, 1)
	b.write("textarea", "/und")
	b.shows(".commands", "/undo")
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.count(".undone", 1)
	b.count(".answer", 1)

	// Sharing lets a viewer read, until it is taken back.
	b.press(".more")
	// The Enter that ends composed text presses no button.
	if eval[bool](b, `(() => {
		const field = all("[list=users]")[0];
		let pressed = false;
		field.nextElementSibling.addEventListener("click", () => (pressed = true));
		field.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", isComposing: true}));
		return pressed;
	})()`) {
		t.Error("ending composed text shared the session")
	}
	b.write("[list=users]", "kim")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows("dialog li", "kim")
	if members := s.state(session).Settings.Members; !slices.Equal(members, []string{"kim"}) {
		t.Fatalf("shared with %q", members)
	}
	s.enter(b, "kim", session)
	b.shows(".status", "Idle") // the page is following the session
	b.shows(".reply", "echo: wanted")
	b.say("may I")
	b.shows(`.letter[data-state="failed"]`, "driver role")
	_, err := session.Configure(harness.Context(t), events.Change{Unshare: []string{"kim"}})
	harness.Must(t, err)
	b.shows(".empty", "no longer shared")
	harness.Must(t, s.Client.RemoveUser(harness.Context(t), "kim"))
	b.shows("h1", "Sign in")
}
