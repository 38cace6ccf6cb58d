package agenttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/transcript"
)

// toy is a driver and agent with no process. It keeps the contract but for
// its flaw, if it has one.
type toy struct {
	flaw  string
	heard *strings.Builder

	agents.Launch
	life    context.Context
	end     context.CancelFunc
	context string
}

func (toy) Resident() bool { return false }

func (a toy) Start(ctx context.Context, launch agents.Launch) (agents.Agent, error) {
	a.Launch = launch
	a.life, a.end = context.WithCancel(context.Background())
	history, err := a.Host.History(ctx, 0)
	if a.flaw != "forgets" {
		a.context = transcript.Of(history)
	}
	attached := events.AgentAttached{Handle: "toy", Primed: len(history) > 0 && a.flaw != "primes silently"}
	return &a, errors.Join(err, a.Host.Emit(attached))
}

func (a *toy) Close() error {
	a.end()
	return nil
}

func (a *toy) say(text string) error {
	return a.Host.Emit(events.Chunk{Kind: events.PartText, Text: text})
}

func (a *toy) Run(ctx context.Context, turn agents.Turn) error {
	if a.life.Err() != nil {
		return agents.ErrGone
	}
	if turn.Kind == events.KindCompress {
		return a.Host.Emit(events.ContextCompressed{Summary: a.context})
	}
	a.context += turn.Prompt.Text
	switch turn.Prompt.Text {
	case "greet":
		switch a.flaw {
		case "reorders":
			return errors.Join(a.say("b"), a.say("a"))
		case "forges":
			_ = a.Host.Emit(events.GateSettled{})
		}
		return errors.Join(a.say("a"), a.say("b"))
	case "recall":
		return a.say(a.context)
	case "touch":
		return a.touch(ctx)
	case "hang":
		err := a.say("waiting")
		select {
		case <-ctx.Done():
		case <-a.life.Done():
		}
		if a.flaw == "completes when closed" {
			return err
		}
		return errors.New("cut off")
	}
	return errors.New("no such prompt")
}

func (a *toy) touch(ctx context.Context) error {
	tool := events.Tool{ID: "1", Title: "touch"}
	effect := func() error { return os.WriteFile(filepath.Join(a.Workspace, "made"), nil, 0o600) }
	if err := a.Host.Emit(events.ToolUpdated{Tool: tool}); err != nil {
		return err
	}
	if a.flaw == "acts first" {
		_ = effect()
	}
	gate := a.Host.Ask(agents.Request{Tool: &tool})
	verdict, err := gate.Wait(ctx)
	switch {
	case err != nil && a.flaw == "takes silence for yes":
		return effect()
	case err != nil:
		return err
	case a.flaw != "never delivers":
		gate.Delivered()
	}
	if verdict.Verdict == events.Allow || a.flaw == "ignores denial" {
		return effect()
	}
	if a.flaw != "drops the reason" {
		a.heard.WriteString(verdict.Reason)
	}
	return nil
}

func TestToy(t *testing.T) {
	var heard strings.Builder
	Run(t, Subject{
		Driver: toy{flaw: os.Getenv("TOY_FLAW"), heard: &heard},
		Stream: Probe{"greet", "ab"}, Effect: Probe{"touch", "made"}, Hang: "hang", Fail: Probe{"?", "no such prompt"},
		Recall: Probe{"recall", "greet"}, Compresses: true, Heard: heard.String,
	})
}

func TestSuiteCatchesFlaws(t *testing.T) {
	for flaw, want := range map[string]string{
		"reorders":              `the reply is "ba"`,
		"forges":                "only the actor may write",
		"acts first":            "before the gate was settled",
		"ignores denial":        "after a denial",
		"takes silence for yes": "after a withdrawal",
		"never delivers":        "reported as delivered",
		"drops the reason":      "never reached the model",
		"completes when closed": "cut off by Close",
		"forgets":               "after a restart",
		"primes silently":       "did not report priming",
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(os.Args[0], "-test.run=^TestToy$")
			cmd.Env = append(os.Environ(), "TOY_FLAW="+flaw)
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
				t.Errorf("want a failure with %q, got %v:\n%s", want, err, out)
			}
		})
	}
}

func TestHistoryBeginsAtTheSummaryAndKeepsToItsLimit(t *testing.T) {
	h := NewHost(t)
	h.SetHistory(events.Turn{Generation: 1}, events.Turn{Generation: 2, Summary: "s"}, events.Turn{Generation: 3})
	for limit, want := range map[int]string{0: "23", 1: "3"} {
		turns, err := h.History(t.Context(), limit)
		got := ""
		for _, turn := range turns {
			got += fmt.Sprint(turn.Generation)
		}
		if err != nil || got != want {
			t.Errorf("limit %d: turns %s, %v; want %s", limit, got, err, want)
		}
	}
}
