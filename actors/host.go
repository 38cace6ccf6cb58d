package actors

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

var _ agents.Host = (*seat)(nil)

// call runs f on the actor's goroutine, after the seat's earlier calls.
func (st *seat) call(f func(*session) error) error {
	return st.mailbox.send(st.ctx, fromAgent{st, f})
}

// callAndCommit returns once f has run and all that was decided is stored.
func (st *seat) callAndCommit(ctx context.Context, f func(*session)) error {
	stored := make(chan struct{})
	err := st.call(func(s *session) error {
		f(s)
		s.afterCommit = append(s.afterCommit, func() { close(stored) })
		return nil
	})
	if err != nil {
		return err
	}
	return st.await(ctx, stored)
}

func (st *seat) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-st.ctx.Done():
		return errDone
	}
}

func (st *seat) Emit(body events.Body) error {
	err := st.call(func(s *session) error { s.machine.Output(s.now(), body); return nil })
	if err == nil && weighty(body) {
		// The mailbox is bounded by count, so a large value must leave it before the next comes.
		err = st.Sync(st.ctx)
	}
	if _, text := body.(events.Chunk); text && err == nil {
		st.pace()
	}
	return err
}

// maxRest bounds how long pace keeps a driver from its next message, which may not be text.
const maxRest = 250 * time.Millisecond

// pace rests a driver whose text comes in a trickle, while the owner has more
// text than it can commit. The next pieces would only wait here, and those that
// gather in the agent's pipe are read for the price of one. Each session in the
// queue is worth about a millisecond.
func (st *seat) pace() {
	now := time.Now().UnixNano()
	if trickle := now-st.lastText.Swap(now) > int64(time.Millisecond); !trickle {
		return
	}
	if _, waiting := st.owner.textCommits.counts(); waiting > 0 {
		rest := min(time.Duration(waiting)*time.Millisecond, maxRest)
		_ = retry.Sleep(st.ctx, rest) // the next call will say that the seat is closed
		st.lastText.Store(time.Now().UnixNano())
	}
}

func weighty(body events.Body) bool {
	size := 0
	switch b := body.(type) {
	case events.Chunk:
		size = len(b.Text)
	case events.ToolUpdated:
		size = len(b.Tool.Input) + len(b.Tool.Output)
		for _, d := range b.Tool.Diffs {
			size += len(d.Old) + len(d.New)
		}
	}
	return size >= largeOutput
}

func (st *seat) Sync(ctx context.Context) error { return st.callAndCommit(ctx, func(*session) {}) }

func (st *seat) Ask(r agents.Request) agents.Gate {
	g := &gate{seat: st, closed: make(chan struct{})}
	// If the call fails, the seat is closed and Wait will say so.
	_ = st.call(func(s *session) (err error) {
		var facts decide.AskFacts
		if r.Tool != nil {
			if facts, err = s.askFacts(*r.Tool); err != nil {
				return err
			}
		}
		s.agent.openGate(g, s.machine.Ask(s.now(), r.Key, events.Gate{Tool: r.Tool, Message: r.Message, Questions: r.Questions}, facts))
		return nil
	})
	return g
}

func (st *seat) Afford(ctx context.Context) error {
	g := &gate{seat: st, closed: make(chan struct{})}
	_ = st.call(func(s *session) error {
		if s.state().OverBudget() {
			s.agent.openGate(g, s.machine.AskBudget(s.now()))
		} else {
			g.verdict = &events.Resolution{Answer: events.Answer{Verdict: events.Allow}}
			close(g.closed)
		}
		return nil
	})
	r, err := g.Wait(ctx)
	if err != nil {
		return err
	}
	if g.Delivered(); r.Verdict != events.Allow {
		return events.ErrOverBudget.With("the session has spent its budget, and more was %s", r)
	}
	return nil
}

func (st *seat) Steering(ctx context.Context) ([]events.Prompt, error) {
	taken := make(chan []events.Prompt, 1)
	err := st.callAndCommit(ctx, func(s *session) { taken <- s.machine.Steering(s.now()) })
	if err != nil {
		return nil, err
	}
	prompts := <-taken
	for i := range prompts {
		if prompts[i], err = recovery.Whole(ctx, st.owner.store, st.at.Session, prompts[i]); err != nil {
			return nil, err
		}
	}
	return prompts, nil
}

func (st *seat) History(ctx context.Context, limit int) ([]events.Turn, error) {
	st.mu.Lock()
	at, tip := st.job.history, st.job.Turn.Parent
	st.mu.Unlock()
	var turns []events.Turn
	size := 0
	for turn, err := range recovery.Context(ctx, st.owner.store, st.at.Session, at, tip) {
		if err == nil {
			turn, err = turn.Expand(func(b events.Blob) ([]byte, error) { return st.Load(ctx, b) })
		}
		if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
		if size += (events.Event{Body: events.TurnCopied{Turn: turn}}).Size(); turn.Summary != "" || limit > 0 && size >= limit {
			break
		}
	}
	slices.Reverse(turns)
	return turns, nil
}

func (st *seat) Load(ctx context.Context, blob events.Blob) ([]byte, error) {
	return st.owner.store.Blob(ctx, st.at.Session, blob)
}

func (st *seat) Save(ctx context.Context, data []byte) (events.Blob, error) {
	if err := st.owner.store.CheckRoom(ctx, len(data), streams.RoomForOutput); err != nil {
		return events.Blob{}, err
	}
	return st.owner.store.PutBlob(ctx, st.at.Session, data)
}

// gate is one request of a driver's. A verdict is handed to this very value,
// so it cannot reach another request.
type gate struct {
	seat    *seat
	id      string // the actor's
	closed  chan struct{}
	verdict *events.Resolution // set before closed is; nil if withdrawn
}

func (g *gate) Wait(ctx context.Context) (events.Resolution, error) {
	if err := g.seat.await(ctx, g.closed); err != nil {
		return events.Resolution{}, err
	}
	if g.verdict == nil {
		return events.Resolution{}, agents.ErrWithdrawn
	}
	return *g.verdict, nil
}

func (g *gate) Withdraw(reason string) {
	_ = g.seat.call(func(s *session) error { s.machine.Withdrawn(s.now(), g.id, reason); return nil })
}

func (g *gate) Delivered() {
	_ = g.seat.call(func(s *session) error { s.machine.Delivered(s.now(), g.id); return nil })
}
