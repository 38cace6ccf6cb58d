package actors_test

import (
	"context"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// followsUp leaves a task running, and wants a turn as soon as its first has ended.
func followsUp(h *heard) agents.Driver {
	var withdraw func()
	return rig.Script(func(ctx context.Context, host agents.Host, prompt string) error {
		if withdraw == nil {
			h.add("prompt " + prompt)
			withdraw = host.RequestTurn()
			return host.Emit(events.BackgroundChanged{Tasks: []events.Task{{ID: "1", Title: "build"}}})
		}
		withdraw()
		h.add("its own turn")
		_ = host.Emit(events.BackgroundChanged{})
		gate := host.Ask(agents.Request{Tool: &events.Tool{Kind: "execute", Command: "fix"}})
		verdict, err := gate.Wait(ctx)
		if err != nil {
			return err
		}
		gate.Delivered()
		h.add("fix " + string(verdict.Verdict))
		return host.Emit(events.Chunk{Kind: events.PartText, Text: "fixed"})
	})
}

func TestAnUnpromptedTurnIsTheSameWhereverItsOwnerDies(t *testing.T) {
	crashEverywhere(t, scene{
		driver: followsUp,
		play: func(t *testing.T, s *client.Session) {
			submit(t, s, "a", "work")
			answer(t, s, "g2-1", events.Allow)
			harness.Turn(t, s, 2)
		},
		told: "prompt work; its own turn; fix allow", lines: 10, line: "g2-1 allowed by admin (api)",
	})
}
