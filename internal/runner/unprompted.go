package runner

import (
	"context"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

func (h *host) RequestTurn() (withdraw func()) {
	r := h.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	h.wantsTurn = true
	r.sendWake()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		h.wantsTurn = false
	}
}

// sendWake asks for a turn, if the agent is held for want of one.
func (r *Runner) sendWake() {
	h := r.agent
	if h == nil || !h.wantsTurn || h.ctx.Err() != nil || r.turn != nil || r.conn == nil {
		return
	}
	r.conn.write(encodeMessage(Frame{Wake: &Wake{After: r.generation}}))
	r.flush()
}

func (r *Runner) yield(generation uint64) {
	if r.turn != nil && r.turn.Generation == generation {
		r.turn.yield()
	}
}

// follow runs an unprompted turn. It is the present agent's, so none is started for it.
func (r *Runner) follow(ctx context.Context, asked agents.Turn) error {
	r.mu.Lock()
	h := r.agent
	r.mu.Unlock()
	if h == nil {
		return events.ErrAgentFailed.With("the agent exited as it began")
	}
	return h.agent.Run(ctx, asked)
}
