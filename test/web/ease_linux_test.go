//go:build interop

package web

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig/harness"
)

const wideTable = "| Option | Cost | Risk | Owner | What it means for the people who use it |\n|---|--:|---|---|---|\n" +
	"| `internal/importer/cache.go` | 1,200 | medium | platform | Imports finish sooner, but a stale record can be " +
	"served for up to a minute after it has changed. |\n"

var (
	longPlan = "# Move the importer\n\n" + strings.Repeat("- Check one more caller of the importer\n", 60)
	longLog  = events.ToolUpdated{Tool: events.Tool{
		ID: "log", Name: "Bash", Kind: "execute", Command: "make", Status: events.ToolCompleted,
		Output: strings.Repeat("compiling\n", 80),
	}}
)

func TestEaseOfUse(t *testing.T) {
	o := newOffice(t, play{
		"build": {say(strings.Repeat("A line.\n\n", 30)), longLog},
		"ship":  asks("make deploy"),
		"table": {say(wideTable), agents.Request{Questions: []events.Question{{Text: "Which?"}}}},
		"plan":  {say(strings.Repeat("A line.\n\n", 10)), propose("plan", longPlan), say(longPlan + "\nDone.")},
	})
	if o == nil {
		return
	}
	o.try("a gate below the view", gateBelowTheView)
	o.try("a long plan opens at its top", longPlanOpensAtItsTop)
	o.try("the hint for two gates", hintForTwoGates)
	o.try("a phone", onAPhone)
	o.try("sharing and archiving", sharingAndArchiving)
	o.try("a dropped file, queued and stopped", droppedQueuedAndStopped)
	o.try("help makes no session", helpMakesNoSession)
	o.try("a link in the token box", linkInTheTokenBox)
}

func gateBelowTheView(_ *testing.T, o *office) {
	session := o.watch(o.create("demo"))
	o.say("build")
	o.count(`[data-outcome="completed"]`, 1)
	o.press(".fold summary")
	o.shows(".fold .plain", "compiling")
	o.stage.submit(session, "ship")
	o.reads(".jump:not([hidden])", "A request is waiting")
	o.inView(".fold")
	o.shoot("request-below")
	o.press(".jump")
	o.inView(".gate .allow")
	o.count(".jump[hidden]", 1)
}

func longPlanOpensAtItsTop(_ *testing.T, o *office) {
	o.phone()
	o.watch(o.create("demo"))
	o.say("/plan plan")
	o.inView(".gate header")
	o.reload()
	o.count(".turn", 1)
	o.settle()
	o.inView(".gate header")
	o.shoot("long-plan")
	o.press(".allow")
	o.shows(".reply", "Done.")
	o.until(atEnd)
}

func hintForTwoGates(t *testing.T, o *office) {
	session := o.watch(o.create(""))
	o.say("[ask2]")
	o.count(".gate", 2)
	o.say("allow")
	for _, gate := range harness.Gates(t, session, 2) {
		o.shows(".letter", "deny "+gate.ID+` for "`+gate.Tool.Command+`"`)
		o.shows(`[data-gate="`+gate.ID+`"] header`, gate.ID)
	}
	o.shoot("two-gates")
	o.press(".allow")
	o.count(".gate", 1)
	o.press(".allow")
	o.count(".gate, .letter", 0)
}

func onAPhone(t *testing.T, o *office) {
	o.phone()
	o.watch(o.create("demo"))
	o.say("table")
	o.count(".respond", 1)
	width := func(selector string) float64 { return eval[float64](o.tab, `all("`+selector+`")[0].offsetWidth`) }
	if title, prose := width(".titles"), width("td:last-child"); title < 240 || prose < 200 {
		t.Errorf("the title has %v px, and the table's prose %v px", title, prose)
	}
	if answer, skip := width(".respond"), width(".pass"); skip > answer+2 {
		t.Errorf("Answer has %v px, and Skip %v px", answer, skip)
	}
}

func sharingAndArchiving(t *testing.T, o *office) {
	session := o.create("demo")
	o.share(session, events.Operator)
	o.watch(session)
	o.press(".more")
	o.write("[list=users]", "Everyone")
	o.do(chromedp.KeyEvent(kb.Enter))
	o.reads(".sharing li > span", "admin (its creator), and all admins", "Everyone")

	for _, label := range []string{"Unarchive", "Archive"} {
		o.ready(".archive")
		eval[bool](o.tab, `!all(".archive")[0].focus()`)
		o.do(chromedp.KeyEvent(kb.Enter))
		o.reads(".archive", label)
		o.settle()
		if !eval[bool](o.tab, `document.activeElement.matches(".archive")`) {
			t.Errorf("the focus has left %s", label)
		}
	}
}

func droppedQueuedAndStopped(t *testing.T, o *office) {
	o.watch(o.create(""))
	o.say("[hang]")
	o.shows(".reply", "hanging")
	leavesThePage := eval[bool](o.tab, `["dragover", "drop"].some((type) => {
		const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File(["text"], "dropped.txt"));
		return all(".reply")[0].dispatchEvent(new DragEvent(type, {dataTransfer, bubbles: true, cancelable: true}));
	})`)
	if leavesThePage {
		t.Error("the transcript did not take the file")
	}
	o.shows(".composer .chip", "dropped.txt")
	o.press(".send")
	o.reads(".queue .label", "dropped.txt")
	o.press(".stop")
	o.reads(".ending", "Stopped by admin (web)")
}

func helpMakesNoSession(t *testing.T, o *office) {
	before := o.sessions()
	o.visit("/")
	o.say("/help ")
	o.shows(".start .answer", "/undo")
	o.holds("textarea", "")
	o.say("/status ")
	o.shows(".start .problem", "no session here yet")
	if made := o.sessions() - before; made != 0 {
		t.Errorf("%d sessions were made", made)
	}
	eval[bool](o.tab, `!all("textarea")[0].select()`)
	o.say("/steer hello")
	o.shows(".reply", "echo: hello")
}

func linkInTheTokenBox(_ *testing.T, o *office) {
	link := o.link(events.Operator)
	o.visit("/")
	paste := func() {
		o.press(`[aria-label="Sign out"]`)
		o.write("#token", link)
		o.do(chromedp.KeyEvent(kb.Enter))
	}
	paste()
	o.shows("nav footer", "admin")
	paste()
	o.shows(".problem", "has been used")
}
