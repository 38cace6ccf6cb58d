package turns

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

func TestTheQueueWaitsForAUsageLimitToReset(t *testing.T) {
	t.Parallel()
	b := up(t, "", "")
	s := b.Session("s")
	b.Run("run", "-s", "s", "[limit] Try again in 2s.").Want(1, "usage_limit", "Try again in 2s.")
	b.Run("run", "-s", "s", "next").Want(0, "echo: next")
	reset := harness.Logged[events.QueuePaused](t, s)[0].Until
	if limited := harness.Turn(t, s, 1); reset.Sub(limited.Started).Seconds() < 2 || reset.Sub(limited.Ended).Seconds() > 3 {
		t.Errorf("the turn ended at %s, and the pause at %s", limited.Ended, reset)
	}
	if started := harness.Turn(t, s, 2).Started; started.Before(reset) {
		t.Errorf("the next turn started at %s, before %s", started, reset)
	}
}

func TestAPauseIsShownAndOutlivesItsOwner(t *testing.T) {
	t.Parallel()
	kim := slackuser.New(t)
	b := up(t, "", kim.Config())
	kim.Say("[limit] Try again in 3h.")
	kim.See("usage limit")
	s := kim.Session(b)
	kim.Say("second")
	kim.See("the queue goes on at", "/continue")
	b.Crash()
	waiting := b.Spawn("run", "-s", s.ID(), "third")
	waiting.WaitFor("the queue goes on at")
	state := harness.Until(t, s, "both prompts", func(s *events.State) bool { return len(s.Queue) == 2 })
	if at := state.PausedUntil.Local().Format("15:04"); state.Generation != 1 || !strings.Contains(state.Waiting, at) {
		t.Fatalf("at turn %d the queue waits for %q, and not for %s", state.Generation, state.Waiting, at)
	}

	b.Run("continue", s.ID()).Want(0, "no longer waits")
	wantTurn(t, s, 2, events.KindSubmit, "echo: second")
	wantTurn(t, s, 3, events.KindSubmit, "echo: third")
	b.Run("continue", s.ID()).Want(1, "no lost turn")
	b.Run("verify").Want(0)
}

func TestAnEndingSaysThatRequestsWereDenied(t *testing.T) {
	t.Parallel()
	kim := slackuser.New(t)
	receiver := webhooktest.NewReceiver(t)
	const rules = "[approvals]\ngate_timeout = \"50ms\"\n[[approvals.rules]]\naction = \"deny\"\ncommand = \"rm *\"\n"
	b := up(t, "", rules+kim.Config()+webhooktest.Route("r")+receiver.TOML())
	const prompt, said = "[asks] rm x; make", "2 requests denied or expired"

	b.Run("run", "-s", "s", "--id", "a", prompt).Want(0, said)
	b.Run("receipt", "s", "a", "--json").Want(0, `"denied":2`, `"outcome":"completed"`)
	harness.Eventually(t, "the list", func() bool { return strings.Contains(b.Run("sessions").Stdout, said) })
	kim.Say(prompt)
	kim.See(said)
	body := fmt.Sprintf(`{"text":%q,"reply":%q}`, prompt, receiver.URL+"/back")
	_, err := webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/r", body)
	harness.Must(t, err)
	if got := receiver.Wait(1)[0]; got.Denied != 2 {
		t.Errorf("the callback is %+v", got)
	}
}
