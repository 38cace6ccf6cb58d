// Package index keeps a projection of every session's log in SQLite, and answers
// the questions that span sessions: lists, what waits, search, spending, the feed
// of changes, and which logs an audit must read.
//
// It is disposable, and decides nothing. It only reads the store, so no turn waits
// for it, and a client checks each answer against the sessions themselves. Each
// process has its own, which it opens at the first question.
//
// One goroutine writes, in rounds. A round reads the catalogue from where the last
// left off, and then the logs of the sessions that have a new entry or a command in
// their inbox; a session has one or the other for as long as its log is ahead of
// its entry. A question waits for a round that began after it came, so its answer
// holds whatever its asker has done.
package index

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/streams"
)

const (
	// Rounds that nobody has asked for come this far apart, with and without a feed open.
	watchedPause = 500 * time.Millisecond
	idlePause    = 2 * time.Second
	// answerBytes bounds the sessions in an answer, which must fit in a NATS message.
	answerBytes = 512 << 10
)

// Options configures an index.
type Options struct {
	// Path is the database's file. With none, the index lasts only as long as the
	// process, in a temporary file that has no name.
	Path string
	// Spare has it answer only while no other index does.
	Spare bool
	Log   *slog.Logger
}

// Index is a running index.
type Index struct {
	store    *streams.Store
	db       *database
	follower *follower
	wake     chan struct{}
	stop     context.CancelFunc
	stopped  chan struct{}

	tombstones tombstones

	mu sync.Mutex
	// next has not begun, and last has ended.
	next, last   *round
	watchedUntil time.Time
}

// round is one pass of the follower. The other fields are set before done is closed.
type round struct {
	done chan struct{}
	status
	err error
}

// Start answers questions on nc until Close. An index that an earlier run has left
// is followed from the start, so that deleted sessions leave it.
func Start(nc *nats.Conn, options Options) (*Index, error) {
	store, err := streams.New(nc, 20*time.Second)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	db := &database{path: options.Path}
	ix := &Index{
		store:    store,
		db:       db,
		follower: &follower{store: store, db: db, log: options.Log},
		wake:     make(chan struct{}, 1),
		stop:     stop,
		stopped:  make(chan struct{}),
		next:     &round{done: make(chan struct{})},
	}
	go ix.run(ctx, options.Path)
	if err := store.ServeIndex(ctx, options.Spare, ix.answer); err != nil {
		ix.Close()
		return nil, err
	}
	return ix, nil
}

// Close stops the index. It leaves the connection open.
func (ix *Index) Close() {
	ix.stop()
	<-ix.stopped
	ix.follower.finish()
	ix.db.close()
	ix.store.Close()
}

func (ix *Index) run(ctx context.Context, path string) {
	defer close(ix.stopped)
	var due <-chan time.Time
	if _, err := os.Stat(path); err == nil {
		due = time.After(watchedPause)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ix.wake:
		case <-due:
		}
		ix.mu.Lock()
		r := ix.next
		ix.next = &round{done: make(chan struct{})}
		ix.mu.Unlock()

		began := time.Now()
		r.status, r.err = ix.follower.follow(ctx)

		ix.mu.Lock()
		ix.last = r
		watched := began.Before(ix.watchedUntil)
		ix.mu.Unlock()
		close(r.done)
		due = time.After(pause(r, time.Since(began), watched))
	}
}

// pause keeps what nobody has asked for to a small share of the time, however busy
// the sessions are. Only work that has an end is hurried.
func pause(r *round, took time.Duration, watched bool) time.Duration {
	switch {
	case r.err != nil:
		return idlePause
	case r.building:
		return took / 10
	case watched:
		return min(max(watchedPause, 4*took), 5*time.Second)
	}
	return min(max(idlePause, 30*took), 30*time.Second)
}

// upcoming returns the round that has yet to begin.
func (ix *Index) upcoming() *round {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.next
}

var errSlow = events.ErrUnavailable.With("the index is busy")

// await returns a round once it has ended.
func (ix *Index) await(ctx context.Context, r *round) (*round, error) {
	select {
	case <-r.done:
		return r, r.err
	case <-ctx.Done():
		return nil, errSlow
	case <-ix.stopped:
		return nil, errClosed
	}
}

// refresh has a round begin, and returns it once it has ended.
func (ix *Index) refresh(ctx context.Context) (*round, error) {
	r := ix.upcoming()
	select {
	case ix.wake <- struct{}{}:
	default:
	}
	return ix.await(ctx, r)
}

// catchUp repeats rounds until every log is read that the principal may see. If
// that takes too long, it returns how far the work has come.
func (ix *Index) catchUp(ctx context.Context, by events.Principal) (progress *float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, protocol.SearchWait)
	defer cancel()
	var share float64
	for {
		r, err := ix.refresh(ctx)
		if ctx.Err() != nil {
			return &share, nil
		}
		if err != nil {
			return nil, err
		}
		share = r.progress
		lacking := !r.listed
		err = ix.db.read(func() { lacking = lacking || ix.db.hasUnread(by, r.unread) })
		if err != nil || !lacking {
			return nil, err
		}
	}
}

// Ask is a [protocol.Asker] for this index.
func (ix *Index) Ask(ctx context.Context, question []byte) ([]byte, error) {
	return ix.answer(ctx, question), nil
}

func (ix *Index) answer(ctx context.Context, data []byte) []byte {
	var q protocol.Question
	var a protocol.Answer
	err := json.Unmarshal(data, &q)
	switch {
	case err != nil:
		err = events.ErrInvalid.With("the question for the index cannot be read: %v", err)
	case q.List != nil:
		a, err = ix.list(ctx, q.By, *q.List)
	case q.Search != nil:
		a, err = ix.search(ctx, q.By, *q.Search)
	case q.Feed != nil:
		a, err = ix.feed(ctx, q.By, q.Feed.Cursor)
	case q.Spend != nil:
		a, err = ix.spend(ctx, q.By, *q.Spend)
	case q.Audit != nil:
		a, err = ix.audit(ctx, q.By, *q.Audit)
	default:
		err = events.ErrUnsupported.With("the process that keeps the index is too old for this; upgrade it")
	}
	if err != nil {
		a = protocol.Answer{Error: events.ErrUnavailable.Wrap(err)}
	}
	return plain.JSON(a)
}
