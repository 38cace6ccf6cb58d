package blackbox

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestMCPSecretsAreNeverStored(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, approvalUsers)
	const inFile, inEnv = "secret-in-the-file", "secret-in-the-environment"
	b.Env = append(b.Env, "MCP_TOKEN="+inEnv)
	file := filepath.Join(b.Dir, "mcp.json")
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, "\ufeff"+`{"mcpServers": {
		"local": {"command": "/bin/true", "args": ["--key", %q]},
		"remote": {"type": "http", "url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "Bearer ${MCP_TOKEN}"}}}}`, inFile), 0o600))

	b.Run("run", "-s", "s", "--mcp", file, "hello").Want(0)
	b.Run("tools", "s").Want(0, "local, remote")
	b.Reboot()
	b.Run("run", "-s", "s", "[mcp]").Want(0, `"local" was skipped`, `"remote" was skipped`)
	b.Run("run", "-s", "driven", "--as", "dee", "--mcp", file, "hello").Want(0, `"local" was skipped`, "admin role")
	b.Run("run", "-s", "s", "--mcp", file, "--detach", "hello").Want(2, "never stored")
	b.Run("run", "-s", "s", "--mcp", b.Config, "hello").Want(2, "line 1 is not JSON")

	harness.Must(t, filepath.WalkDir(b.Data, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, _ := os.ReadFile(path) // the store may drop a file at any time
		if bytes.Contains(data, []byte(inFile)) || bytes.Contains(data, []byte(inEnv)) {
			t.Errorf("%s holds a secret", path)
		}
		return nil
	}))
	if log := b.Up.Stderr.String(); strings.Contains(log, inFile) || strings.Contains(log, inEnv) {
		t.Error("the log holds a secret")
	}

	// Only now is the agent asked to say them, since a reply is stored as it is given.
	b.Run("run", "-s", "s", "--mcp", file, "[mcp]").Want(0, inFile, "Bearer "+inEnv)

	// A client that stays connected supplies them to the next owner by itself.
	stop, err := b.Session("kept").UseMCP(harness.Context(t), []events.MCPServer{{Name: "local", Transport: "stdio", Command: []string{"/bin/true", inFile}}})
	harness.Must(t, err)
	defer stop()
	b.Reboot()
	harness.Eventually(t, "the client to reconnect and supply the server", func() bool {
		return strings.Contains(b.Run("run", "-s", "kept", "[mcp]").Want(0).Stdout, inFile)
	})
}
