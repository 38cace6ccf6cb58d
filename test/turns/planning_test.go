package turns

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

func TestAPlanIsSentBackAndThenApproved(t *testing.T) {
	t.Parallel()
	kim := slackuser.New(t)
	b := up(t, "", kim.Config())
	kim.Say("hello")
	s := kim.Session(b)
	harness.Turn(t, s, 1)
	b.Run("mode", s.ID(), "accept_edits").Want(0)
	b.Run("plan", s.ID(), "[options]").Want(0, "mode=plan")

	kim.Say("[plan] # Steps|1. **Read** it")
	if plan := harness.Gates(t, s, 1)[0].Plan(); plan != "# Steps\n1. **Read** it" {
		t.Fatalf("the plan is %q", plan)
	}
	if shown := kim.See("Steps", "Read"); strings.Contains(shown.Text, "**") || strings.Contains(shown.Text, "```") {
		t.Errorf("the chat shows the plan as %q", shown.Text)
	}
	b.Run("show", s.ID()).Want(0, "Plan g3-1", "1. **Read** it")
	editor, _ := startEditor(t, b, s)
	editor.WaitFor(`"text":"# Steps\n1. **Read** it"`)
	editor.WaitFor(`"currentModeId":"plan"`)

	b.Crash()
	b.Run("deny", s.ID(), "g3-1", "--reason", "[plan] Only test it").Want(0)
	kim.See("Only test it")
	// A card that has just taken another's place refuses a press.
	card := kim.See("Plan g3-2")
	harness.Eventually(t, "a press to count", func() bool {
		kim.Press(card, "Approve")
		return len(harness.Logged[events.GateSettled](t, s)) == 2
	})
	wantTurn(t, s, 3, events.KindSubmit, "model=small effort=low mode=default")
	b.Run("mode", s.ID()).Want(0, "Mode: accept_edits")
	b.Run("run", "-s", s.ID(), "[options]").Want(0, "mode=default")
	b.Run("verify").Want(0)
}

func TestAnAgentEntersPlanModeAndAPersonEndsIt(t *testing.T) {
	t.Parallel()
	b := up(t, "legacy", "")
	s := b.Session("s")
	editor, send := startEditor(t, b, s)
	b.Run("run", "-s", "s", "--detach", "--yes", "[plan] Do it").Want(0)
	editor.WaitFor("Approve the plan")
	harness.Notice(t, s, "The agent has entered plan mode")
	b.Run("deny", "s", "g1-1").Want(0)
	b.Run("run", "-s", "s", "[options]").Want(0, "mode=plan")

	send(`"id":"mode","method":"session/set_mode","params":{"sessionId":%q,"modeId":"default"}`, s.ID())
	editor.WaitFor(`"id":"mode"`)
	b.Run("run", "-s", "s", "[options]").Want(0, "mode=default")

	b.Run("run", "-s", "s", "[lists]").Want(0)
	turn := wantTurn(t, s, 4, events.KindSubmit, "# A draft")
	if len(turn.Plan) != 1 || turn.Plan[0].Text != "second" {
		t.Errorf("the checklist is %+v", turn.Plan)
	}
}

func TestAnAgentWithNoPlanModeSaysSo(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	b.Start()
	b.Run("run", "-s", "s", "--mode", "plan", "hello").Want(0, "This agent has no plan mode")
}
