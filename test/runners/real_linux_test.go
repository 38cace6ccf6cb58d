//go:build interop

package runners

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

func TestRealClaudeOutlivesItsOwner(t *testing.T) { realAgentOutlivesItsOwner(t, "claude") }
func TestRealCodexOutlivesItsOwner(t *testing.T)  { realAgentOutlivesItsOwner(t, "codex") }

func realAgentOutlivesItsOwner(t *testing.T, preset string) {
	if !realagents.Isolate(t) {
		return
	}
	model := mockmodel.New(mockmodel.Options{})
	server := httptest.NewServer(model)
	defer server.Close()
	b := harness.New(t, "[owner]\nagent = \""+preset+"\"\n")
	b.Env = append(realagents.Setup(t, preset, server.URL).Environ(), "BELAY_DATA="+b.Data)
	b.Start()
	first := b.Up

	s := submit(t, b, "s", "Count [mock:slow]")
	awaitText(t, s, "tick1 ")
	runner := first.Runner(s.ID())
	b.Crash()
	r, err := s.Wait(harness.Context(t), "s")
	harness.Must(t, err)
	if words := strings.Fields(r.Reply); r.Outcome != events.Completed || len(words) != 40 || words[39] != "tick39" {
		t.Fatalf("after kill -9 in mid-reply: %+v", r)
	}

	model.Register("work", func(r mockmodel.Request) mockmodel.Reply {
		call := r.Shell("echo ran >> begun; " + waitFor("go"))
		return mockmodel.Steps(mockmodel.Reply{Calls: []mockmodel.Call{call}}, mockmodel.Say("Finished."))(r)
	})
	_, err = s.Submit(harness.Context(t), client.Input{ID: "work", Text: "Do it [mock:work]"})
	harness.Must(t, err)
	gate := harness.Gates(t, s, 1)[0]
	b.Crash()
	b.Run("approve", "s", gate.ID).Want(0)
	harness.Eventually(t, "the command", exists(b, "begun"))
	b.Crash()
	touch(t, b, "go")
	wantReply(t, s, "work", "Finished.")

	if ran, _ := os.ReadFile(filepath.Join(b.Workspace, "begun")); string(ran) != "ran\n" {
		t.Errorf("the command's trace is %q", ran)
	}
	if log := b.Run("replay", "s", "--json").Want(0).Stdout; !harness.Alive(runner) || len(b.Up.Runners()) > 0 || strings.Contains(log, `"primed":true`) {
		t.Errorf("the turns were not finished by the first agent:\n%s", log)
	}
	b.Run("verify").Want(0)
}
