package recovery

import (
	"context"
	"iter"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Reader reads one session. It keeps the last state that it folded, so reading
// again costs only what has happened since. It is safe for concurrent use.
type Reader struct {
	store *streams.Store
	at    streams.Address

	mu   sync.Mutex
	last View // never changed in place
}

// NewReader returns a reader. It reads nothing yet.
func NewReader(store *streams.Store, at streams.Address) *Reader {
	return &Reader{store: store, at: at}
}

// View returns the session as it is now. The caller may keep and change it.
func (r *Reader) View(ctx context.Context) (v View, err error) {
	r.mu.Lock()
	v = r.last
	r.mu.Unlock()
	if v.State == nil {
		v, err = Load(ctx, r.store, r.at.Session)
	} else {
		v.State = v.State.Clone()
		err = v.refresh(ctx, r.store)
	}
	if err != nil {
		return View{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last.State == nil || v.At.Log > r.last.At.Log {
		r.last = View{State: v.State.Clone(), At: v.At}
	}
	return v, nil
}

// Follow starts from the session as it is now. With every set, the follower
// reads through gaps of any length and never resyncs.
func (r *Reader) Follow(ctx context.Context, every bool) (*Follower, error) {
	return r.follow(ctx, r.store.Feed, every)
}

// subscriber opens a feed of a session.
type subscriber func(session string) (*streams.Feed, error)

func (r *Reader) follow(ctx context.Context, subscribe subscriber, every bool) (*Follower, error) {
	// Subscribing comes first, so that nothing falls between the two.
	feed, err := subscribe(r.at.Session)
	if err != nil {
		return nil, err
	}
	v, err := r.View(ctx)
	if err != nil {
		feed.Close()
		return nil, err
	}
	return &Follower{store: r.store, feed: feed, view: v, noResync: every}, nil
}

// Events yields every event after a seq. With live set it then waits for more;
// otherwise it ends at the log's head. An error is the last thing yielded.
func (r *Reader) Events(ctx context.Context, after uint64, live bool) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		f, now, err := r.FollowFrom(ctx, after)
		if err != nil {
			yield(events.Event{}, err)
			return
		}
		defer f.Close()
		for live || f.State().Seq < now.Seq {
			u, err := f.Next(ctx)
			if err != nil {
				yield(events.Event{}, err)
				return
			}
			if u.Event.Seq > after && !yield(u.Event, nil) {
				return
			}
		}
	}
}

// FollowFrom returns the session as it is now, and a follower of every event
// from the start of the commit that holds the event after. That follower folds
// nothing: its state has only a Seq.
func (r *Reader) FollowFrom(ctx context.Context, after uint64) (*Follower, *events.State, error) {
	return r.followFrom(ctx, r.store.Feed, after, 0)
}

// FollowUnattended is [Reader.FollowFrom] for a follower with no person behind it. hint is a guess
// at that commit's place in the log, which spares a search if it is right. Zero is no guess.
func (r *Reader) FollowUnattended(ctx context.Context, after, hint uint64) (*Follower, *events.State, error) {
	return r.followFrom(ctx, r.store.UnattendedFeed, after, hint)
}

func (r *Reader) followFrom(
	ctx context.Context, subscribe subscriber, after, hint uint64,
) (*Follower, *events.State, error) {
	f, err := r.follow(ctx, subscribe, true)
	if err != nil {
		return nil, nil, err
	}
	now := f.view
	f.view = View{State: &events.State{ID: r.at.Session}}
	f.behind = true
	f.noFold = true
	if after > 0 && now.State.Deleted == nil {
		start, err := r.seek(ctx, after, hint, now.At.Log)
		if err != nil {
			f.Close()
			return nil, nil, err
		}
		// Stand just before that commit.
		f.view.State.Seq = start.First().Seq - 1
		f.view.State.Head = start.Prev
		f.view.At.Log = start.Log - 1
		f.commits = []streams.Record{start}
	}
	return f, now.State, nil
}

func (r *Reader) seek(ctx context.Context, event, hint, upTo uint64) (streams.Record, error) {
	if hint != 0 {
		guess, err := r.store.Read(ctx, r.at.Session, hint)
		if err == nil && !guess.Stray() && guess.First().Seq <= event && event <= guess.Last().Seq {
			return guess, nil
		}
	}
	return r.store.Seek(ctx, r.at.Session, event, upTo)
}
