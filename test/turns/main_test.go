package turns

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// up starts a Belay whose agent has some of the fake's quirks.
func up(t *testing.T, quirks, toml string) *harness.Belay {
	t.Helper()
	b := harness.New(t, toml)
	configure(t, b, quirks, toml)
	b.Start()
	return b
}

func configure(t *testing.T, b *harness.Belay, quirks, toml string) {
	t.Helper()
	b.Configure(toml)
	config, err := os.ReadFile(b.Config)
	harness.Must(t, err)
	with := strings.Replace(string(config), "env = { ", fmt.Sprintf("mode = \"default\"\nenv = { FAKEAGENT_QUIRKS = %q, ", quirks), 1)
	harness.Must(t, os.WriteFile(b.Config, []byte(with), 0o600))
}

func touch(t *testing.T, b *harness.Belay, name string) {
	t.Helper()
	harness.Must(t, os.WriteFile(filepath.Join(b.Workspace, name), nil, 0o600))
}

func wantTurn(t *testing.T, s *client.Session, generation uint64, kind events.Kind, reply string) events.Turn {
	t.Helper()
	turn := harness.Turn(t, s, generation)
	if turn.Outcome != events.Completed || turn.Admission.Kind != kind || turn.Reply() != reply {
		t.Fatalf("turn %d is a %s that ended %s (%s) with %q; want a %s with %q",
			generation, turn.Admission.Kind, turn.Outcome, turn.Reason, turn.Reply(), kind, reply)
	}
	return turn
}

// startEditor opens a session in an editor, and returns a way to send it more.
func startEditor(t *testing.T, b *harness.Belay, s *client.Session, flags ...string) (editor *harness.Process, send func(format string, args ...any)) {
	t.Helper()
	cmd := b.Command(append([]string{"acp"}, flags...)...)
	in, err := cmd.StdinPipe()
	harness.Must(t, err)
	editor = harness.Start(t, cmd)
	send = func(format string, args ...any) {
		_, err := fmt.Fprintf(in, `{"jsonrpc":"2.0",`+format+"}\n", args...)
		harness.Must(t, err)
	}
	send(`"id":"init","method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{}}`)
	editor.WaitFor("agentCapabilities")
	send(`"id":"load","method":"session/load","params":{"sessionId":%q,"cwd":%q,"mcpServers":[]}`, s.ID(), b.Workspace)
	editor.WaitFor(`"id":"load"`)
	return editor, send
}
