//go:build interop

package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestWhatIsShownIsTrue(t *testing.T) {
	o := newOffice(t, play{})
	if o == nil {
		return
	}
	o.try("output is verbatim", outputIsVerbatim)
	o.try("verdicts stand beside their requests", verdictsStandBesideRequests)
	o.try("a grant for a folder can be revoked", folderGrantIsRevoked)
	o.try("the page follows its user", pageFollowsItsUser)
	o.try("people are offered what they may do", offersFollowRights)
	o.try("the timeline is never stale in silence", timelineKeepsUp)
	o.try("links open at a turn and at an event", linksOpenAtTheirPlace)
}

func outputIsVerbatim(t *testing.T, o *office) {
	const source = "# a comment\ndef f():\n    return 2*3*4\n"
	harness.Sh(t, o.stage.Workspace, "printf '"+source+"' >__init__.py; echo old >a; echo new >b")
	session := o.watch(o.create("shell"))
	o.say(`ls __init__.py; cat __init__.py; diff a b; printf '\033[1;31mFAIL\033[0m <b>x</b>\n'`)
	o.press(".allow")
	o.count(`[data-outcome="completed"]`, 1)
	o.reload() // what is stored is drawn in the same way
	o.reads("pre.reply", "__init__.py\n"+source+"1c1\n< old\n---\n> new\nFAIL <b>x</b>\n")
	o.reads(".reply .in-red.bold", "FAIL")
	o.until(`getComputedStyle(all(".reply .plain")[0]).fontFamily.includes("monospace")`)
	o.until(`getComputedStyle(all(".in-red")[0]).color !== getComputedStyle(all(".reply")[0]).color`)
	receipt, err := session.Run(t.Context(), client.Input{Text: `printf '\033[31m*a*'`, Yes: true})
	if err != nil || receipt.Reply != "\x1b[31m*a*" {
		t.Errorf("the receipt has %q, %v", receipt.Reply, err)
	}

	o.watch(o.create(""))
	o.say(`[run] printf '  # 2*3*4 \033[32mok\033[0m'`)
	o.press(".allow")
	o.count(`[data-outcome="completed"]`, 1)
	o.press(".fold summary")
	o.reads(".fold .plain", "  # 2*3*4 ok")
	o.reads(".fold .in-green", "ok")
}

func verdictsStandBesideRequests(_ *testing.T, o *office) {
	session := o.watch(o.create(""))
	o.say("[ask2]")
	o.count(".gate", 2)
	gateOf := map[string]string{}
	for _, gate := range harness.Gates(o.t, session, 2) {
		gateOf[gate.Tool.Command] = `[data-gate="` + gate.ID + `"] `
	}
	o.press(gateOf["second"] + ".allow")
	o.count(".gate", 1)
	o.press(gateOf["first"] + ".deny")
	o.count(`[data-outcome="completed"]`, 1)
	const parts = ".parts :is(summary .label, .state, .verdict)"
	inOrder := []string{"Bash: first", "denied", "denied by admin (web)", "Bash: second", "allowed by admin (web)"}
	o.reads(parts, inOrder...)
	o.shoot("verdicts")

	o.press(`.tabs a[href$="timeline"]`)
	o.shows(".facts", "Idle")
	o.reads(parts, inOrder...)
	for _, moment := range []string{
		"Bash: second — allowed by admin (web)", "Bash: first — denied by admin (web)", "Bash: first — denied",
	} {
		o.count(`.lane i[title="`+moment+`"]`, 1)
	}
	o.shows(".moments", "Bash: first — denied by admin")

	o.watch(o.create("shell"))
	o.say("rm -r build")
	o.press(".deny")
	o.reads(".ending", "Denied, so the command was not run")
}

func folderGrantIsRevoked(_ *testing.T, o *office) {
	first := o.watch(o.create(""))
	o.say("[ask] make")
	o.choose(".gate select", "dir")
	o.press(".allow")
	o.count(`[data-outcome="completed"]`, 1)
	o.press(".more")
	o.shows(".grants li", o.stage.Workspace)

	// It allows things in other sessions too, so it is listed there.
	o.watch(o.create(""))
	o.say("[ask] make again")
	o.shows(".verdict", "grant")
	o.press(".more")
	o.press(".grants li button")
	o.count(".grants[hidden]", 1)
	o.stage.submit(first, "[ask] make once more")
	harness.Gates(o.t, first, 1)
}

func pageFollowsItsUser(t *testing.T, o *office) {
	o.stage.User("kim", events.Driver)
	session := o.create("")
	o.stage.submit(session, "[ask] deploy")
	o.share(session, "kim")
	o.signIn(o.tab, "kim")
	o.watch(session)
	o.shows(".gate", "Waiting for someone with the approver role")
	o.write("textarea", "half a thought")
	harness.Must(t, o.stage.Client.SetRole(t.Context(), "kim", events.Approver))
	o.shows("nav footer", "approver")
	o.count(".allow", 1)
	o.holds("textarea", "half a thought")

	// What kim wrote while the edge was away must not go as the next user's.
	o.wire.cut()
	o.press(".send")
	o.count(`.letter[data-state="offline"]`, 1)
	signingIn := eval[bool](o.tab, fmt.Sprintf(`fetch(%s).then((response) => response.ok)`, quote(o.link(events.Operator))))
	if !signingIn {
		t.Fatal("the link did not work")
	}
	o.wire.set(nil)
	o.reads("nav footer .name", "admin")
	o.shows(".toasts", "now signed in as admin")
	o.count(".allow", 1)
	if queue := o.stage.state(session).Queue; len(queue) > 0 {
		t.Errorf("kim's message was sent by %s", queue[0].By)
	}
	o.signIn(o.tab, "kim")
	harness.Until(t, session, "kim's message", func(s *events.State) bool {
		return len(s.Queue) == 1 && s.Queue[0].By.User == "kim"
	})

	// A page that has nothing to send follows too.
	o.signIn(o.another(), events.Operator)
	o.reads("nav footer .name", "admin")
}

func (b *tab) slide(seq uint64) {
	b.t.Helper()
	eval[bool](b, fmt.Sprintf(`Object.assign(all("[type=range]")[0], {value: %d}).dispatchEvent(new Event("input"))`, seq))
}

func timelineKeepsUp(t *testing.T, o *office) {
	o.stage.User("lee", events.Viewer)
	session := o.create("demo")
	o.stage.run(session, "one")
	afterOne := o.stage.state(session).Seq
	o.share(session, "lee")
	o.signIn(o.tab, "lee")
	o.visit("/s/" + session.ID() + "/timeline")
	o.reads(".reply", "one")
	o.stage.run(session, "two")
	o.reads(".reply", "two")
	o.shows(".moments", "Turn 2 completed")

	o.wire.cut()
	o.slide(afterOne)
	o.shows(".banner:not([hidden])", "out of date")
	o.count(".behind", 1)
	o.wire.set(nil)
	o.reads(".reply", "one")
	o.count(".banner:not([hidden]), .behind", 0)

	// News does not move a reader who has chosen a place.
	o.stage.run(session, "three")
	o.count(`.lane i[title="Turn 3 completed"]`, 1)
	o.reads(".reply", "one")

	_, err := session.Configure(t.Context(), events.Change{Unshare: []string{"lee"}})
	harness.Must(t, err)
	o.shows(".empty", "This session cannot be shown")
	o.count(".reply, .moments", 0)
	o.reload()
	o.shows(".empty", "This session cannot be shown")
}

func linksOpenAtTheirPlace(_ *testing.T, o *office) {
	session := o.create("demo")
	o.stage.run(session, "the first")
	afterFirst := o.stage.state(session).Seq
	for i := 2; i < 70; i++ {
		o.stage.submit(session, fmt.Sprint("turn ", i, strings.Repeat("\n\nmore", 3)))
	}
	o.stage.run(session, "the last")
	o.visit("/s/" + session.ID() + "/turn/25")
	o.shows(".linked .reply", "turn 25")
	o.inView(".linked")
	o.reads(`.tabs [aria-current]`, "Conversation")
	o.stage.run(session, "news")
	o.shows(".turn:last-child", "news")
	o.inView(".linked")
	o.visit("/s/" + session.ID() + "/turn/900")
	o.shows(".toasts", "no turn 900")

	o.visit(fmt.Sprintf("/s/%s/timeline/%d", session.ID(), afterFirst))
	o.shows(".facts", fmt.Sprintf("Event%d,", afterFirst))
	o.reads(".reply", "the first")
	o.reads(`.tabs [aria-current]`, "Timeline")
}
