package acp

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/jsonrpc"
)

// steerWait is how long the answer to a steering message may trail the end of its prompt.
const steerWait = 10 * time.Second

// startSteering passes steering messages on while a prompt is open, if the agent
// takes them. stop returns once the last of them has been answered or given up.
func (a *agent) startSteering(t *turn) (stop func()) {
	// An agent that is still to be primed must get the transcript with a prompt.
	if t.steers == nil || !a.about.Meta.Steering.Supported || a.fresh {
		return func() {}
	}
	open, cancel := context.WithCancel(t.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Until it shows that it is at work, the agent may say that it has no turn.
		for arrives(open, t.underWay) && arrives(open, t.steers.Waiting()) {
			offer, _ := t.steers.Offer(t.stopped) // After a failure the message stays queued.
			if offer != nil {
				a.steer(open, t, *offer)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func arrives(ctx context.Context, signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-ctx.Done():
		return false
	}
}

// steer puts one message to the agent. open ends with the prompt.
func (a *agent) steer(open context.Context, t *turn, offer events.Admission) {
	declined := events.SteerDeclined{Admission: offer.ID}
	// Claude Code would hold the message behind a plan, and sending that back interrupts it.
	if open.Err() != nil || t.showsPlan.Load() {
		a.emit(declined)
		return
	}
	blocks, err := a.compose(t.stopped, agents.Turn{Kind: offer.Kind, Prompt: offer.Prompt})
	if err != nil || isCommand(blocks) {
		a.emit(declined) // As a turn it runs, or fails with its reason.
		return
	}

	ctx, cancel := context.WithCancel(t.stopped)
	defer cancel()
	defer context.AfterFunc(open, func() { time.AfterFunc(steerWait, cancel) })()
	params := object{
		"sessionId": a.sessionID,
		"prompt":    blocks,
		"_meta":     object{"steering": object{"idleBehavior": "promptRequired"}},
	}
	// The reader reports the answer, so the message is logged before whatever it leads to.
	err = call(ctx, a, "_session/steering", params, func(r struct{ Outcome string }) {
		switch r.Outcome {
		case "injected", "startedNewTurn":
			a.emit(events.TurnSteered{Admission: offer.ID})
		case "promptRequired", "failed":
			a.emit(declined)
		}
	})
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused || errors.Is(err, jsonrpc.ErrNotSent) {
		a.emit(declined)
	}
}
