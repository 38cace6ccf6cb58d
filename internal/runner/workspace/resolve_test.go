//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

func TestASymlinkHidesNothingInACommand(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := filepath.Join(root, "work")
	for _, err := range []error{
		os.MkdirAll(filepath.Join(home, "sub"), 0o755),
		os.WriteFile(filepath.Join(home, "file"), nil, 0o600),
		os.Symlink(root, filepath.Join(home, "out")),
		os.Symlink(root, filepath.Join(home, "sub", "up.txt")),
		os.Symlink("sub", filepath.Join(home, "in")),
		os.Symlink(".mcp.json", filepath.Join(home, "servers")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	grant := events.Grant{Scope: events.ScopeDir, Dir: home, By: events.Principal{User: "kim"}, Expires: time.Now().Add(time.Hour)}
	for command, allowed := range map[string]bool{
		"rm out/a": false, "rm out/../a": false, "tar -xCout": false, "cat sub/*.txt": false, "cd sub && cat up.txt": false, "echo >servers": false,
		"rm in/a 2>/dev/null": true, "cat sub/*.go": true, "/bin/ls file": true, "sed s/a/b/ file": true,
		"git commit -m '" + strings.Repeat("word ", 100) + "'": true,
	} {
		tool := events.Tool{Kind: "execute", Command: command}
		got := policy.Policy{}.Decide(policy.Request{
			Tool: tool, Paths: ResolveTool(home, tool), Workspace: home, Creator: "kim", Grants: []events.Grant{grant}, Now: time.Now(),
		})
		if (got.Verdict == events.Allow) != allowed {
			t.Errorf("%.40s: got %+v", command, got)
		}
	}
}
