// Package streams is everything that Belay keeps in or sends through NATS:
// the inbox, the fenced log, blobs, snapshots, the receipt index, the
// catalogue, key-value buckets, and the signals between processes.
//
// Every read goes to the stream's leader. Even so a read may lag, because a
// deposed leader takes seconds to notice; only a fenced append proves
// anything. Blobs and buckets are built on plain streams for that reason: the
// NATS client's own object store and key-value API read from any replica.
//
// Programs use Belay through package client. This package is public so that
// the layout is plain to read, and its API serves Belay's own packages.
package streams

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/events"
)

// Store is Belay's view of one NATS account. It is safe for concurrent use.
type Store struct {
	// Fixed by New.
	nc      *nats.Conn
	js      jetstream.JetStream
	timeout time.Duration // how long an operation is retried; zero is for ever
	status  chan nats.Status

	onTurnStart func(stream string, seq uint64) // set before the first append, or nil

	// Each guards itself.
	shards  shardCount
	streams sync.Map // of *streamState, by name
	usage   usage
	node    node
	ledger  ledger
	rings   sync.WaitGroup

	mu    sync.Mutex
	feeds map[*Feed]struct{}
}

// maxAPIRequests keeps a mass takeover far below the 10,000 queued requests at
// which a server drops its whole API queue. Each stream has that many, so that
// one with no leader cannot hold up the reading of the others.
const maxAPIRequests = 128

// streamState is what a store keeps for each stream.
type streamState struct {
	requests chan struct{} // a token for each API request in flight
	group    *group        // nil unless the stream is written on a turn's path
	// incarnation is an inbox's, once known.
	incarnation atomic.Pointer[string]
}

func (s *Store) stream(name string) *streamState {
	state, found := s.streams.Load(name)
	if !found {
		fresh := &streamState{requests: make(chan struct{}, maxAPIRequests)}
		if streamNamed(name).OnTurnPath() {
			fresh.group = &group{store: s, stream: name}
		}
		state, _ = s.streams.LoadOrStore(name, fresh)
	}
	return state.(*streamState)
}

// New returns a store on nc. An operation that finds JetStream away is retried
// until timeout has passed, and then fails with [events.ErrUnavailable]. With a
// timeout of zero, it is retried until its context ends.
func New(nc *nats.Conn, timeout time.Duration) (*Store, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	s := &Store{
		nc:      nc,
		js:      js,
		timeout: timeout,
		status:  nc.StatusChanged(nats.CONNECTED),
		feeds:   map[*Feed]struct{}{},
	}
	go s.watchReconnects()
	return s, nil
}

// Close waits for rings under way. It leaves the connection open.
func (s *Store) Close() {
	s.rings.Wait()
	s.nc.RemoveStatusListener(s.status)
}

func (s *Store) watchReconnects() {
	for range s.status {
		s.mu.Lock()
		for f := range s.feeds {
			f.reconnected()
		}
		s.mu.Unlock()
	}
}

// isToken uses no regular expression, which would be most of an edge's sweep of the outbox.
func isToken(text string) bool {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	}
	return text != "" && len(text) <= 64 && !strings.ContainsFunc(text, foreign)
}

// checkTokens guards every subject built from an id. NATS accepts "*" and ">"
// on publish and then treats them as wildcards in reads and in the fence.
func checkTokens(tokens ...string) error {
	for _, t := range tokens {
		if !isToken(t) {
			return events.ErrInvalid.With("%q is not an id: ids are 1 to 64 letters, digits, - and _",
				events.Cut(t, 80))
		}
	}
	return nil
}
