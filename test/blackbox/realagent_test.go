//go:build interop && linux

package blackbox

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

func TestRealCodex(t *testing.T)    { realAgentRuns(t, "codex") }
func TestRealClaude(t *testing.T)   { realAgentRuns(t, "claude") }
func TestRealGemini(t *testing.T)   { realAgentRuns(t, "gemini") }
func TestRealOpenCode(t *testing.T) { realAgentRuns(t, "opencode") }

func realAgentRuns(t *testing.T, preset string) {
	if !realagents.Isolate(t) {
		return
	}
	model := httptest.NewServer(mockmodel.New(mockmodel.Options{}))
	defer model.Close()
	b := harness.New(t, "")
	b.Env = append(realagents.Setup(t, preset, model.URL).Environ(), "BELAY_DATA="+b.Data)
	b.Start()

	b.Run("run", "--session", "s", "--agent", preset, "Say hello [mock:hello]").Want(0, "Hello from the mock.")
	run := b.Spawn("run", "--session", "s", "Please do [mock:shell]")
	harness.Gates(t, b.Session("s"), 1)
	run.WaitFor("Running it.") // so the reply is streaming, while the turn is open
	made := filepath.Join(b.Workspace, "made.txt")
	if _, err := os.Stat(made); err == nil {
		t.Fatal("the command ran before it was approved")
	}
	b.Run("show", "s").Want(0, "touch made.txt")
	b.Run("approve", "s").Want(0)
	run.Result().Want(0, "Command finished.")
	_, err := os.Stat(made)
	harness.Must(t, err)

	b.Reboot()
	r := b.Run("run", "--session", "s", "What came before? [mock:recall]").Want(0, "hello,shell")
	t.Logf("after a reboot: %s%s", r.Stdout, r.Stderr)
}
