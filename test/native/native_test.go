//go:build unix

package native

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

func TestThereAndBack(t *testing.T) {
	t.Parallel()
	kim := slackuser.New(t)
	b := up(t, kim.Config())
	kim.Say("one")
	kim.See("echo: one")
	s := kim.Session(b.Belay)
	id := s.ID()
	harness.Turn(t, s, 1)
	b.outside(b.state(s).Handle, "behind its back")

	terminal, keyboard := b.handOver(id, "--json")
	if state := b.state(s); state.MinWriter != 2 {
		t.Errorf("min_writer is %d", state.MinWriter)
	}
	kim.See("has the session in own's own program")
	queued := b.Spawn("run", "-s", id, "[recall]")
	queued.WaitFor("Queued: admin (cli) has the session in own's own program")
	b.Run("show", id).Want(0, "outside the gates; prompts wait")
	for _, command := range [][]string{{"native", id}, {"undo", id}, {"agent", id, "fake"}, {"delete", id, "confirm"}} {
		b.Run(command...).Want(1, "busy", "take the session back")
	}
	b.take(terminal, keyboard, "two")
	b.Crash()
	b.take(terminal, keyboard, "one")
	harness.Must(t, keyboard.Close())
	if r := terminal.Result().Want(0, "with 2 turns from outside").Receipt(); r.Kind != events.KindReclaim {
		t.Errorf("the receipt is %+v", r)
	}
	queued.Result().Want(0, "recall:\none\nbehind its back\ntwo\none")
	b.wantTurns(s, "one", "!behind its back", "!two", "!one", "[recall]")
	if state := b.state(s); state.MinWriter != 1 {
		t.Errorf("min_writer is %d", state.MinWriter)
	}

	const mark = "Ungated: this turn was taken in own's own program"
	kim.See("ungated", "echo: two")
	b.Run("replay", id).Want(0, mark)
	b.Run("export", id).Want(0, "Ungated: this turn")
	b.Run("audit", "--kind", "ungated").Want(0, "prompt: two")
	b.http(b.Info().Token, "GET /v1/sessions/"+id+"/turns", "", 200, "Ungated: this turn")
	b.http(b.Info().Token, "GET /v1/sessions/"+id+"/history", "", 200, `"ungated":true`)
	b.wantInEditor(id, mark)
	b.Run("verify").Want(0)
}

func (s stage) wantInEditor(session, text string) {
	s.t.Helper()
	cmd := s.Command("acp")
	in, err := cmd.StdinPipe()
	harness.Must(s.t, err)
	editor := harness.Start(s.t, cmd)
	_, err = fmt.Fprintln(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)
	harness.Must(s.t, err)
	editor.WaitFor("agentCapabilities")
	const load = `{"jsonrpc":"2.0","id":2,"method":"session/load","params":{"sessionId":%q,"cwd":%q,"mcpServers":[]}}`
	_, err = fmt.Fprintf(in, load+"\n", session, s.Workspace)
	harness.Must(s.t, err)
	editor.WaitFor(text)
}

func TestACrashedCommandDoesNotHoldTheQueue(t *testing.T) {
	t.Parallel()
	for _, withOwner := range []bool{false, true} {
		t.Run(fmt.Sprint("the owner too: ", withOwner), func(t *testing.T) {
			t.Parallel()
			b := up(t, "")
			b.Run("run", "-s", "s", "one").Want(0)
			s := b.Session("s")
			terminal, keyboard := b.handOver("s")
			b.take(terminal, keyboard, "two")
			terminal.Signal(syscall.SIGKILL)
			harness.Must(t, keyboard.Close())
			if withOwner {
				b.Crash()
			}
			harness.Notice(t, s, "because the command that had handed it over has gone")
			b.Run("run", "-s", "s", "[recall]").Want(0, "one\ntwo")
			b.wantTurns(s, "one", "!two", "[recall]")
		})
	}
}

func TestTakingASessionBackEndsTheProgram(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("run", "-s", "s", "one").Want(0)
	b.Run("share", "s", "ann").Want(0)
	b.Run("native", "s", "--back").Want(1, "not in the agent's own program")
	ways := []func(*harness.Process){
		func(*harness.Process) { b.Run("native", "s", "--back").Want(0, "with 1 turn from outside") },
		func(*harness.Process) { b.http(b.Info().Token, "DELETE /v1/sessions/s/native", "", 200, "completed") },
		func(p *harness.Process) { p.Signal(syscall.SIGHUP) },
	}
	for i, takeBack := range ways {
		terminal, keyboard := b.handOver("s")
		b.take(terminal, keyboard, fmt.Sprint("turn ", i))
		b.Run("--as", "ann", "native", "s", "--back").Want(1, "admin role")
		takeBack(terminal)
		var pid int
		_, err := fmt.Sscanf(terminal.Result().Want(0, "was ended", "with 1 turn from outside").Stdout, "terminal %d", &pid)
		harness.Must(t, err)
		if harness.Alive(pid) {
			t.Error("the program is still running")
		}
	}
	b.wantTurns(b.Session("s"), "one", "!turn 0", "!turn 1", "!turn 2")
}

func TestAFailureOnTheWayBackIsToldAndHoldsNothing(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("run", "-s", "s", "one").Want(0)
	s := b.Session("s")
	terminal, keyboard := b.handOver("s")
	b.take(terminal, keyboard, "two")
	_, err := fmt.Fprintln(keyboard, "crash")
	harness.Must(t, err)
	terminal.Result().Want(1, "exit status 7", "with 1 turn from outside")

	terminal, keyboard = b.handOver("s")
	b.take(terminal, keyboard, "three")
	id := b.state(s).Handle
	file := filepath.Join(b.store(), id+".jsonl")
	harness.Must(t, os.Rename(file, file+".away"))
	harness.Must(t, keyboard.Close())
	terminal.Result().Want(1, "could not be read")
	harness.Notice(t, s, "belay import --agent own "+id+" --session "+s.ID())
	b.Run("native", "s").Want(1, "Resource not found")

	harness.Must(t, os.Rename(file+".away", file))
	b.Run("import", "--agent", "own", id, "--session", s.ID()).Want(0, "Brought 1 turn ")
	b.wantTurns(s, "one", "!two", "!three")
}

func TestWhatCannotBeHandedOver(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("run", "-s", "s", "one").Want(0)
	b.Run("share", "s", "ann").Want(0)
	b.Run("--as", "ann", "native", "s").Want(1, "admin role")
	b.Env = append(b.Env, "BELAY_TOKEN="+b.Info().Token)
	b.Run("--url", b.Info().URL, "native", "s").Want(1, "needs a connection to NATS")
	b.Run("run", "-s", "s", "/native").Want(0, "belay native "+b.Session("s").ID())
	b.Run("run", "-s", "s", "--detach", "[hang]").Want(0)
	harness.Until(t, b.Session("s"), "the turn", (*events.State).Running)
	b.Run("native", "s").Want(1, "busy")
	b.Run("run", "-s", "f", "--agent", "fake", "one").Want(0)
	b.Run("native", "f").Want(1, "no terminal program for fake")
	b.Run("agent", "f", "own").Want(0)
	b.Run("native", "f").Want(1, "send it a prompt first")
}
