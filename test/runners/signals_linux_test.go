package runners

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func TestSIGTERMHandsTurnsOver(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\ndrain_timeout = \"1h\"\n")
	gated := submit(t, b, "gated", "[ask] ls")
	harness.Gates(t, gated, 1)
	for _, name := range []string{"short", "long"} {
		b.Run("run", "--agent", "shell", "--session", name, "--id", name, "--yes", "--detach", "printf begun; "+waitFor(name)).Want(0)
		awaitText(t, b.Session(name), "begun")
	}

	b.Up.Signal(syscall.SIGTERM)
	harness.Until(t, gated, "the gate's turn to be handed over at once", func(s *events.State) bool { return s.Holder == "" && s.Running() })
	touch(t, b, "short")
	wantReply(t, b.Session("short"), "short", "begun")
	if status := b.Up.Stop(); status != 0 {
		t.Errorf("up exited with %d", status)
	}
	b.Up.WaitFor("Left 2 turns running")

	b.Start()
	touch(t, b, "long")
	b.Run("approve", "gated").Want(0)
	wantReply(t, gated, "gated", "allowed")
	wantReply(t, b.Session("long"), "long", "begun")
	wantPromptsOnce(t, b, "[ask] ls")
}

func TestCtrlCAndDownStopTheAgents(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*harness.Belay){
		"Ctrl-C": func(b *harness.Belay) { b.Up.Signal(os.Interrupt); b.Up.Wait() },
		"down":   func(b *harness.Belay) { b.Run("down").Want(0, "Belay is down.") },
		"down after a crash": func(b *harness.Belay) {
			b.Up.Kill()
			b.Run("down").Want(0, "Stopped 2 agents")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := harness.Up(t, "[owner]\ndrain_timeout = \"200ms\"\n")
			b.Run("run", "--session", "idle", "hello").Want(0)
			s, pids := spawn(t, b, "s")
			b.Run("run", "--session", "s", "--id", "next", "--detach", "next").Want(0)
			stop(b)
			wantDead(t, append(pids[1:], agentOf(t, b, "hello"))...)
			awaitDead(t, pids[0])
			b.Run("down").Want(0, "Belay was not running.")

			b.Start()
			wantLost(t, s, "")
			if r := b.Run("receipt", "s", "next", "--json").Want(3).Receipt(); !r.Blocked {
				t.Fatalf("the next prompt is not held: %+v", r)
			}
			b.Run("continue", "s").Want(0)
			harness.Eventually(t, "the agent to be told", func() bool { return strings.Contains(strings.Join(b.Prompts(), "\n"), "was cut off") })
		})
	}
}

func TestClosingTheTerminalEndsNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	terminal, tty, err := pty.Open()
	harness.Must(t, err)
	cmd := b.Command("up", "--config", b.Config, "--listen", "127.0.0.1:0")
	cmd.Stdin, cmd.Stdout = tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	b.Up = harness.Start(t, cmd)
	harness.Must(t, tty.Close())
	harness.Eventually(t, "up", func() bool { return b.Run("sessions").Status == 0 })
	s := submit(t, b, "s", "[slow 100 20]")
	awaitText(t, s, "1 ")
	before := b.Info().Owner

	harness.Must(t, terminal.Close())
	b.Up.WaitFor("reloading")
	wantReply(t, s, "s", fakeagent.Chunks(100))
	harness.Eventually(t, "the reload", func() bool { return b.Info().Owner != before })
	b.Run("down").Want(0, "Belay is down.")
	if status := b.Up.Wait(); status != 0 {
		t.Errorf("up exited with %d", status)
	}
}

// Everything is frozen for longer than an agent may be silent, or a runner alone.
func TestSleepFailsNoTurn(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\nagent_silence = \"6s\"\nadopt_within = \"1s\"\n")
	s := submit(t, b, "s", "[slow 100 20]")
	awaitText(t, s, "1 ")
	// The agent wakes last, so the owner looks at its clock before it hears anything.
	pids := []int{b.Info().PID, b.Up.Runner(s.ID()), agentOf(t, b, "[slow 100 20]")}
	for _, pid := range pids {
		harness.SignalPID(pid, syscall.SIGSTOP)
	}
	<-time.After(8 * time.Second)
	harness.SignalPID(pids[0], syscall.SIGCONT)
	harness.SignalPID(pids[1], syscall.SIGCONT)
	b.Run("show", "s").Want(0)
	harness.SignalPID(pids[2], syscall.SIGCONT)
	wantReply(t, s, "s", fakeagent.Chunks(100))
}
