//go:build unix

package files

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestUndoRedoAndRetry(t *testing.T) {
	p := newProject(t, "[users.dan]\nrole = \"driver\"\n", "echo 0 >a")
	p.agent("s", "echo 1 >>a")
	p.agent("s", "echo 2 >>a; echo 2 >b")
	p.sh("echo mine >mine")
	p.Run("redo", "s").Want(1, "no undo")

	p.Run("undo", "s", "2").Want(0, "Files stay as they are", "The changes to 2 files stay", "redo s\n", "undo s 2 --files")
	p.expect("cat a b", "0\n1\n2\n2")
	p.Run("diff", "s", "--stat").Want(0, "changed 2 files")
	p.Run("redo", "s").Want(0, "ends at turn 2")

	p.Run("share", "s", "dan").Want(0)
	p.Run("--as", "dan", "undo", "s", "--files").Want(1, "approver")
	for range 2 {
		p.Run("undo", "s", "--files", "--id", "once").Want(0, "Put 2 files back")
	}
	p.expect("cat a mine; ls", "0\n1\nmine\na\nmine")
	p.Run("diff", "s", "--stat").Want(0, "changed 1 file (+1 −0)")
	p.Run("undo", "s", "--files").Want(0)
	p.expect("cat a", "0")
	p.Run("--as", "dan", "redo", "s").Want(1, "approver")
	p.Run("redo", "s").Want(0)
	p.Run("redo", "s").Want(0, "Put 2 files back")
	p.expect("cat a b mine", "0\n1\n2\n2\nmine")
	p.Run("run", "-s", "s", "[recall]").Want(0, "echo 2 >>a")

	p.Run("undo", "s").Want(0)
	retry := p.Spawn("retry", "s", "--files")
	harness.Gates(t, p.Session("s"), 1)
	p.expect("cat a; ls", "0\n1\na\nmine")
	p.Run("approve", "s").Want(0)
	retry.Result().Want(0, "Changed 2 files")
	p.expect("cat a", "0\n1\n2")

	p.sh("echo person >>b")
	tip := p.state("s").Tip
	if r := p.Run("undo", "s", "--files", "--json").Want(1, `\"b\"`).Receipt(); r.Code != "conflict" || p.state("s").Tip != tip {
		t.Errorf("the receipt is %+v, and the context may have changed", r)
	}
	p.expect("cat a b", "0\n1\n2\n2\nperson")
	p.Run("audit").Want(0, "undid 1 turn, and put 2 files back")
	p.Run("verify").Want(0)
}

func TestAnotherSessionsWorkIsNotRewoundUnasked(t *testing.T) {
	p := newProject(t, "", "mkdir sub")
	slow := p.Spawn("run", "-s", "one", "--yes", "[run] echo 1 >one; "+p.pause("one"))
	p.await("one")
	p.agent("two", "echo 2 >two", "--workspace", "sub")
	p.resume("one")
	slow.Result().Want(0, "Changed 2 files", "another session")
	p.Run("diff", "one").Want(0, "may hold the other's work")
	p.Run("undo", "one", "--files").Want(1, "conflict", "--confirm")
	p.expect("cat one sub/two", "1\n2")
	p.Run("undo", "one", "--files", "--confirm").Want(0, "Put 2 files back")
	p.Run("redo", "one").Want(0)

	// Turns that only follow each other share nothing.
	p.agent("one", "echo 3 >one")
	p.agent("two", "echo 4 >two")
	p.Run("undo", "one", "--files").Want(0)
	p.expect("cat one sub/two", "1\n4")
}

func TestALostTurnSaysWhatItLeft(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("runners are found through /proc")
	}
	p := newProject(t, "", "echo 0 >a")
	lost := p.Spawn("run", "-s", "s", "--yes", "[run] echo half >>a; "+p.pause("first"))
	p.await("first")
	p.Up.KillRunners()
	lost.Result().Want(3, "It changed 1 file (+1 −0)", "modified a", "Allowed, and never ended", "echo half >>a")
	p.Run("diff", "s", "--turn", "1").Want(0, "+half")
	p.Run("discard", "s").Want(0)
	p.Run("undo", "s", "--files").Want(0)
	p.expect("cat a", "0")

	// With Belay down too, nobody can tell the agent's last edit from the person's first.
	p.agent("s", "echo half >>a; "+p.pause("second"), "--detach")
	p.await("second")
	p.Up.Kill()
	p.StopAgents()
	p.sh("echo mine >mine")
	p.Start()
	harness.Until(t, p.Session("s"), "a lost turn", func(s *events.State) bool { return s.Lost })
	p.Run("show", "s").Want(0, "modified a")
	p.Run("discard", "s").Want(0)
	p.Run("undo", "s", "--files").Want(1, "conflict", "was not running")
	p.expect("cat mine", "mine")
}

func TestAForkStartsAtAnyTurnWithItsFiles(t *testing.T) {
	p := newProject(t, "", "echo 0 >a")
	p.sh("echo draft >draft")
	p.agent("s", "echo 1 >>a")
	p.agent("s", "echo 2 >>a; echo 2 >b")
	p.sh("git add -A; git commit -qm later")
	p.Run("fork", "s", "nowhere", "--turn", "3").Want(1, "no turn 3")
	p.Run("fork", "s", "early", "--turn", "1").Want(0, "goes on from turn 1")
	p.Run("delete", "s", "confirm").Want(0)

	in := "cd " + p.state("early").Settings.Workspace + "; "
	p.expect(in+"cat a; ls; git log --format=%s; git branch --show-current", "0\n1\na\ndraft\nfirst\nbelay/early")
	p.expect("cat a b", "0\n1\n2\n2")
	p.Run("diff", "early", "--stat").Want(0, "changed 1 file (+1 −0)")
	exported := filepath.Join(t.TempDir(), "early.jsonl")
	p.Run("export", "early", "--format", "jsonl", "-o", exported).Want(0)
	p.Run("verify", "--file", exported).Want(0)
	p.Run("undo", "early", "--files").Want(0)
	p.expect(in+"cat a", "0")
}
