package client

import (
	"context"
	"errors"
	"iter"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

func (l *directLink) follow(ctx context.Context) (follower, error) {
	f, err := l.reader.Follow(ctx, false)
	if err != nil {
		return nil, err
	}
	if err := l.checkState(ctx, f.State()); err != nil {
		f.Close()
		return nil, err
	}
	return &guardedFollower{Follower: f, link: l, guard: l.guard()}, nil
}

// guardedFollower ends for good when its reader loses the session.
type guardedFollower struct {
	*recovery.Follower
	link  *directLink
	guard *guard
	// pending has been read, and waits for a check that could not be made.
	pending *Update
	denied  error
}

func (f *guardedFollower) Next(ctx context.Context) (Update, error) {
	if f.denied != nil {
		return Update{}, f.denied
	}
	u, err := f.next(ctx)
	if errors.Is(err, events.ErrForbidden) {
		f.denied = err
	}
	return u, err
}

func (f *guardedFollower) next(ctx context.Context) (Update, error) {
	if f.pending == nil {
		watched, stop := f.guard.watch(ctx)
		defer stop()
		u, err := f.Follower.Next(watched)
		if err != nil {
			return Update{}, lostOr(watched, err)
		}
		f.pending = &u
	}
	u := *f.pending
	if err := f.guard.verifyUpdate(ctx, u); err != nil {
		return Update{}, err
	}
	// The log as it is now cannot say who was a member, if it has since been deleted.
	by := f.link.by
	state := f.Follower.State()
	if state.Deleted == nil && !f.link.needsNoSharing(by) && !state.Summary().OpenTo(by) {
		return Update{}, errNotShared(by)
	}
	f.pending = nil
	return u, nil
}

// State is empty once the reader is cut off, since it may hold what came after that.
func (f *guardedFollower) State() *events.State {
	if f.denied != nil {
		return &events.State{ID: f.Follower.State().ID}
	}
	return f.Follower.State()
}

func (l *directLink) events(ctx context.Context, after uint64, live bool) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		tombstone, err := l.tombstoneSeq(ctx)
		if err != nil {
			yield(events.Event{}, err)
			return
		}
		guard := l.guard()
		watched, stop := guard.watch(ctx)
		defer stop()
		from := max(after+1, tombstone)
		for e, err := range l.reader.Events(watched, from-1, live) {
			if err == nil && unshares(e) {
				tombstone, err = l.tombstoneSeq(ctx)
			} else if err == nil {
				err = guard.verify(ctx)
			}
			if err != nil {
				yield(events.Event{}, lostOr(watched, err))
				return
			}
			if e.Seq >= tombstone && !yield(e, nil) {
				return
			}
		}
	}
}
