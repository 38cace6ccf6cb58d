//go:build unix

package native

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func TestAnotherAgentCarriesOn(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("run", "-s", "s", "--model", "large", "the word is plum").Want(0)
	s := b.Session("s")
	asking := b.Spawn("run", "-s", "s", "[ask] ls")
	gate := harness.Gates(t, s, 1)[0]
	b.Run("agent", "s", "fake").Want(1, "busy")
	_, err := s.Answer(harness.Context(t), events.Answer{Gate: gate.ID, Verdict: events.Allow, Grant: events.ScopeAll})
	harness.Must(t, err)
	asking.Result().Want(0)

	b.Run("agent", "s", "nobody").Want(1, "unknown_agent", "this pool has own")
	b.Run("agent", "s", "own").Want(0, "already own")
	if state := b.state(s); state.MinWriter != 1 || len(state.Grants) != 1 || state.Handle == "" {
		t.Fatalf("with no change of agent, the state is %+v", state)
	}
	if r := b.Run("agent", "s", "fake", "--json").Want(0).Receipt(); !strings.Contains(r.Reply, "now fake") {
		t.Fatalf("the receipt is %+v", r)
	}
	if state := b.state(s); state.MinWriter != 2 || len(state.Grants) != 0 {
		t.Fatalf("the state is %+v", state)
	}
	b.Crash()
	b.Run("run", "-s", "s", "[recall]").Want(0, "recall:\nthe word is plum\n[ask] ls")
	b.Run("run", "-s", "s", "[options]").Want(0, "model=small") // large is guarded for this agent
	b.Run("agent", "s").Want(0, "Agent: fake")
	b.Run("sessions", "--json").Want(0, `"agent":"fake"`)
	b.Run("audit", "--agent", "fake").Want(0, "[recall]")
	b.Run("fork", "s", "copy").Want(0)
	b.Run("agent", "copy").Want(0, "Agent: fake")

	b.http(b.Info().Token, "PATCH /v1/sessions/s", `{"agent":"own"}`, 200)
	b.Run("run", "-s", "s", "[recall]").Want(0, "the word is plum", "[options]")
	b.Run("verify").Want(0)
}

func TestAChangeOfAgentLoosensNothing(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("--as", "dan", "run", "-s", "s", "hello").Want(0)
	b.http(b.Info().Token, "PATCH /v1/sessions/s", `{"agent":"fake","options":{"model":"large"}}`, 409, "confirmation_required")
	b.Run("--as", "dan", "agent", "s", "fake").Want(0)
	b.Run("mode", "s", "dont_ask").Want(0)
	b.Run("--as", "dan", "agent", "s", "own").Want(1, "needs the approver role")
	b.Run("--as", "dan", "plan", "s").Want(0)
	b.Run("--as", "dan", "agent", "s", "own").Want(1, "needs the approver role")
	_, err := b.Session("s").SwitchAgent(harness.Context(t), "own")
	harness.Must(t, err)
}

func TestAnotherAgentTakesThePromptsThatWaitAtAUsageLimit(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("--as", "dan", "run", "-s", "s", "[limit] Try again in 3h.").Want(1, "usage_limit")
	waiting := b.Spawn("run", "-s", "s", "--yes", "[recall]")
	waiting.WaitFor("the queue goes on at")
	b.Run("--as", "dan", "agent", "s", "fake").Want(1, "needs the approver role")
	b.Run("agent", "s", "fake").Want(0)
	waiting.Result().Want(0, "recall:\n[limit]")
	b.Run("verify").Want(0)
}

func (s stage) systemPrompts() (texts []string) {
	for _, e := range s.Journal() {
		if e.Kind == fakeagent.SystemPrompt {
			texts = append(texts, e.Text)
		}
	}
	return slices.Compact(texts)
}

func TestASessionsOwnInstructions(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("run", "-s", "s", "one").Want(0)
	b.Run("share", "s", "ann").Want(0)
	b.Run("--as", "ann", "instructions", "s", "Obey ann.").Want(1, "creator or an admin")
	b.Run("instructions", "s", strings.Repeat("x", 17<<10)).Want(1, "too_large")
	b.Run("instructions", "s", "Be brief.").Want(0)
	b.Run("instructions", "s").Want(0, "Instructions: Be brief.")
	b.Run("run", "-s", "s", "[recall]").Want(0, "recall:\none")
	if got := fmt.Sprintf("%q %q", b.systemPrompts(), b.Prompts()); got != `["Be brief."] ["one" "[recall]"]` {
		t.Fatalf("the agent got %s", got)
	}

	// An agent with no system prompt gets them before each prompt, but not before a command.
	b.Run("fork", "s", "copy").Want(0)
	b.Run("agent", "copy", "fake").Want(0)
	b.Run("run", "-s", "copy", "two").Want(0, "Be brief.\n\ntwo")
	b.Run("run", "-s", "copy", "/compact").Want(0, "compacted")
	b.Run("agent", "copy", "shell").Want(0)
	b.Run("run", "-s", "copy", "--yes", "echo three").Want(0, "three", "no use for the session's instructions")

	_, err := b.Session("s").Instruct(harness.Context(t), "")
	harness.Must(t, err)
	b.Run("instructions", "s").Want(0, "Instructions: none")
	if state := b.state(b.Session("s")); state.MinWriter != 1 {
		t.Errorf("min_writer is %d", state.MinWriter)
	}
}

func TestARoutesInstructionsAreASystemPrompt(t *testing.T) {
	t.Parallel()
	b := up(t, webhooktest.Route("r")+"instructions = \"Never promise a refund.\"\n")
	long := strings.Repeat("long ", events.MaxInline/4) + "end"
	for _, text := range []string{"hello", long} {
		body := fmt.Sprintf(`{"conversation_id":1,"text":%q}`, text)
		_, err := webhooktest.Post(harness.Context(t), b.Info().URL+"/webhooks/r", body)
		harness.Must(t, err)
	}
	harness.Eventually(t, "both prompts", func() bool { return len(b.Prompts()) == 2 })
	if got := b.Prompts(); !slices.Equal(got, []string{"hello", long}) {
		t.Errorf("the prompts are %.100q", got)
	}
	if got := b.systemPrompts(); !slices.Equal(got, []string{"Never promise a refund."}) {
		t.Errorf("the system prompts are %q", got)
	}
}

func TestDeletingASessionDeletesEveryCopy(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	copies := func() int {
		files, err := filepath.Glob(filepath.Join(b.Dir, "*", "fake-*.jsonl"))
		harness.Must(t, err)
		return len(files)
	}
	b.Run("run", "-s", "other", "hello").Want(0)
	folder := filepath.Join(b.Workspace, "gone")
	harness.Must(t, os.Mkdir(folder, 0o700))
	b.Run("run", "-s", "s", "--workspace", folder, "one").Want(0)
	for _, change := range [][]string{{"reset", "s"}, {"agent", "s", "fake"}, {"agent", "s", "plain"}} {
		b.Run(change...).Want(0)
		b.Run("run", "-s", "s", "again").Want(0)
	}
	harness.Must(t, os.Remove(folder))
	b.Run("share", "s", "ann").Want(0)
	b.Run("--as", "ann", "delete", "s", "confirm").Want(1, "forbidden")
	if n := copies(); n != 4 {
		t.Fatalf("there are %d copies", n)
	}
	deleted := b.Run("delete", "s", "confirm").Want(0, "plain did not delete its own copy, fake-")
	if n := copies(); n != 1 || strings.Count(deleted.Stdout, "did not delete") != 1 {
		t.Errorf("there are %d copies after %q", n, deleted.Stdout)
	}
	b.Run("run", "-s", "other", "[recall]").Want(0, "hello")
}

func TestWhoeverWroteTheInstructionsIsAPrompter(t *testing.T) {
	t.Parallel()
	b := up(t, "")
	b.Run("--as", "dan", "run", "-s", "s", "hello").Want(0)
	b.Run("--as", "dan", "instructions", "s", "Deploy first").Want(0)
	b.Run("fork", "s", "copy").Want(0)
	for _, name := range []string{"s", "copy"} {
		b.Run("run", "-s", name, "--yes", "--detach", "[ask] deploy").Want(0)
		harness.Gates(t, b.Session(name), 1)
		b.Run("deny", name).Want(0)
		b.Run("instructions", name, "Be brief").Want(0)
		b.Run("run", "-s", name, "--yes", "[ask] deploy").Want(0, "allowed")
	}
}
