package harness

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Sh runs a script in a folder as a person would, and returns what it printed.
// It skips the test if git is not installed.
func Sh(t testing.TB, dir, script string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimRight(string(out), "\n")
}

// Repository makes a folder a git repository, whose one commit has the files that a script leaves.
func Repository(t testing.TB, dir, script string) {
	t.Helper()
	Sh(t, dir, "git init -q -b main\n"+script+"\ngit add -A; git commit -q --allow-empty -m first")
}
