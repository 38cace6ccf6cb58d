package streams

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
)

// feedBytes bounds what a slow reader's feed holds.
const feedBytes = 4 << 20

// Feed is a session's commits as the server republishes them. Each one is
// already stored, but any may be missing, the last included: package recovery
// makes a feed reliable.
type Feed struct {
	store *Store
	sub   *nats.Subscription
	ready chan struct{}
	// unattended is set if no person is behind the feed.
	unattended atomic.Bool

	mu     sync.Mutex
	queue  []*nats.Msg
	bytes  int  // in queue
	missed bool // commits after those in queue may have been lost
}

// Feed subscribes to a session's commits.
func (s *Store) Feed(session string) (*Feed, error) { return s.feed(session, false) }

// UnattendedFeed is a feed that never has a person behind it; see [Store.Watched].
func (s *Store) UnattendedFeed(session string) (*Feed, error) { return s.feed(session, true) }

func (s *Store) feed(session string, unattended bool) (*Feed, error) {
	if err := checkTokens(session); err != nil {
		return nil, err
	}
	f := &Feed{store: s, ready: make(chan struct{}, 1)}
	f.unattended.Store(unattended)
	sub, err := s.nc.Subscribe(liveSubject(session), f.push)
	if err != nil {
		return nil, events.ErrUnavailable.Wrap(err)
	}
	f.sub = sub
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feeds[f] = struct{}{}
	return f, nil
}

// Ready receives when Take may have something new.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take returns the commits that have arrived. missed says that later ones
// may have been lost, to a reconnect or because the reader was slow.
func (f *Feed) Take() (records []Record, missed bool) {
	f.mu.Lock()
	queue := f.queue
	missed = f.missed
	f.queue = nil
	f.bytes = 0
	f.missed = false
	f.mu.Unlock()

	for _, m := range queue {
		r, err := decodeRecord(&message{seq: number(m.Header.Get("Nats-Sequence")), header: m.Header, data: m.Data})
		if err != nil {
			missed = true // reading the log will say what is wrong
		} else if !r.Stray() {
			records = append(records, r)
		}
	}
	return records, missed
}

// Close unsubscribes.
func (f *Feed) Close() {
	_ = f.sub.Unsubscribe() // fails only if the subscription has already gone
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	delete(f.store.feeds, f)
}

// Unattended says that no person is behind the feed; see [Store.Watched].
func (f *Feed) Unattended() { f.unattended.Store(true) }

// Watched reports whether any process has a feed of the session with a person behind it.
func (s *Store) Watched(ctx context.Context, session string) bool {
	ctx, cancel := context.WithTimeout(ctx, ringTimeout)
	defer cancel()
	if checkTokens(session) != nil {
		return false
	}
	_, err := s.nc.RequestWithContext(ctx, liveSubject(session), nil)
	return err == nil
}

func liveSubject(session string) string { return "belay.live." + Shard(session) + "." + session }

// push takes a republished commit, or answers [Store.Watched].
func (f *Feed) push(m *nats.Msg) {
	if m.Reply != "" {
		if !f.unattended.Load() {
			_ = m.Respond([]byte("watching"))
		}
		return
	}
	f.mu.Lock()
	if f.bytes < feedBytes {
		f.queue = append(f.queue, m)
		f.bytes += len(m.Data)
	} else {
		f.missed = true
	}
	f.mu.Unlock()
	f.wake()
}

// reconnected notes that commits may have passed while the connection was down.
func (f *Feed) reconnected() {
	f.mu.Lock()
	f.missed = true
	f.mu.Unlock()
	f.wake()
}

func (f *Feed) wake() {
	select {
	case f.ready <- struct{}{}:
	default:
	}
}
