package blackbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

const approvalUsers = `
[users.vi]
role = "viewer"
[users.dee]
role = "driver"
[users.ann]
role = "approver"
[users.abe]
role = "approver"
`

func TestFiftyRacingAnswersHaveOneWinner(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers)
	turn := runToGate(b, "-s", "s", "[ask] deploy")
	b.Run("share", "s", "everyone").Want(0)

	var racers []*harness.Process
	for i := range 50 {
		racers = append(racers, b.Spawn([]string{"approve", "deny"}[i%2], "s", "g1-1", "--json", "--as", []string{"ann", "abe", "admin"}[i%3]))
	}
	var winners []string
	told := map[string]int{}
	for i, p := range racers {
		result := p.Result()
		if r := result.Receipt(); r.Outcome == events.Completed {
			winners = append(winners, fmt.Sprintf("%s by %s (cli)", []string{"allowed", "denied"}[i%2], []string{"ann", "abe", "admin"}[i%3]))
		} else if result.Want(1); r.Code != "gate_settled" || r.Winner == nil {
			t.Fatalf("a loser's receipt is %+v", r)
		} else {
			told[r.Winner.String()]++
		}
	}
	if len(winners) != 1 || told[winners[0]] != 49 {
		t.Fatalf("the winners are %q, and the others were told %v", winners, told)
	}
	wantStdout(t, turn.Result().Want(0, winners[0]), strings.Fields(winners[0])[0])
	log := b.Run("replay", "s", "--json").Want(0).Stdout
	settled, delivered := strings.Count(log, `"type":"`+events.TypeOf(events.GateSettled{})+`"`), strings.Count(log, `"delivery":"delivered"`)
	if heard := agentSaw(b, fakeagent.Verdict, "deploy"); heard != 1 || settled != 1 || delivered != 1 {
		t.Fatalf("the agent heard %d verdicts; the log has %d, and %d deliveries", heard, settled, delivered)
	}
}

func TestAnswersReachOnlyTheirGate(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers)
	first := runToGate(b, "-s", "s", "--as", "dee", "[ask] first")
	b.Run("approve", "s", "--id", "once").Want(0, "g1-1 allowed by admin (cli)")
	first.Result().Want(0)
	stopped := runToGate(b, "-s", "s", "--as", "dee", "[ask] stopped")
	b.Run("stop", "s", "--id", "halt").Want(0)
	stopped.Result().Want(4)

	last := runToGate(b, "-s", "s", "--as", "dee", "[ask] last")
	b.Run("approve", "s", "--id", "once").Want(0, "g1-1 allowed")
	b.Run("answer", "s", "--id", "once", "yes").Want(1, "admission_conflict")
	b.Run("stop", "s", "--id", "halt").Want(0)
	b.Run("approve", "s", "g1-1").Want(1, "already allowed by admin")
	b.Run("approve", "s", "g2-1").Want(1, "not open")
	b.Run("answer", "s", "g2-1", "yes").Want(1, "not open")
	b.Run("approve", "s", "").Want(2, "empty")
	b.Run("approve", "s", "--as", "dee").Want(1, "needs the approver role")
	b.Run("answer", "s", "ok").Want(1, "not an answer")
	if gates := harness.Gates(t, b.Session("s"), 1); gates[0].ID != "g3-1" || agentSaw(b, fakeagent.Verdict, "last") != 0 {
		t.Fatalf("the open gate is %+v, and the agent was told %+v", gates, b.Journal())
	}
	b.Run("deny", "s", "--reason", "use the staging database").Want(0)
	last.Result().Want(0, "denied")
	if journal := b.Journal(); !strings.Contains(journal[len(journal)-1].Text, "use the staging database") {
		t.Fatalf("the reason did not reach the agent: %+v", journal)
	}

	both := b.Spawn("run", "-s", "s", "[ask2]")
	harness.Gates(t, b.Session("s"), 2)
	b.Run("approve", "s").Want(1, "g4-1, g4-2")
	b.Run("__complete", "approve", "s", "").Want(0, "g4-2")
	b.Run("answer", "s", "g4-2", "allow").Want(0)
	b.Run("deny", "s").Want(0, "g4-1 denied")
	both.Result().Want(0, "g4-2 allowed")
}

func TestQuestionsAndLongCards(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers)
	asked := runToGate(b, "-s", "s", "--as", "dee", "[question]")
	b.Run("show", "s").Want(0, "Which toppings?", "2. olives")
	b.Run("approve", "s").Want(1)
	b.Run("answer", "s", "red", "9", "3", "yes", "Kim").Want(1, `"9" is not a choice`)
	b.Run("answer", "s", "red", "ham", "12", "yes", "Kim").Want(1, "from 1 to 9")
	for range 2 {
		b.Run("answer", "s", "--as", "dee", "--id", "a", "2", "cheese, ham", "3", "yes", "skip").Want(0, "answered by dee")
	}
	wantStdout(t, asked.Result(), `{"colour":"blue","count":3,"sure":true,"toppings":["cheese","ham"]}`)

	// This one is too long for an event, as well as for a screen.
	command := strings.Repeat("x", 100_000) + "; rm -rf y"
	card := runToGate(b, "-s", "s", "[ask] "+command)
	card.WaitFor("show dee/s g2-1")
	if notes := card.Stderr.String(); !strings.Contains(notes, "[cut: ") || len(notes) > 10_000 {
		t.Fatalf("the card is not cut with a mark: %.300s", notes)
	}
	pasteCommand(t, b, card.Stderr.String(), "show").Want(0, command)
	b.Run("show", "s", "--json").Want(0, command, `"status":"waiting"`)
}

func TestBudgetAsksBeforeGoingOn(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers+"[approvals]\nbudget_tokens = 1000\n")
	b.Run("run", "-s", "s", "--as", "dee", "[usage 1200]").Want(0)
	b.Run("usage", "s").Want(0, "Turn 1: 1,200 tokens", "1.20 USD", "Budget: 1,000 tokens")
	denied := runToGate(b, "-s", "s", "--yes", "too much")
	b.Run("deny", "s").Want(0)
	denied.Result().Want(4, "its budget is 1000")
	allowed := runToGate(b, "-s", "s", "[usage 1500]")
	b.Run("approve", "s").Want(0)
	allowed.Result().Want(0)

	b.Run("budget", "s", "1m", "--as", "dee").Want(1, "approver")
	b.Run("budget", "s", "1m", "cost=20").Want(0, "1,000,000 tokens or a cost of 20.00")
	wantStdout(t, b.Run("run", "-s", "s", "more"), fakeagent.Echo("more"))
	if agentSaw(b, fakeagent.Prompt, "too much") != 0 {
		t.Fatal("a prompt reached the agent past the budget")
	}
}
