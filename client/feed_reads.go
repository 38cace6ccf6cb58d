package client

import (
	"context"
	"slices"
	"sync"

	"github.com/belay/belay/events"
)

// maxRecentReads bounds what a feed keeps for a reader who has stopped reading it.
const maxRecentReads = 1024

// recentReads are the sessions that a feed's user has marked as read, and that it has yet
// to pass on. Marks are in no log, so the index never hears of them.
type recentReads struct {
	mu        sync.Mutex
	sessions  []string
	interrupt context.CancelFunc
}

func (r *recentReads) add(session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sessions) < maxRecentReads && !slices.Contains(r.sessions, session) {
		r.sessions = append(r.sessions, session)
	}
	if r.interrupt != nil {
		r.interrupt()
	}
}

// until returns a context that ends as soon as there is any to take.
func (r *recentReads) until(ctx context.Context) (context.Context, context.CancelFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	r.interrupt = cancel
	if len(r.sessions) > 0 {
		cancel()
	}
	return ctx, cancel
}

func (r *recentReads) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	sessions := r.sessions
	r.sessions = nil
	return sessions
}

// passOnReads yields each session that has been marked, as it is now. The cursor stays where it is.
func (f *directFeed) passOnReads(ctx context.Context, by events.Principal) error {
	sessions := f.reads.take()
	if f.cursor == "" {
		return nil // the reset that is still to come covers them
	}
	for _, id := range sessions {
		session, found, err := f.store.Entry(ctx, id)
		if err == nil && found {
			err = f.refresh(ctx, &session)
		}
		if err != nil {
			return err
		}
		if !found || !session.OpenTo(by) {
			continue // the index tells of that
		}
		if err := f.setUnread(ctx, by, &session); err != nil {
			return err
		}
		if !f.yield(FeedItem{Cursor: f.cursor, SessionID: id, Session: &session}, nil) {
			return errReaderLeft
		}
	}
	return nil
}
