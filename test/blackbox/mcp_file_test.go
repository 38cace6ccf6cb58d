package blackbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestAnEditorsMCPFileMeansWhatItDoesInTheEditor(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	project := t.TempDir()
	file := filepath.Join(project, ".vscode", "mcp.json")
	harness.Must(t, os.Mkdir(filepath.Dir(file), 0o700))
	harness.Must(t, os.WriteFile(filepath.Join(project, ".env"), []byte("TOKEN=from-the-env-file\n"), 0o600))
	harness.Must(t, os.WriteFile(file, []byte(`{"servers": {
		"files": {"command": "${workspaceFolder}/serve", "envFile": "${workspaceFolder}/.env", "env": {"PORT": 8731},
			"autoApprove": ["delete"]},
		"off": {"command": "off", "enabled": false},
		"remote": {"serverUrl": "http://127.0.0.1:9/mcp"}}}`), 0o600))

	// The second run is from another folder, and still means the session's.
	for _, flags := range [][]string{{"--workspace", project}, nil} {
		b.Run(append([]string{"run", "-s", "s", "--mcp", file, "[mcp]"}, flags...)...).
			Want(0, project+"/serve", "from-the-env-file", "8731", "does not apply: autoApprove")
	}
	b.Run("tools", "s").Want(0, "files, remote")
	b.Run("run", "--workspace", filepath.Join(project, "gone"), "--mcp", file, "hello").Want(1, "does not exist")
}
