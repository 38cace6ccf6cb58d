package blackbox

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestWithNoSandboxToBeHadNothingRuns(t *testing.T) {
	t.Parallel()
	b := harness.New(t, fmt.Sprintf(`
[agents.shell]
sandbox = true
[agents.boxed]
driver = "acp"
command = [%q]
sandbox = true
`, harness.FakeAgent(t)))
	bin := t.TempDir()
	b.Env = append(b.Env, "PATH="+bin)
	b.Start()

	refused := func(advice string) {
		t.Helper()
		for agent, prompt := range map[string]string{"shell": ": >ran", "boxed": "[run] : >ran"} {
			r := b.Run("run", "-s", agent, "--agent", agent, "--yes", "--json", prompt)
			if r.Want(r.Status, "sandbox cannot be set up", advice).Receipt().Outcome != events.Refused {
				t.Errorf("%s: %s", agent, r.Stdout)
			}
		}
		b.Run("doctor", "--config", b.Config, "--no-prompt").Want(1, "FAIL  sandbox shell", advice)
		if _, err := os.Stat(filepath.Join(b.Workspace, "ran")); err == nil {
			t.Fatal("the command ran")
		}
	}
	refused("install the package bubblewrap")

	// This is what bubblewrap says where Ubuntu's AppArmor rules keep user namespaces from it.
	script := "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n"
	harness.Must(t, os.WriteFile(filepath.Join(bin, "bwrap"), []byte(script), 0o700))
	refused("allow user namespaces")
	b.Run("init", "new.toml").Want(0, "with no sandbox", "allow user namespaces")
}
