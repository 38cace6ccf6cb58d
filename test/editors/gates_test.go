package editors

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

var dismissal = Object{"outcome": Object{"outcome": "cancelled"}}

func TestEachCardAnswersItsOwnGate(t *testing.T) {
	_, u, _ := begin(t, setup{})
	id := u.send("[ask2]")
	first, second := u.see(0, cardKind, "first"), u.see(0, cardKind, "second")
	u.Pick(second, "deny")
	u.Pick(first, "allow_once")
	u.ends(id, "end_turn")
	equal(t, Text(u.Frames(), agentText), "first allowed, second denied")

	// An approver sees all of a command, however long.
	id = u.send("[ask] " + strings.Repeat("x", 100_000) + "```end")
	u.Pick(u.see(0, cardKind, "x```end\\n````"), "deny")
	u.ends(id, "end_turn")

	id = u.send("[ask] make")
	u.Pick(u.see(0, cardKind, "make"), "allow_session")
	u.ends(id, "end_turn")
	from := u.now()
	equal(t, u.say("[ask] make again"), "allowed")
	u.see(from, "tool_call_update", "Allowed by")
	equal(t, u.count(cardKind), 4)
}

func TestAnExpiredRequestIsToldApart(t *testing.T) {
	_, u, s := begin(t, setup{})
	_, err := s.Configure(harness.Context(t), events.Change{GateTimeout: "1s"})
	harness.Must(t, err)
	u.ends(u.send("[ask] make deploy"), "end_turn")
	u.see(0, agentText, "1 request expired", "/continue")
}

func TestADismissalIsNoVerdict(t *testing.T) {
	r, u, s := begin(t, setup{})
	u.send("[ask] ls")
	card := u.see(0, cardKind)
	u.Reply(card, dismissal)
	noted := u.see(card.N, "tool_call_update", "Still waiting", "belay approve")

	// The next prompt would wait behind the gate, so the card comes back.
	u.send("next")
	card = u.see(noted.N, cardKind)
	u.Pick(card, "never_offered")
	u.see(card.N, "tool_call_update", "Still waiting")

	// Nor is leaving.
	queued(t, s, 1)
	u.Quit()
	_, err := u.Await(harness.Context(t), 0, func(Frame) bool { return false })
	equal(t, err.Error(), ErrGone.Error())
	back := start(t, r, setup{})
	resumed := back.open("resume", s.ID())
	back.Pick(back.see(resumed.N, cardKind, "ls"), "allow_once")
	back.see(0, agentText, "echo: next")
	equal(t, Text(back.Frames(), agentText), "allowedecho: next")
}

func TestAWithdrawnGateClosesItsCard(t *testing.T) {
	_, u, _ := begin(t, setup{})
	equal(t, u.say("[withdraw]"), "withdrawn")
	u.see(0, "tool_call_update", "Withdrawn", "failed")
	equal(t, u.count("$/cancel_request"), u.count(cardKind))
}

func TestQuestionsAsAForm(t *testing.T) {
	_, u, s := begin(t, setup{can: modern})
	ask := func() (string, Frame) {
		from := u.now()
		return u.send("[question]"), u.see(from, "elicitation/create")
	}
	id, form := ask()
	u.Reply(form, Object{"action": "accept", "content": Object{"answer01": "green"}})
	u.see(form.N, "notice", "green")
	u.Reply(u.see(form.N+1, "elicitation/create"), Object{"action": "accept", "content": Object{
		"answer01": "red", "answer01_other": "teal", "answer02": []string{"cheese", "ham"}, "answer03": "3", "answer05": "Kim",
	}})
	u.ends(id, "end_turn")
	has(t, Text(u.Frames(), agentText), "teal", `["cheese","ham"]`, "3", "Kim")

	id, form = ask()
	u.Reply(form, Object{"action": "decline"})
	u.ends(id, "end_turn")
	u.see(form.N, agentText, "skipped")

	id, form = ask()
	u.Reply(form, Object{"action": "cancel"})
	u.see(form.N, "tool_call_update", "Still waiting", "belay answer")
	answer(t, s, events.Skip)
	u.ends(id, "end_turn")
	u.see(form.N, "tool_call_update", "Skipped by admin (api)")
}

func TestQuestionsAsCards(t *testing.T) {
	_, u, _ := begin(t, setup{})
	for _, c := range [][2]string{{"choice-1", "blue"}, {"skip", "skipped"}} {
		from := u.now()
		id := u.send("[question]")
		for _, option := range []string{c[0], "skip", "skip", "skip", "skip"} {
			card := u.see(from, cardKind, `"name":"Skip"`)
			u.Pick(card, option)
			from = card.N + 1
		}
		u.ends(id, "end_turn")
		u.see(from, agentText, c[1])
	}
}
