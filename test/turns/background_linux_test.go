package turns

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestBackgroundWorkOutlivesIdlenessAndItsOwner(t *testing.T) {
	t.Parallel()
	const toml = "[owner]\nagent_idle = \"100ms\"\n"
	b := up(t, "status", toml)
	s := b.Session("s")
	b.Run("run", "-s", "s", "[job built] after all that").Want(0)
	agent := b.Journal()[0].PID
	// An agent that became idle later has gone by now.
	b.Run("run", "-s", "idle", "hello").Want(0)
	harness.Eventually(t, "the idle agent to end", func() bool { return !harness.Alive(b.Journal()[1].PID) })

	b.Crash()
	b.Run("run", "-s", "s", "adopted").Want(0)
	b.Up.Stop()
	b.Up.WaitFor("Left 1 background task running")
	b.Start()
	configure(t, b, "status,turn-usage", toml)
	b.Run("reload", "--config", b.Config).Want(0)
	b.Run("run", "-s", "s", "with new settings").Want(0)

	touch(t, b, "built")
	wantTurn(t, s, 4, events.KindUnprompted, "echo: after all that")
	harness.Eventually(t, "the agent to be idle at last", func() bool { return !harness.Alive(agent) })
}

func TestAFollowUpThatBeginsWithNoOwnerWaitsForOne(t *testing.T) {
	t.Parallel()
	b := up(t, "", "")
	b.Run("run", "-s", "s", "[job built] [chunks 3]").Want(0)
	b.Up.Kill()
	touch(t, b, "built")
	harness.Eventually(t, "the agent to begin", func() bool { return len(b.Journal()) == 2 })
	b.Start()
	wantTurn(t, b.Session("s"), 2, events.KindUnprompted, "1 2 3 ")
}

func TestAnAgentWithBackgroundWorkIsStoppedLast(t *testing.T) {
	t.Parallel()
	b := up(t, "status", "[owner]\nmax_agents = 2\n")
	b.Run("run", "-s", "first", "[job never]").Want(0)
	b.Run("run", "-s", "idle", "hello").Want(0)
	b.Run("run", "-s", "second", "[job never]").Want(0)
	b.Run("sessions").Want(0)
	if journal := b.Journal(); !harness.Alive(journal[0].PID) || harness.Alive(journal[1].PID) {
		t.Fatal("the idle agent was not the one to make way")
	}

	b.Run("run", "-s", "third", "hello").Want(0)
	both := b.Run("show", "first").Stdout + b.Run("show", "second").Stdout
	if strings.Count(both, "another session needed the agent's place, and max_agents is 2: wait for never") != 1 {
		t.Errorf("the two sessions are:\n%s", both)
	}
}

func TestBackgroundWorkNeverEndsInSilence(t *testing.T) {
	t.Parallel()
	for why, end := range map[string]func(*harness.Belay){
		"Belay was shut down":           func(b *harness.Belay) { b.Run("down").Want(0); b.Up.Wait(); b.Start() },
		"the agent's process had ended": (*harness.Belay).Reboot,
		"admin (cli) stopped it":        func(b *harness.Belay) { b.Run("stop", "s").Want(0) },
		"the turn was stopped": func(b *harness.Belay) {
			b.Spawn("run", "-s", "s", "[hang]").WaitFor("hanging")
			b.Run("stop", "s").Want(0)
		},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			b := up(t, "status", "")
			b.Run("run", "-s", "s", "[job never]").Want(0)
			end(b)
			harness.Notice(t, b.Session("s"), "because "+why+": wait for never")
			harness.Eventually(t, "the agent to end", func() bool { return !harness.Alive(b.Journal()[0].PID) })
		})
	}
}

// No command is behind such a turn, so nothing else would bring an owner to it.
func TestAFollowUpThatDiesWithItsMachineIsFoundLost(t *testing.T) {
	t.Parallel()
	b := up(t, "status", "")
	s := b.Session("s")
	b.Run("run", "-s", "s", "[later 3000] [hang]").Want(0) // by then the inbox has been emptied
	harness.Until(t, s, "the follow-up", func(s *events.State) bool { return s.Generation == 2 })
	b.Reboot()
	harness.Until(t, s, "the turn to be lost", func(s *events.State) bool { return s.Lost })
	b.Run("continue", "s").Want(0)
	if reply := harness.Turn(t, s, 3).Reply(); !strings.Contains(reply, "you had gone on by yourself") {
		t.Errorf("the agent was told: %s", reply)
	}
}
