package runners

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

// submit starts a turn in a session of that name, with the name as the input's id.
func submit(t *testing.T, b *harness.Belay, name, text string) *client.Session {
	t.Helper()
	s := b.Session(name)
	_, err := s.Submit(harness.Context(t), client.Input{ID: name, Text: text})
	harness.Must(t, err)
	return s
}

func awaitText(t *testing.T, s *client.Session, text string) {
	t.Helper()
	harness.Until(t, s, "the text "+text, func(s *events.State) bool { return s.Turn != nil && strings.Contains(s.Turn.Reply(), text) })
}

func wantReply(t *testing.T, s *client.Session, id, reply string) {
	t.Helper()
	r, err := s.Wait(harness.Context(t), id)
	if err != nil || r.Outcome != events.Completed || r.Reply != reply {
		t.Fatalf("input %s ended %s %s (%s, %v) with %d bytes, %.100q; want %d bytes, %.100q", id, r.Status, r.Outcome, r.Reason, err, len(r.Reply), r.Reply, len(reply), reply)
	}
}

// wantLost waits for a lost turn, and checks what its watchers were told.
func wantLost(t *testing.T, s *client.Session, why string) {
	t.Helper()
	state := harness.Until(t, s, "the turn to be lost", func(s *events.State) bool { return s.Lost })
	if !slices.ContainsFunc(state.Turn.Parts, func(p events.Part) bool { return p.ID == "turn_lost" && strings.Contains(p.Text, why) }) {
		t.Errorf("no notice says %q: %+v", why, state.Turn.Parts)
	}
}

// wantPromptsOnce checks that the agents were given just these prompts.
func wantPromptsOnce(t *testing.T, b *harness.Belay, prompts ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(b.Prompts())); !slices.Equal(got, slices.Sorted(slices.Values(prompts))) {
		t.Errorf("the agents were given %q, want %q", got, prompts)
	}
}

func agentOf(t *testing.T, b *harness.Belay, prompt string) (pid int) {
	t.Helper()
	harness.Eventually(t, "an agent to be given "+prompt, func() bool {
		for _, e := range b.Journal() {
			if e.Kind == fakeagent.Prompt && e.Text == prompt {
				pid = e.PID
			}
		}
		return pid != 0
	})
	return pid
}

// spawn starts a turn whose agent leaves an orphan in a session of its own. It returns the ids of all its processes.
func spawn(t *testing.T, b *harness.Belay, name string) (*client.Session, []int) {
	t.Helper()
	prompt := "[spawn " + name + "]"
	s := submit(t, b, name, prompt)
	orphan := 0
	harness.Eventually(t, "the orphan's id", func() bool {
		data, _ := os.ReadFile(filepath.Join(b.Workspace, name))
		orphan, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return orphan != 0
	})
	return s, []int{b.Up.Runner(s.ID()), agentOf(t, b, prompt), orphan}
}

func awaitDead(t *testing.T, pids ...int) {
	t.Helper()
	harness.Eventually(t, "the agent's processes to end", func() bool { return !slices.ContainsFunc(pids, harness.Alive) })
}

func wantDead(t *testing.T, pids ...int) {
	t.Helper()
	if i := slices.IndexFunc(pids, harness.Alive); i >= 0 {
		t.Errorf("of the processes %v, %d is alive", pids, pids[i])
	}
}

func exists(b *harness.Belay, name string) func() bool {
	return func() bool {
		_, err := os.Stat(filepath.Join(b.Workspace, name))
		return err == nil
	}
}

func touch(t *testing.T, b *harness.Belay, name string) {
	t.Helper()
	harness.Must(t, os.WriteFile(filepath.Join(b.Workspace, name), nil, 0o600))
}

// waitFor is a command that runs until a file is there.
func waitFor(file string) string { return "until [ -e " + file + " ]; do sleep 0.02; done" }
