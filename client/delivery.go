package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

var (
	// ErrCaughtUp says that a delivery has had every event, and no turn is running.
	ErrCaughtUp = errors.New("there is nothing more to deliver")
	// ErrTakenOver says that another edge has claimed a delivery's binding.
	ErrTakenOver = errors.New("another edge has taken over the binding")
)

const maxMemo = 256 << 10

// Delivery is one edge's claim on one binding. Next is for one goroutine, and
// the other methods for one at a time.
type Delivery struct {
	// Session acts as the operator.
	Session *Session
	Binding events.Binding

	markerRevision uint64
	cursors        streams.Bucket[streams.Progress]
	cursor         streams.Progress
	cursorRevision uint64

	follower *recovery.Follower
	refused  *events.InputSettled // all that there is to deliver, if set
	read     uint64               // the last event yielded
	end      uint64               // the log's last event when the delivery began
	running  bool                 // whether a turn runs at end, or at read if that is later
	ended    bool                 // the binding or its session is gone
	caughtUp bool
	// last is read once the binding has ended. It is how Save learns that from Next's goroutine.
	last atomic.Pointer[uint64]
	// readLog is the place in the log of read's commit, for Save too.
	readLog atomic.Uint64
	// unbound tells Save that some binding has been removed, which may have been the session's last place.
	unbound atomic.Bool

	link    *directLink
	guard   *guard
	pending *events.Event // read, and waiting for a check that could not be made
	// revoked says that the binding's maker has lost the session, so that nothing
	// is yielded until the binding's removal.
	revoked bool
}

// Seq is the last event that was saved as delivered.
func (d *Delivery) Seq() uint64 { return d.cursor.Seq }

// Memo is what was saved with it, or nil.
func (d *Delivery) Memo() json.RawMessage { return d.cursor.Memo }

// Next yields each event after Seq in turn. While a turn runs it waits for
// more; otherwise it returns [ErrCaughtUp]. The last event that a binding gets
// is its own removal, or the session's. After ctx ends it may be called again.
//
// A binding lasts only while whoever made it may read the session. From the moment
// that they may not, the next event is its removal, with the reason. So it is with a
// personal binding, whose removal is in no log and has the Seq of the event before.
// An ending for a reply target whose sender may not comes as an [events.InputSettled]
// with the code of [events.ErrForbidden], and without the turn.
func (d *Delivery) Next(ctx context.Context) (events.Event, error) { return d.next(ctx, false) }

// Await is [Delivery.Next], but waits for an event even if no turn is running. It is
// for a caller that has caught up and still has work, which news must not wait behind.
func (d *Delivery) Await(ctx context.Context) (events.Event, error) { return d.next(ctx, true) }

func (d *Delivery) next(ctx context.Context, wait bool) (events.Event, error) {
	defer func() {
		if d.ended {
			d.last.Store(new(d.read))
		}
	}()
	if d.refused != nil && !d.ended {
		d.ended = true
		d.read = 1
		return events.Event{Seq: 1, Time: time.Now().UTC(), Body: *d.refused}, nil
	}
	for {
		d.caughtUp = d.ended || !d.expectsMore()
		if d.ended || d.caughtUp && !wait {
			return events.Event{}, ErrCaughtUp
		}
		e, err := d.nextAllowed(ctx)
		if errors.Is(err, events.ErrForbidden) && d.Binding.Personal {
			d.ended = true
			removed := events.BindingRemoved{Binding: d.Binding.ID, Reason: err.Error(), By: belay}
			return events.Event{Seq: d.read, Time: time.Now().UTC(), Body: removed}, nil
		}
		if errors.Is(err, events.ErrForbidden) {
			if err := d.revoke(ctx, err); err != nil {
				return events.Event{}, err
			}
			continue
		}
		if err != nil {
			return events.Event{}, err
		}
		if !d.revoked || d.ended {
			return e, nil
		}
	}
}

func (d *Delivery) expectsMore() bool {
	return d.read < d.end || d.running || d.revoked || d.pending != nil || d.follower.MidCommit()
}

// advance moves the delivery past an event.
func (d *Delivery) advance(e events.Event) {
	running := d.running
	switch b := e.Body.(type) {
	case events.TurnStarted:
		running = true
	case events.TurnEnded, events.TurnLost:
		running = false
	case events.BindingRemoved:
		d.ended = b.Binding == d.Binding.ID
		d.unbound.Store(true)
	case events.SessionDeleted:
		d.ended = true
	}
	d.read = e.Seq
	d.readLog.Store(d.follower.Log())
	d.caughtUp = false
	if e.Seq > d.end {
		d.running = running
	}
}

// Save records that the events up to seq are delivered, with a memo of the
// edge's own: up to 256 KiB of JSON. seq may stay behind what Next has yielded,
// to have those events again after a crash. It fails with [ErrTakenOver] if the
// binding is no longer this edge's, which must then send nothing more.
func (d *Delivery) Save(ctx context.Context, seq uint64, memo json.RawMessage) error {
	if len(memo) > maxMemo {
		return events.ErrTooLarge.With("a delivery's memo is %d bytes; the limit is %d", len(memo), maxMemo)
	}
	next := d.cursor
	next.Seq = seq
	next.Log = cmp.Or(d.readLog.Load(), next.Log)
	next.Memo = slices.Clone(memo)
	next.Beside = next.Beside && !d.unbound.Load()
	last := d.last.Load()
	next.Ended = d.cursor.Ended && seq >= d.cursor.Seq || last != nil && seq >= *last
	return d.put(ctx, next)
}

// Postpone keeps every edge from delivering for the binding before a time.
// The caller should then return nil.
func (d *Delivery) Postpone(ctx context.Context, until time.Time) error {
	next := d.cursor
	next.Resume = until
	return d.put(ctx, next)
}

func (d *Delivery) put(ctx context.Context, next streams.Progress) error {
	revision, err := d.cursors.Put(ctx, next.Key(), d.cursorRevision, next)
	if errors.Is(err, streams.ErrFenced) {
		return ErrTakenOver
	}
	if err != nil {
		return err
	}
	d.cursor = next
	d.cursorRevision = revision
	return nil
}

func (d *Delivery) close() {
	if d.follower != nil {
		d.follower.Close()
	}
}
