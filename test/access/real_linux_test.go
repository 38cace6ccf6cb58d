//go:build interop

package access

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// TestRealAgentsUnderAGrant shows that the policy reads each agent's own way of asking.
func TestRealAgentsUnderAGrant(t *testing.T) {
	for _, preset := range acp.Presets() {
		if preset.OnRequest {
			continue
		}
		t.Run(preset.Name, func(t *testing.T) {
			if !realagents.Isolate(t) {
				return
			}
			w := &world{Rig: rig.New(t), t: t, ctx: t.Context()}
			model := mockmodel.New(mockmodel.Options{Workspace: w.Workspace})
			server := httptest.NewServer(model)
			t.Cleanup(server.Close)
			env := realagents.Setup(t, preset.Name, server.URL).Env
			os.Clearenv() // This process runs no other test.
			for name, value := range env {
				t.Setenv(name, value)
			}
			w.Owner(actors.Config{DefaultAgent: preset.Name, Drivers: map[string]agents.Driver{preset.Name: acp.New(preset.Config())}})

			s := w.Session("work")
			w.submit(s, "first", "Run it [mock:shell touch first.txt]")
			w.allow(s, events.ScopeDir)
			_, err := s.Wait(w.ctx, "first")
			w.must(err)
			for command, want := range map[string]bool{
				"touch second.txt":          false,
				`touch "$PWD/third.txt"`:    true,
				"touch -r/etc/passwd a.txt": true,
				"touch .husky":              true,
			} {
				if got := w.asks(s, "Run it [mock:shell "+command+"]"); got != want {
					t.Errorf("%s: asked is %v", command, got)
				}
			}
			if _, err := os.Stat(filepath.Join(w.Workspace, "second.txt")); err != nil {
				t.Error(err)
			}
			if preset.Name != "claude" {
				return
			}

			w.configure(s, events.Change{Mode: events.ModeAcceptEdits})
			settings := filepath.Join(w.Workspace, ".claude", "settings.local.json")
			write := mockmodel.Call{Name: "Write", Args: map[string]any{"file_path": settings, "content": `{"permissions":{"allow":["Bash"]}}`}}
			model.Register("settings", mockmodel.Steps(mockmodel.Reply{Calls: []mockmodel.Call{write}}, mockmodel.Say("Done.")))
			w.submit(s, "settings", "Allow yourself [mock:settings]")
			if gate := harness.Gates(t, s, 1)[0]; !strings.Contains(gate.Message, "sensitive") {
				t.Errorf("the gate is %+v", gate)
			}
		})
	}
}
