package agenttest

import (
	"context"
	"errors"
	"strconv"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// Start starts an agent that reports to h and closes when the test ends.
func (h *Host) Start(driver agents.Driver, launch agents.Launch) agents.Agent {
	h.t.Helper()
	launch.Host = h
	if launch.Session == "" {
		launch.Session = "test"
	}
	if launch.Workspace == "" {
		launch.Workspace = h.t.TempDir()
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel() // The agent must outlive this.
	agent, err := driver.Start(ctx, launch)
	if err != nil {
		h.t.Fatalf("starting the agent: %v", err)
	}
	h.t.Cleanup(func() {
		h.Close()
		if err := agent.Close(); err != nil {
			h.t.Errorf("closing the agent: %v", err)
		}
	})
	return agent
}

// Running is a call of [agents.Agent.Run].
type Running struct {
	host   *Host
	cancel context.CancelFunc
	yield  chan struct{}

	// The host's mu guards these.
	ended bool
	turn  events.Turn
	err   error
}

// Prompt begins a turn with a plain prompt.
func (h *Host) Prompt(agent agents.Agent, text string) *Running {
	h.t.Helper()
	return h.Begin(agent, agents.Turn{Kind: events.KindSubmit, Prompt: events.Prompt{Text: text}})
}

// RequestTurn implements [agents.Host].
func (h *Host) RequestTurn() (withdraw func()) {
	defer h.lock()()
	h.wantsTurn = true
	return func() {
		defer h.lock()()
		h.wantsTurn = false
	}
}

// Follow waits until the agent asks for a turn, and begins an unprompted one.
func (h *Host) Follow(agent agents.Agent) *Running {
	h.t.Helper()
	h.await("a request for a turn", func() bool { return h.wantsTurn && h.state.Turn == nil })
	return h.Begin(agent, agents.Turn{Kind: events.KindUnprompted})
}

// Yield says that a prompt waits behind the turn.
func (r *Running) Yield() { close(r.yield) }

// Begin gives turn the next generation and runs it in the background.
func (h *Host) Begin(agent agents.Agent, turn agents.Turn) *Running {
	h.t.Helper()
	defer h.lock()()
	if h.state.Turn != nil {
		h.t.Fatal("a turn is already running")
	}
	turn.Generation = h.state.Generation + 1
	id := strconv.FormatUint(turn.Generation, 10)
	h.apply(events.InputQueued{Admission: events.Admission{ID: id, Kind: turn.Kind, By: Person, Prompt: turn.Prompt}})
	h.apply(events.TurnStarted{Generation: turn.Generation, Admission: id})

	ctx, cancel := context.WithCancel(context.Background())
	h.t.Cleanup(cancel)
	r := &Running{host: h, cancel: cancel, yield: make(chan struct{})}
	turn.Yield = r.yield
	go func() {
		defer cancel()
		r.end(agent.Run(ctx, turn))
	}()
	return r
}

// end settles the turn as the actor would, but leaves open tool calls open.
func (r *Running) end(err error) {
	h := r.host
	defer h.lock()()
	h.withdrawAll("the turn ended")
	turn := h.state.Turn.Clone()
	switch {
	case h.state.Stopping != nil, errors.Is(err, events.ErrDenied):
		turn.Outcome = events.Cancelled
	case errors.Is(err, events.ErrUnsupported), errors.Is(err, agents.ErrGone):
		turn.Outcome = events.Refused
	case err != nil:
		turn.Outcome = events.Failed
	default:
		turn.Outcome = events.Completed
	}
	if err != nil {
		turn.Reason = err.Error()
	}
	h.apply(events.TurnEnded{Turn: turn, Receipt: events.Receipt{Outcome: turn.Outcome}})
	h.last = turn
	if turn.Outcome != events.Refused {
		h.history = append(h.history, turn)
	}
	r.ended = true
	r.turn = turn
	r.err = err
}

// Await returns once the turn so far satisfies cond, and fails the test if the
// turn ends first. cond must not call the host.
func (r *Running) Await(what string, cond func(events.Turn) bool) {
	h := r.host
	met := false
	h.t.Helper()
	h.await(what, func() bool {
		if r.ended {
			met = cond(r.turn)
		} else {
			met = cond(*h.state.Turn)
		}
		return met || r.ended
	})
	if !met {
		h.t.Fatalf("the turn ended before %s: %v", what, r.err)
	}
}

// Stop withdraws open gates and cancels the turn's context.
func (r *Running) Stop() {
	defer r.host.lock()()
	if !r.ended {
		r.host.apply(events.TurnStopping{Outcome: events.Cancelled, Cause: *events.ErrStopped})
		r.host.withdrawAll("the turn was stopped")
		r.cancel()
	}
}

// Wait returns the turn as it was when Run returned, and Run's error.
func (r *Running) Wait() (events.Turn, error) {
	r.host.t.Helper()
	r.host.await("Run to return", func() bool { return r.ended })
	return r.turn, r.err
}

// Complete is Wait for a turn that must succeed.
func (r *Running) Complete() events.Turn {
	r.host.t.Helper()
	turn, err := r.Wait()
	if err != nil {
		r.host.t.Fatalf("the turn failed: %v", err)
	}
	return turn
}
