// Package recovery reads sessions: their state, their receipts, their history
// and their events as they happen. It needs no owner.
//
// All that copes with lost messages lives here, once. A [Follower] yields a
// session's events in order and each once, whatever the network drops, and
// [Reader.Send] settles a command by its receipt, never by sending it again.
//
// Programs use Belay through package client. This package is public so that
// the layout is plain to read, and its API serves Belay's own packages.
package recovery

import (
	"context"
	"errors"
	"math"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// longGap is how many missed events make a snapshot the quicker way to catch up.
const longGap = 512

// View is a session's state, and where that leaves it in the streams.
type View struct {
	State *events.State
	At    streams.Position
	// Tail counts the commits folded since the snapshot that the view began with.
	Tail int
}

// onEvicted is told of the receipts that were evicted after the first `after`.
type onEvicted func(after uint64, receipts []events.Receipt) error

// Load reads a session's snapshot and the commits after it. A session with no
// log has a state whose Seq is zero. The state is brief; see [Refill].
func Load(ctx context.Context, store *streams.Store, session string) (View, error) {
	return load(ctx, store, session, math.MaxUint64, nil)
}

// load passes over a snapshot that has evicted more than maxEvicted receipts,
// so that evicted hears of every one after those.
func load(
	ctx context.Context, store *streams.Store, session string, maxEvicted uint64, evicted onEvicted,
) (View, error) {
	snap, err := store.Snapshot(ctx, session)
	if err != nil {
		return View{}, err
	}
	// The head is read second, so that it is not behind the snapshot.
	head, err := store.Head(ctx, session)
	if err != nil {
		return View{}, err
	}
	if snap.State != nil && snap.State.Evicted <= maxEvicted {
		snap.State.Brief = true
		v := View{State: snap.State, At: snap.At}
		err := v.foldTo(ctx, store, head, evicted)
		// The chain ties a snapshot to the log. One that does not fit, as after
		// a restore, is ignored.
		if err == nil && v.At.Log >= head.Log && (head.Stray() || v.State.Head == head.Hash) {
			return v, nil
		}
		if err != nil && !errors.Is(err, events.ErrCorrupt) {
			return View{}, err
		}
	}
	v := View{State: &events.State{ID: session, Brief: true}}
	return v, v.foldTo(ctx, store, head, evicted)
}

// foldTo folds the commits between the view and head.
func (v *View) foldTo(ctx context.Context, store *streams.Store, head streams.Record, evicted onEvicted) error {
	if v.At.Log >= head.Log {
		return nil
	}
	if !head.Stray() && v.State.Check(head.Commit) == nil {
		return v.fold(head, evicted)
	}
	for r, err := range store.Log(ctx, v.State.ID, v.At.Log) {
		if err == nil {
			err = v.fold(r, evicted)
		}
		if err != nil || r.Log >= head.Log {
			return err
		}
	}
	// JetStream says "no such message" of one that it cannot read, so the log seems to end there.
	return events.ErrUnavailable.With("the log of session %s cannot be read past event %d; "+
		"if this lasts, run `belay verify`", v.State.ID, v.State.Seq)
}

func (v *View) fold(r streams.Record, evicted onEvicted) error {
	if r.Stray() {
		v.At.Log = r.Log
		return nil
	}
	before := v.State.Evicted
	gone, err := v.State.Fold(r.Commit)
	if err != nil {
		return err
	}
	v.At = r.Position
	v.Tail++
	if len(gone) > 0 && evicted != nil {
		return evicted(before, gone)
	}
	return nil
}

// farBehind reports whether the gap between the view and r is a long one.
func (v *View) farBehind(r streams.Record) bool {
	return !r.Stray() && r.First().Seq > v.State.Seq+longGap
}

// refresh brings the view up to the log's head.
func (v *View) refresh(ctx context.Context, store *streams.Store) error {
	head, err := store.Head(ctx, v.State.ID)
	if err != nil {
		return err
	}
	rewritten := false
	if !v.farBehind(head) {
		err := v.foldTo(ctx, store, head, nil)
		// The log no longer follows from the view if it has been repaired or restored since.
		rewritten = errors.Is(err, events.ErrCorrupt)
		if !rewritten {
			return err
		}
	}
	fresh, err := Load(ctx, store, v.State.ID)
	if err == nil && (rewritten || fresh.State.Seq > v.State.Seq) {
		*v = fresh
	}
	return err
}
