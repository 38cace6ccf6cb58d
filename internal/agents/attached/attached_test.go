package attached

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", path, got, want, err)
	}
}

func TestAnyNameStaysInTheSessionsFolder(t *testing.T) {
	host := agenttest.NewHost(t)
	launch := agents.Launch{Session: "S", Workspace: t.TempDir(), Host: host}
	for name, want := range map[string]string{
		"Q3 résumé (final).xlsx": "-Q3_résumé__final_.xlsx",
		"../../up.zip":           "-up.zip",
		`C:\Users\kim\a.pdf`:     "-a.pdf",
		"$(id)\n@x;.txt":         "-__id___x_.txt",
		".gitignore":             "-.gitignore",
		"..":                     "",
		"":                       "",

		strings.Repeat("é", 300) + ".tar.gz": "-" + strings.Repeat("é", 56) + ".tar.gz",
	} {
		path, err := Put(launch, host.Attach(name, "", []byte(name)), []byte(name))
		must(t, err)
		holds(t, path, name)
		dir, base := filepath.Split(path)
		if dir != filepath.Join(launch.Workspace, ".belay", "attachments", "S")+string(filepath.Separator) || base[12:] != want {
			t.Errorf("%q is at %s", name, path)
		}
	}
}

func TestGitSeesNothingAndRemovalLeavesNothing(t *testing.T) {
	host := agenttest.NewHost(t)
	workspace := t.TempDir()
	must(t, exec.Command("git", "init", "-q", workspace).Run())
	paths := map[string]string{}
	for _, session := range []string{"A", "B"} {
		path, err := Put(agents.Launch{Session: session, Workspace: workspace}, host.Attach("a.zip", "", nil), []byte(session))
		must(t, err)
		paths[session] = path
	}
	if out, err := exec.Command("git", "-C", workspace, "status", "--porcelain", "-uall").Output(); len(out) > 0 || err != nil {
		t.Errorf("git sees %q: %v", out, err)
	}
	must(t, Remove(workspace, "A"))
	holds(t, paths["B"], "B")
	must(t, Remove(workspace, "B"))
	must(t, Remove(workspace, "B"))
	must(t, Remove(filepath.Join(workspace, "gone"), "B"))
	if left, _ := os.ReadDir(workspace); len(left) != 1 {
		t.Errorf("the workspace has %v", left)
	}
}

func TestRestoreKeepsTheAgentsWorkAndBringsBackWhatHasGone(t *testing.T) {
	host := agenttest.NewHost(t)
	launch := agents.Launch{Session: "S", Workspace: t.TempDir(), Host: host}
	file := host.Attach("a.csv", "", []byte("as sent"))
	path, err := Restore(t.Context(), launch, file)
	must(t, err)
	holds(t, path, "as sent")
	must(t, os.WriteFile(path, []byte("edited"), 0o600))
	_, err = Restore(t.Context(), launch, file)
	must(t, err)
	holds(t, path, "edited")
}

func TestLinksAreNotFollowed(t *testing.T) {
	launch := agents.Launch{Session: "S", Workspace: t.TempDir()}
	kept := filepath.Join(launch.Workspace, "src", "attachments", "S", "kept")
	must(t, os.MkdirAll(filepath.Dir(kept), 0o700))
	must(t, os.WriteFile(kept, []byte("kept"), 0o600))
	must(t, os.Symlink("src", filepath.Join(launch.Workspace, ".belay")))

	_, err := Put(launch, agenttest.NewHost(t).Attach("a", "", nil), nil)
	if err == nil || !strings.Contains(err.Error(), ".belay is not a plain folder") {
		t.Errorf("got %v", err)
	}
	must(t, Remove(launch.Workspace, "S"))
	holds(t, kept, "kept")
}
