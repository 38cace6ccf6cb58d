package turns

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestASteerJoinsTheTurnOrRunsAfterIt(t *testing.T) {
	t.Parallel()
	b := up(t, "steers", "")
	s := b.Session("s")
	b.Spawn("run", "-s", "s", "[listen]").WaitFor("listening")
	b.Crash()
	for range 2 {
		b.Run("steer", "s", "--id", "once", "go left").Want(0)
	}
	if turn := wantTurn(t, s, 1, events.KindSubmit, "listening\n\nheard go left"); len(turn.Steers()) != 1 {
		t.Errorf("the turn has %+v", turn.Steers())
	}

	b.Run("run", "-s", "s", "--detach", "[ask] make").Want(0)
	harness.Gates(t, s, 1)
	b.Run("steer", "s", "--detach", "too late").Want(0)
	harness.Eventually(t, "the agent to decline", func() bool { return len(harness.Logged[events.SteerDeclined](t, s)) > 0 })
	b.Run("approve", "s", "g2-1").Want(0)
	wantTurn(t, s, 3, events.KindSteer, "echo: too late")
	if steered := harness.Logged[events.TurnSteered](t, s); len(steered) != 1 {
		t.Errorf("the log has %+v", steered)
	}

	// With no answer, the agent may have acted on it.
	b.Spawn("run", "-s", "s", "[listen]").WaitFor("listening")
	b.Run("steer", "s", "--detach", "mute").Want(0)
	harness.Until(t, s, "the offer", func(s *events.State) bool { return s.Offered != "" })
	b.Run("stop", "s").Want(0)
	harness.Notice(t, s, "is not sent again")
	b.Run("run", "-s", "s", "next").Want(0)
	if reply := harness.Turn(t, s, 5).Reply(); !strings.HasSuffix(reply, "next") {
		t.Errorf("the next turn replied %q", reply)
	}
	b.Run("verify").Want(0)
}
