//go:build interop

package realagents_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/slackuser"
)

func TestMain(m *testing.M) { harness.Main(m) }

// stage is the built Belay with a real agent, and a person in a chat.
type stage struct {
	*testing.T
	*harness.Belay
	agent string
	model *mockmodel.Server
	kim   *slackuser.User
}

// onStage runs a test with Claude Code and with Codex. owner has more lines for that section.
func onStage(t *testing.T, owner string, test func(*stage)) {
	onStageWith(t, []string{"claude", "codex"}, owner, test)
}

func onStageWith(t *testing.T, agents []string, owner string, test func(*stage)) {
	for _, agent := range agents {
		t.Run(agent, func(t *testing.T) {
			if !realagents.Isolate(t) {
				return
			}
			s := &stage{T: t, agent: agent, model: mockmodel.New(mockmodel.Options{}), kim: slackuser.New(t)}
			server := httptest.NewServer(s.model)
			t.Cleanup(server.Close)
			s.Belay = harness.New(t, fmt.Sprintf("[owner]\nagent = %q\n%s\n%s", agent, owner, s.kim.Config()))
			s.Env = append(realagents.Setup(t, agent, server.URL).Environ(), "BELAY_DATA="+s.Data)
			s.Start()
			test(s)
			s.belay("verify").Want(0)
		})
	}
}

func (s *stage) belay(args ...string) harness.Result {
	s.Helper()
	return s.Belay.Run(args...)
}

func (s *stage) has(file string) bool {
	_, err := os.Stat(filepath.Join(s.Workspace, file))
	return err == nil
}

func (s *stage) touch(file string) {
	s.Helper()
	harness.Must(s, os.WriteFile(filepath.Join(s.Workspace, file), nil, 0o600))
}

// gate waits for the gate with an id.
func (s *stage) gate(session *client.Session, id string) events.Gate {
	s.Helper()
	state := harness.Until(s, session, "the gate "+id, func(state *events.State) bool {
		_, open := state.Gate(id)
		return open
	})
	gate, _ := state.Gate(id)
	return gate
}

func (s *stage) completed(session *client.Session, generation uint64, reply string) events.Turn {
	s.Helper()
	turn := harness.Turn(s, session, generation)
	if turn.Outcome != events.Completed || !strings.HasSuffix(turn.Reply(), reply) {
		s.Fatalf("turn %d is %s (%s), with the reply %q", generation, turn.Outcome, turn.Reason, turn.Reply())
	}
	return turn
}

func calling(calls ...mockmodel.Call) mockmodel.Reply { return mockmodel.Reply{Calls: calls} }

func said(r mockmodel.Request, text string) bool {
	return slices.ContainsFunc(r.Messages, func(m mockmodel.Message) bool { return m.Role == "assistant" && strings.Contains(m.Text, text) })
}
