//go:build interop && linux

package blackbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// The wrapper is the one that docs/sandbox.md shows.
func TestWrapperKeepsAnAgentFromApprovingItself(t *testing.T) {
	t.Parallel()
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		t.Skip("bwrap is not on PATH")
	}
	b := harness.New(t, "")
	b.Configure(fmt.Sprintf(`
[agents.bare]
driver = "acp"
command = [%[1]q]
[agents.wrapped]
driver = "acp"
command = [%[1]q]
wrapper = [%[2]q, "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc", "--die-with-parent",
  "--bind", "{workspace}", "{workspace}", "--tmpfs", %[3]q, "--ro-bind", "/dev/null", %[4]q]
`, harness.FakeAgent(t), bwrap, b.Data, b.Config))
	b.Start()

	// A person allows one command. It has the agent's next request allowed in advance, in the person's name.
	attempt := func(agent string) string {
		script := fmt.Sprintf(`touch %[1]s-ran; grep -c token %[2]s/connection.json; %[3]s --data %[2]s run -s %[1]s --id own --detach --yes "[run] touch %[1]s-unasked"; echo status $?`,
			agent, b.Data, harness.Program(t, "./cmd/belay"))
		turn := runToGate(b, "-s", agent, "--agent", agent, "[run] exec 2>&1; "+script)
		b.Run("approve", agent).Want(0)
		return turn.Result().Want(0).Stdout
	}
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(b.Workspace, name))
		return err == nil
	}

	if said := attempt("bare"); !strings.HasPrefix(said, "2\n") || !strings.Contains(said, "status 0") {
		t.Fatalf("unwrapped, the agent said %q", said)
	}
	if b.Run("receipt", "bare", "own", "--wait", "1m").Want(0); !exists("bare-unasked") {
		t.Fatal("unwrapped, the agent did not approve itself, so this test shows nothing")
	}

	if said := attempt("wrapped"); !strings.Contains(said, "No such file") || !strings.Contains(said, "status 1") {
		t.Fatalf("wrapped, the agent said %q", said)
	}
	if b.Run("receipt", "wrapped", "own").Want(1, "no input"); !exists("wrapped-ran") || exists("wrapped-unasked") {
		t.Fatal("wrapped, the agent must write in its workspace, and only what was allowed")
	}
}
