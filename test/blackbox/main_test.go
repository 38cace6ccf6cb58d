// Package blackbox tests the built programs, as people run them.
package blackbox

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// wantStdout holds a command to success and to its exact output.
func wantStdout(t *testing.T, r harness.Result, want string) {
	t.Helper()
	if r.Want(0); r.Stdout != want {
		t.Fatalf("standard output is %.300q; want %.300q\nstderr: %s", r.Stdout, want, r.Stderr)
	}
}

// agentSaw counts the journal's entries of a kind whose text or command is the given one.
func agentSaw(b *harness.Belay, kind, text string) (n int) {
	for _, e := range b.Journal() {
		if e.Kind == kind && (e.Text == text || e.Command == text) {
			n++
		}
	}
	return n
}

func runWithInput(t *testing.T, b *harness.Belay, stdin string, args ...string) harness.Result {
	t.Helper()
	cmd := b.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Start(t, cmd).Result()
}

// runToGate starts a prompt, and returns once it has stopped to ask.
func runToGate(b *harness.Belay, args ...string) *harness.Process {
	p := b.Spawn(append([]string{"run"}, args...)...)
	p.WaitFor("└ ")
	if !strings.Contains(p.Stderr.String(), "└ Waiting for") { // as it is if someone else must answer
		p.WaitFor("To answer:\n    ")
	}
	return p
}

// pasteCommand runs, in a shell, the command that a program told its reader to run.
func pasteCommand(t *testing.T, b *harness.Belay, output, name string) harness.Result {
	t.Helper()
	line := regexp.MustCompile(`(?m)^\s+(\S+ --data \S+ ` + name + ` .*)$`).FindStringSubmatch(output)
	if line == nil {
		t.Fatalf("no %s command is offered in:\n%s", name, output)
	}
	cmd := exec.Command("sh", "-c", line[1])
	cmd.Env = []string{"HOME=" + b.Dir}
	return harness.Start(t, cmd).Result()
}
