//go:build interop

package web

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// findings lists what axe-core calls serious or critical.
const findings = `axe.run({resultTypes: ["violations"]}).then(({violations}) => violations
	.filter((v) => v.impact === "serious" || v.impact === "critical")
	.flatMap((v) => v.nodes.slice(0, 3).map((n) => [v.id, n.target, n.failureSummary].join(": "))))`

// cutOff lists what reaches past the window's side, or is clipped with no ellipsis. A block may scroll sideways
// within the page, but the page itself may not.
const cutOff = `all("main, main *").filter((e) => {
	if (!e.checkVisibility({visibilityProperty: true}) || e.closest("svg, select, input, textarea")) return false;
	const style = getComputedStyle(e);
	const overflows = e.scrollWidth > e.clientWidth + 1;
	if (e.matches("main, .page, .scroller, dialog")) return overflows;
	if (style.clipPath !== "none") return false; // it is only for a screen reader
	if (overflows && /hidden|clip/.test(style.overflowX) && style.textOverflow !== "ellipsis") return true;
	for (let up = e.parentElement; !up.matches("main, .page, .scroller, dialog"); up = up.parentElement) {
		if (getComputedStyle(up).overflowX !== "visible") return false;
	}
	const box = e.getBoundingClientRect();
	return box.width > 0 && (box.left < -1 || box.right > innerWidth + 1);
}).slice(0, 5).map((e) => e.cloneNode().outerHTML + e.textContent.slice(0, 60))`

// countCalls lets a test wait until a page has had its answers. A live view's request ends with its headers.
const countCalls = `(() => {
	const real = fetch;
	window.calls = 0;
	window.fetch = (...given) => (calls++, real(...given).finally(() => calls--));
	return true;
})()`

type inspector struct {
	*tab
	axe string
}

// inspect checks the page that is showing, on a desktop and a phone, light and dark.
func (b inspector) inspect(name string) {
	b.t.Helper()
	if !eval[bool](b.tab, `"axe" in window`) {
		eval[bool](b.tab, b.axe+"\n;true")
	}
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", 390, 800}, {"desktop", 1280, 840}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		b.until(`document.getAnimations().every((a) => a.animationName)`)
		b.settle()
		if cut := eval[[]string](b.tab, cutOff); len(cut) > 0 {
			b.t.Errorf("%s, on a %s, cuts off:\n%s", name, screen.name, strings.Join(cut, "\n"))
		}
		for _, theme := range []string{"light", "dark"} {
			eval[string](b.tab, `document.documentElement.dataset.theme = `+quote(theme))
			b.shoot("walk-" + name + "-" + screen.name + "-" + theme)
			if found := eval[[]string](b.tab, findings); len(found) > 0 {
				b.t.Errorf("%s, on a %s, %s:\n%s", name, screen.name, theme, strings.Join(found, "\n"))
			}
		}
	}
}

// crowded fills a session with all that a page may have to show, and leaves it at a gate.
func crowded(s *stage) *client.Session {
	t := s.t
	harness.Repository(t, s.Workspace, retryBefore)
	session := s.Session("uploads")
	colours := `for c in 31 32 33 34 35 36 90 2 '1;41' '30;42'; do printf "\033[${c}mcolour $c\033[0m "; done; echo`
	_, err := session.Run(t.Context(), client.Input{Text: retryFix + "\nls -l; " + colours, Yes: true})
	harness.Must(t, err)
	_, err = session.Configure(t.Context(), events.Change{Agent: "demo", Share: []string{events.Everyone}})
	harness.Must(t, err)
	s.run(session, "a turn to undo")
	_, err = session.Control(t.Context(), events.Command{Kind: events.KindUndo, Count: 1})
	harness.Must(t, err)
	s.run(session, why)
	s.submit(session, "compare")
	_, err = session.Answer(t.Context(), events.Answer{Gate: harness.Gates(t, session, 1)[0].ID, Verdict: events.Deny})
	harness.Must(t, err)
	s.submit(session, fix)
	s.submit(session, "Then see "+longAddress)
	harness.Until(t, session, "the edit's gate", func(s *events.State) bool { return s.Generation == 5 && len(s.Gates) == 1 })
	return session
}

var longAddress = "https://ci.example.com/builds/" + strings.Repeat("0123456789abcdef", 12)

func TestEveryPageIsAccessibleAndFits(t *testing.T) {
	installed := os.Getenv("BELAY_TEST_AXE")
	if installed == "" {
		t.Skip("runs with $BELAY_TEST_AXE, a folder in which npm has installed axe-core")
	}
	axe, err := os.ReadFile(filepath.Join(installed, "node_modules", "axe-core", "axe.min.js"))
	harness.Must(t, err)
	b := inspector{browser(t), string(axe)}
	if b.tab == nil {
		return
	}
	fetch := events.Tool{ID: "curl", Name: "Bash", Kind: "execute", Status: events.ToolPending, Command: "curl " + longAddress}
	script := play{
		why: demo[why], fix: demo[fix],
		"compare": {
			say(wideTable + "\nSee " + longAddress + "\n\n```sh\ncurl " + longAddress + "\n```"), longLog,
			events.ToolUpdated{Tool: fetch}, agents.Request{Tool: &fetch},
		},
		"Plan the move of the uploads": {propose("plan", longPlan+"\n"+wideTable)},
		"Ask about the uploads": {agents.Request{Message: "Before I begin", Questions: []events.Question{
			{Text: "Which stores?", Multiple: true, WriteIn: true, Choices: []events.Choice{
				{ID: "s3", Label: "S3", Description: "The bucket at " + longAddress}, {ID: "disk", Label: "Local disk"},
			}},
			{Text: "How many retries? (a whole number from 1 to 9)", Constraint: events.Constraint{Type: "integer", Required: true}},
		}}},
	}
	s := newStage(t, actors.Config{
		DefaultAgent: "shell",
		Drivers:      map[string]agents.Driver{"shell": shell.New(agents.Program{}), "demo": rig.Script(script.run)},
		Files:        runner.FileSettings{Track: true, Store: trees.Store{Dir: t.TempDir()}},
	})
	session := crowded(s)
	for _, prompt := range []string{"Plan the move of the uploads", "Ask about the uploads", "Explain the uploads"} {
		other, err := s.Client.Open(t.Context(), events.Spec{Agent: "demo"})
		harness.Must(t, err)
		s.submit(other, prompt)
		harness.Until(t, other, "a gate or an end", func(s *events.State) bool { return len(s.Gates) > 0 || s.Tip > 0 })
	}
	failed := s.Session("nightly")
	_, _ = failed.Run(t.Context(), client.Input{Text: "echo uploads; exit 3", Yes: true}) // the pages show its failure

	b.open(s.edge.URL)
	b.shows("h1", "Sign in")
	b.inspect("door")
	s.enter(b.tab, events.Operator, nil)
	eval[bool](b.tab, countCalls)
	paths := eval[[]string](b.tab, `import("/app/views.js").then((m) => [...new Set(m.offered().map((v) => v.path))])`)
	values := strings.NewReplacer(
		":session", session.ID(), ":generation", "1", ":seq", fmt.Sprint(s.state(session).Seq-1), ":query", "uploads")
	for _, path := range paths {
		address := values.Replace(path)
		if strings.Contains(address, ":") {
			t.Fatalf("this test has no value for the parameter in %s", path)
		}
		if path == "/search" {
			address += "?q=uploads"
		}
		b.show(address)
		b.inspect(strings.NewReplacer("/", "_", ":", "").Replace(path))
	}

	// The states that no address leads to.
	b.show("/s/" + session.ID())
	eval[bool](b.tab, `all("details").every((fold) => (fold.open = true))`)
	b.say("/status ")
	b.count(".answer", 1)
	b.say("/undo many")
	b.count(`.letter[data-state="failed"]`, 1)
	b.write("textarea", "/")
	b.inspect("busy")
	b.press(".more")
	b.inspect("details")
}

// show goes to a page, and waits until its requests have been answered and it has stopped changing.
func (b inspector) show(address string) {
	b.t.Helper()
	eval[bool](b.tab, `window.stillSince = 0, location.hash = `+quote(address)+`, true`)
	b.until(`(() => {
		const shown = text("main");
		if (calls || shown !== window.shown || !stillSince) stillSince = performance.now();
		window.shown = shown;
		return shown && performance.now() - stillSince > 700;
	})()`)
	if strings.Contains(eval[string](b.tab, "shown"), "cannot be shown") {
		b.t.Errorf("%s was refused", address)
	}
}
