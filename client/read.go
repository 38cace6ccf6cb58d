package client

import (
	"context"
	"iter"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// State returns the session as it is now. Its Seq is zero if no owner has run it yet.
func (s *Session) State(ctx context.Context) (*events.State, error) {
	state, err := s.link.state(ctx)
	if err == nil {
		err = s.expandState(ctx, state)
	}
	if err != nil {
		return nil, err
	}
	return state, nil
}

// Update is one step of a followed session. Its Event has just been applied to
// the follower's state, unless Resync is set: then the state has jumped a long
// gap, and the reader should show Missed, settle its own inputs from their
// receipts, and offer the open gates again.
type Update = recovery.Update

// Missed is what a resync jumped over of one turn. Its Turn has only the parts
// that were not delivered, and Started says that it began in the gap.
type Missed = recovery.Missed

// Follower yields a session's updates in order, each once, whatever the network
// loses. It is for one goroutine, and must be closed.
type Follower struct{ f follower }

// Follow starts from the session as it is now.
func (s *Session) Follow(ctx context.Context) (*Follower, error) {
	f, err := s.link.follow(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.expandState(ctx, f.State()); err != nil {
		f.Close()
		return nil, err
	}
	return &Follower{f}, nil
}

// Next waits for the next update. After [events.ErrUnavailable] or the end of
// ctx it may be called again, and goes on where it was.
func (f *Follower) Next(ctx context.Context) (Update, error) { return f.f.Next(ctx) }

// State is the session after the last update. The next call to Next changes it.
func (f *Follower) State() *events.State { return f.f.State() }

// Close ends the subscription.
func (f *Follower) Close() { f.f.Close() }

// Events yields every event after a seq, up to the end of the log as it is now.
// An error is the last thing yielded.
func (s *Session) Events(ctx context.Context, after uint64) iter.Seq2[events.Event, error] {
	return s.link.events(ctx, after, false)
}

// Stream is [Session.Events] that goes on to yield new events as they are
// stored. Unlike a [Follower], it reads through a gap of any length.
func (s *Session) Stream(ctx context.Context, after uint64) iter.Seq2[events.Event, error] {
	return s.link.events(ctx, after, true)
}

// History is a page of finished turns, oldest first.
type History struct {
	// Turns are whole, but a prompt or tool call in one may be abridged.
	Turns []events.Turn `json:"turns"`
	// Older is the cursor of the page before this one, or empty.
	Older string `json:"older,omitempty"`
}

// History returns about limit turns, at most 500: the latest, or those at a
// cursor. It includes turns that were undone; [events.Turn.Parent] tells them apart.
func (s *Session) History(ctx context.Context, cursor string, limit int) (History, error) {
	h, err := s.Previews(ctx, cursor, limit)
	for i := 0; i < len(h.Turns) && err == nil; i++ {
		h.Turns[i], err = s.expandTurn(ctx, h.Turns[i])
	}
	if err != nil {
		return History{}, err
	}
	return h, nil
}

// Blob reads an attachment, or the whole of an abridged value.
func (s *Session) Blob(ctx context.Context, b events.Blob) ([]byte, error) {
	return s.link.blob(ctx, b)
}

// Whole returns a prompt, tool call, gate or turn unabridged, but see [Options.Brief].
func Whole[T events.Large[T]](ctx context.Context, s *Session, v T) (T, error) {
	if turn, ok := any(v).(events.Turn); ok {
		turn, err := s.expandTurn(ctx, turn)
		return any(turn).(T), err
	}
	return events.Expand(v, func(b events.Blob) ([]byte, error) { return s.Blob(ctx, b) })
}

// Point is a place in a session's past: just after the event Seq, or else at
// Time. With neither, it is the log's end.
type Point struct {
	Seq  uint64
	Time time.Time
}

// StateAt returns the session as it was, by folding its log up to there, and
// the last turn that had ended by then, if any.
func (s *Session) StateAt(ctx context.Context, at Point) (state *events.State, last *events.Turn, _ error) {
	state = &events.State{ID: s.ID(), Brief: s.client.options.Brief}
	for e, err := range s.Events(ctx, 0) {
		if err != nil {
			return nil, nil, err
		}
		if at.Seq != 0 && e.Seq > at.Seq || !at.Time.IsZero() && e.Time.After(at.Time) {
			break
		}
		state.Apply(e)
		if turn, ended := e.Turn(); ended {
			last = &turn
		}
	}
	if state.Seq == 0 || state.Seq < at.Seq {
		return nil, nil, events.ErrNotFound.With("the session's log has nothing at that point")
	}
	return state, last, nil
}

// Watched reports whether anyone is following the session live, or waiting for
// one of its receipts. Deliveries do not count. It needs an admin's client on NATS.
func (s *Session) Watched(ctx context.Context) (bool, error) {
	d, err := s.client.operator("asking who is watching")
	if err != nil {
		return false, err
	}
	return d.store.Watched(ctx, s.ID()), nil
}
