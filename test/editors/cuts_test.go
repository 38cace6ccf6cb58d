package editors

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func beginLinked(t *testing.T, patience time.Duration) (*rig.Rig, *user, *client.Session, *link) {
	t.Helper()
	t.Parallel()
	r := rig.Up(t)
	l, s := newLink(t, r.Server.URL), r.Session("cut")
	u := start(t, r, setup{link: l, patience: patience})
	harness.Eventually(t, "the session to open", func() bool { // a short patience may run out on a loaded machine
		return u.response(u.Request("session/load", Object{"sessionId": s.ID(), "cwd": u.cwd})).Get("result").Exists()
	})
	u.id = s.ID()
	return r, u, s, l
}

func turnsEnd(t *testing.T, s *client.Session, n uint64) {
	t.Helper()
	harness.Until(t, s, "the turns' end", func(now *events.State) bool { return now.Generation == n && now.Turn == nil })
}

// widen makes a gap too long to read through, and pushes earlier receipts out of the state.
func widen(t *testing.T, s *client.Session) {
	t.Helper()
	var last events.Receipt
	for range 520 {
		var err error
		last, err = s.Post(harness.Context(t), events.Command{Kind: events.KindOpen})
		harness.Must(t, err)
	}
	wait(t, s, last.InputID)
}

func TestTheLinkIsCutAtEachStep(t *testing.T) {
	t.Parallel()
	const prompt = "[slow 20 25]"
	for name, step := range map[string]struct {
		trap
		stored, long bool
	}{
		"before the store":         {trap: trap{marker: prompt, toServer: true}},
		"before the ack":           {trap: trap{marker: prompt, toServer: true, deliver: true}, stored: true},
		"before the ack, for long": {trap: trap{marker: prompt, toServer: true, deliver: true}, stored: true, long: true},
		"after the ack":            {trap: trap{marker: events.TypeOf(events.TurnStarted{})}, stored: true},
		"in mid-stream":            {stored: true},
		"in mid-stream, for long":  {stored: true, long: true},
		"just before the end":      {trap: trap{marker: events.TypeOf(events.TurnEnded{})}, stored: true},
	} {
		t.Run(name, func(t *testing.T) {
			r, u, s, l := beginLinked(t, 0)
			if step.marker != "" {
				l.set(step.trap)
			}
			id := u.send(prompt)
			if step.marker == "" {
				u.see(0, agentText)
				l.cut()
			}
			harness.Eventually(t, "the cut", l.isDown)
			if step.stored {
				turnsEnd(t, s, 1)
			}
			if step.long {
				widen(t, s)
			}
			l.mend()
			end := u.ends(id, "end_turn")
			equal(t, Text(u.Frames()[:end.N], agentText), fakeagent.Chunks(20))
			u.say("next")
			equal(t, Text(u.Frames(), agentText), fakeagent.Chunks(20)+"echo: next")
			equal(t, heard(t, r), []string{prompt, "next"})
			for _, f := range u.Frames()[:end.N] {
				if f.Kind() == agentText {
					equal(t, f.Str("params.update.messageId"), "1.1")
				}
			}
			equal(t, u.count(userText), 0)
		})
	}
}

func TestTheLinkIsCutAtAGate(t *testing.T) {
	t.Parallel()
	for _, long := range []bool{false, true} {
		t.Run(fmt.Sprint("long=", long), func(t *testing.T) {
			r, u, s, l := beginLinked(t, 0)
			// The gates open unseen. The first is answered here while the link is down.
			l.set(trap{marker: events.TypeOf(events.GateOpened{})})
			id := u.send("[ask2]")
			harness.Gates(t, s, 2)
			harness.Eventually(t, "the cut", l.isDown)
			if long {
				widen(t, s)
			}
			l.mend()
			first, second := u.see(0, cardKind, "first"), u.see(0, cardKind, "second")
			l.cut()
			u.Pick(first, "allow_once")
			// The second is settled elsewhere meanwhile.
			for _, gate := range harness.Gates(t, s, 2) {
				if gate.Tool.Command == "second" {
					_, err := s.Answer(harness.Context(t), events.Answer{Gate: gate.ID, Verdict: events.Deny})
					harness.Must(t, err)
				}
			}
			if long {
				widen(t, s)
			}
			l.mend()
			u.ends(id, "end_turn")
			u.see(second.N, "$/cancel_request", `"requestId":`+second.Get("id").Raw)
			u.see(second.N, "tool_call_update", "Denied by admin (api)")
			equal(t, Text(u.Frames(), agentText), "first allowed, second denied")
			equal(t, heard(t, r), []string{"[ask2]"})
			equal(t, u.count(cardKind), 2)
		})
	}
}

func TestATurnThatAResyncDoesNotCarryIsShownFromItsReceipt(t *testing.T) {
	_, u, s, l := beginLinked(t, 0)
	l.set(trap{marker: events.TypeOf(events.TurnStarted{})})
	id := u.send("mine")
	turnsEnd(t, s, 1)
	harness.Eventually(t, "the cut", l.isDown)
	for i := range 140 {
		submit(t, s, fmt.Sprint("other ", i))
	}
	turnsEnd(t, s, 141)
	l.mend()
	u.ends(id, "end_turn")
	u.see(0, agentText, "Turns 1 to 41 passed")
	u.see(0, agentText, "echo: other 139")
	equal(t, strings.Count(Text(u.Frames(), agentText), "echo: mine"), 1)
}

func TestAnOutageLongerThanTheClientsPatience(t *testing.T) {
	r, u, _, l := beginLinked(t, time.Second)
	l.cut()
	id := u.send("patient")
	u.see(0, agentText, "cannot be reached", "belay up")
	l.mend()
	u.ends(id, "end_turn")
	equal(t, heard(t, r), []string{"patient"})
}

func TestCancelDuringASendWhoseAckIsLost(t *testing.T) {
	r, u, s, l := beginLinked(t, 0)
	l.set(trap{marker: "[hang]", toServer: true, deliver: true})
	id := u.send("[hang]")
	harness.Eventually(t, "the agent to start", func() bool { return len(heard(t, r)) == 1 })
	// This one is behind the first, and so is cancelled before its send.
	unsent := u.send("unsent")
	u.cancel()
	u.ends(unsent, "cancelled")
	u.ends(id, "cancelled") // with the link still down
	l.mend()
	turnsEnd(t, s, 1)
	equal(t, u.say("next"), "echo: next")
	equal(t, Text(u.Frames(), agentText), "echo: next")
	equal(t, heard(t, r), []string{"[hang]", "next"})
}
