package actors_test

import (
	"context"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// Each piece is sent only once the last is acknowledged, and nothing else wakes the actor.
func TestASlowedRunnerGetsEachAcknowledgementInTheEnd(t *testing.T) {
	t.Parallel()
	const interval = 300 * time.Millisecond
	words := make(chan string, 1)
	speak := rig.Script(func(ctx context.Context, host agents.Host, _ string) error {
		for {
			select {
			case word := <-words:
				if err := host.Emit(events.Chunk{Kind: events.PartText, Text: word}); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	r := rig.New(t)
	owner := r.Owner(actors.Config{DefaultAgent: "speak", Drivers: map[string]agents.Driver{"speak": speak}})
	actors.Crowd(owner, interval)
	s := r.Session("s")
	submit(t, s, "", "go")

	began := time.Now()
	said := ""
	for _, word := range []string{"a", "b", "c", "d"} {
		words <- word
		said += word
		harness.Until(t, s, said, func(state *events.State) bool { return state.Turn != nil && state.Turn.Reply() == said })
	}
	if took := time.Since(began); took < 3*interval {
		t.Errorf("four pieces were stored within %s", took)
	}
}
