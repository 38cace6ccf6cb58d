package runners

import (
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func TestTurnsOutliveKill9(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	// Its whole process group is killed, as a terminal or a supervisor may do.
	cmd := b.Command("up", "--config", b.Config, "--listen", "127.0.0.1:0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	b.Up = harness.Start(t, cmd)
	b.Up.WaitFor("Belay is up.")

	gated := submit(t, b, "gated", "[ask] make deploy")
	gate := harness.Gates(t, gated, 1)[0]
	b.Run("run", "--session", "gated", "--id", "next", "--detach", "next").Want(0)
	const flood = 3 << 20 // more than the runner keeps while it has an owner
	shell := b.Spawn("run", "--agent", "shell", "--session", "shell", "--yes", "--json",
		"echo begun; "+waitFor("go")+"; yes x | head -c 3145728; touch ended")
	harness.Eventually(t, "the command to begin", func() bool { return strings.Contains(b.Run("replay", "shell").Stdout, "begun\n") })
	streaming := submit(t, b, "streaming", "[slow 100 20]")
	awaitText(t, streaming, "1 ")

	harness.Must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	b.Up.Wait()
	// This one does all the rest of its work, and ends, with nobody to hear it.
	touch(t, b, "go")
	harness.Eventually(t, "the command to end with no owner", exists(b, "ended"))
	b.Start()

	wantReply(t, streaming, "streaming", fakeagent.Chunks(100))
	if r := shell.Result().Want(0).Receipt(); r.Reply != "begun\n"+strings.Repeat("x\n", flood/2) {
		t.Errorf("the command that was waiting got %d bytes", len(r.Reply))
	}
	b.Up.WaitFor("Adopted the running turn of session gated.")
	if r := b.Run("receipt", "gated", "next", "--json").Receipt(); r.Status != events.Queued {
		t.Errorf("behind the adopted turn, an input is %s", r.Status)
	}
	b.Run("approve", "gated", gate.ID).Want(0)
	wantReply(t, gated, "gated", "allowed")
	wantReply(t, gated, "next", "echo: next")
	wantPromptsOnce(t, b, "[ask] make deploy", "[slow 100 20]", "next")
	if agentOf(t, b, "next") != agentOf(t, b, "[ask] make deploy") {
		t.Error("the adopted agent was not kept for the next turn")
	}
	b.Run("verify").Want(0)
	b.Run("cluster").Want(0, "RUNNERS", "ADOPTED")
	b.Run("cluster", "--json").Want(0, `"adopted":3`)
}

func TestAdoptedTurnCountsAsBusy(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\nmax_agents = 1\n")
	first := submit(t, b, "first", "[ask] ls")
	harness.Gates(t, first, 1)
	b.Crash()
	b.Up.WaitFor("Adopted")
	second := submit(t, b, "second", "hello")
	harness.Until(t, second, "the wait", func(s *events.State) bool { return strings.Contains(s.Waiting, "in use") })
	b.Run("approve", "first").Want(0)
	wantReply(t, second, "second", "echo: hello")
}

func TestOrphansEnd(t *testing.T) {
	t.Parallel()
	for _, within := range []string{"0s", "1s"} {
		b := harness.Up(t, "[owner]\nadopt_within = \""+within+"\"\n")
		s, pids := spawn(t, b, "s")
		b.Up.Kill()
		awaitDead(t, pids...)
		b.Start()
		wantLost(t, s, "has ended")
	}
}

func TestRunnersDeathCostsOnlyItsOwnTurn(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	other := submit(t, b, "other", "[ask] ls")
	harness.Gates(t, other, 1)
	s, pids := spawn(t, b, "s")
	harness.SignalPID(pids[0], syscall.SIGKILL)
	wantLost(t, s, "has died")
	awaitDead(t, pids...)

	b.Run("approve", "other").Want(0)
	wantReply(t, other, "other", "allowed")

	// One that dies between turns costs none.
	runner := b.Up.Runner(other.ID())
	b.Crash()
	harness.Until(t, other, "the idle runner to be adopted", func(s *events.State) bool { return s.Epoch == 2 })
	harness.SignalPID(runner, syscall.SIGKILL)
	awaitDead(t, runner)
	b.Run("run", "--session", "other", "again").Want(0, "echo: again")
}

func TestStopEndsEveryDescendantOfAnAdoptedAgent(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	s, pids := spawn(t, b, "s")
	b.Crash()
	b.Run("stop", "s").Want(0)
	if r, err := s.Wait(harness.Context(t), "s"); err != nil || r.Outcome != events.Cancelled {
		t.Fatalf("got %+v, %v", r, err)
	}
	wantDead(t, pids[1:]...)
	awaitDead(t, pids[0])
}

// One runner is slow to answer its new owner, and the other answers too late.
func TestSilentRunnerIsWaitedForAndThenDismissed(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\ntakeover_grace = \"1s\"\n")
	slow := submit(t, b, "slow", "[ask] ls")
	harness.Gates(t, slow, 1)
	late, pids := spawn(t, b, "late")
	slowRunner := b.Up.Runner(slow.ID())
	harness.SignalPID(slowRunner, syscall.SIGSTOP)
	harness.SignalPID(pids[0], syscall.SIGSTOP)
	b.Crash()

	b.Run("approve", "slow").Want(0)
	harness.SignalPID(slowRunner, syscall.SIGCONT)
	wantReply(t, slow, "slow", "allowed")

	wantLost(t, late, "stopped answering")
	b.Run("discard", "late").Want(0)
	_, err := late.Submit(harness.Context(t), client.Input{ID: "next", Text: "[ask] next"})
	harness.Must(t, err)
	harness.Gates(t, late, 1)
	harness.SignalPID(pids[0], syscall.SIGCONT)
	awaitDead(t, pids...)
	b.Run("approve", "late").Want(0)
	wantReply(t, late, "next", "allowed")
}

func TestRestoreLosesTheTurnAndEndsItsAgent(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	s, pids := spawn(t, b, "s")
	file := b.Dir + "/backup"
	b.Run("backup", file).Want(0)
	b.Up.Kill()
	harness.Must(t, syscall.Rename(b.Data, b.Data+".old"))
	b.Run("restore", file).Want(0)
	b.Start()
	wantLost(t, s, "has gone")
	awaitDead(t, pids...)
}
