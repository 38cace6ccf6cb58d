package blackbox

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestWorktreesForkAndKeepUnmergedWork(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "[owner]\nisolation = \"worktree\"\nworkspaces = [\"work\"]\n")
	setup := exec.Command("sh", "-c", "git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first")
	setup.Dir, setup.Env = b.Workspace, b.Env
	if out, err := setup.CombinedOutput(); bytes.Contains(out, []byte("not found")) {
		t.Skip("git is not installed")
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	b.Start()
	folder := func(name string) string {
		state, err := b.Session(name).State(harness.Context(t))
		harness.Must(t, err)
		return state.Settings.Workspace
	}
	exists := func(path ...string) bool {
		_, err := os.Stat(filepath.Join(path...))
		return err == nil
	}

	b.Run("run", "-s", "outside", "--workspace", b.Dir, "hi").Want(1, "outside the allowed workspaces")
	b.Run("run", "-s", "parent", "--yes", "[run] echo draft > draft.txt").Want(0)
	b.Run("run", "-s", "clean", "hi").Want(0)
	b.Run("fork", "parent", "child").Want(0)
	b.Run("run", "-s", "child", "--yes", "[run] cat draft.txt; touch child.txt").Want(0, "draft\n")
	b.Run("run", "-s", "child", "[recall]").Want(0, "echo draft")
	b.Run("show", "child").Want(0, "belay/"+b.Session("child").ID())
	parent, child, clean := folder("parent"), folder("child"), folder("clean")
	if exists(b.Workspace, "draft.txt") || exists(clean, "draft.txt") || exists(parent, "child.txt") || !exists(child, "child.txt") {
		t.Fatal("the sessions share files")
	}

	b.Run("delete", "parent", "confirm").Want(0, parent)
	b.Run("delete", "clean", "confirm").Want(0)
	harness.Eventually(t, "the clean worktree to go", func() bool { return !exists(clean) })
	if b.Up.Stop(); !exists(parent, "draft.txt") {
		t.Fatal("deleting a session removed work that was not merged")
	}
}

func TestSharedFolderIsWarnedOf(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	const warning = "Another session is working in"
	if r := b.Run("run", "-s", "two", "alone").Want(0); strings.Contains(r.Stderr, warning) {
		t.Fatal("a session that is alone was warned")
	}
	b.Spawn("run", "-s", "one", "[hang]").WaitFor("hanging")
	b.Run("run", "-s", "three", "hi").Want(0, warning+" "+b.Workspace)
}
