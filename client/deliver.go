package client

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

const (
	sweepEvery = 2 * time.Second
	// edgeGrace is how long an edge must be silent before its bindings are taken.
	edgeGrace = 3 * time.Second
	// maxDeliveries counts those in progress in one process, running turns included.
	maxDeliveries = 4096
	// maxClaims counts those that are reading their cursor and their session.
	maxClaims = 32
	// maxPersonalClaims are counted apart, so that after a takeover no thread waits behind them.
	maxPersonalClaims = 4
)

// Deliver feeds the bindings of one kind until ctx ends. It needs an admin's
// client on NATS. Any number of processes may call it: each binding with news is
// claimed by one of them, which calls deliver on a goroutine of its own. An
// idle binding costs nothing.
//
// deliver should pass on what [Delivery.Next] yields, saving its progress as it
// goes, and return nil after [ErrCaughtUp] and a last [Delivery.Save]. If it
// returns anything else, or its process dies, it is called again here or
// elsewhere with what was last saved. Each event is therefore seen at least once.
// When ctx ends, each binding goes to another process as soon as deliver returns.
func (c *Client) Deliver(ctx context.Context, kind string, deliver func(context.Context, *Delivery) error) error {
	return c.DeliverWith(ctx, kind, DeliverOptions{}, deliver)
}

// DeliverOptions are those of [Client.DeliverWith].
type DeliverOptions struct {
	// Busy is asked every few seconds whether this process has work that the others do
	// not share. While it has, it takes a quarter as many bindings as each of them.
	Busy func() bool
}

// DeliverWith is [Client.Deliver] with options.
func (c *Client) DeliverWith(
	ctx context.Context, kind string, options DeliverOptions, deliver func(context.Context, *Delivery) error,
) error {
	d, err := c.operator("delivering")
	if err != nil {
		return err
	}
	p := &dispatcher{
		client:         c,
		direct:         d,
		id:             NewID(),
		deliver:        deliver,
		cursors:        d.store.Cursors(),
		claims:         semaphore.NewWeighted(maxClaims),
		personalClaims: semaphore.NewWeighted(maxPersonalClaims),
		log:            c.options.Log.With("kind", kind),
		workers:        map[streams.Outlet]*worker{},
		suspected:      map[string]suspicion{},
		peers:          map[string]bool{},
	}
	stopQueries, err := d.store.OnOutletQueries(p.id, p.holds, p.held)
	if err != nil {
		return err
	}
	defer stopQueries()
	hear := func(o streams.Outlet) { p.dispatch(ctx, o, summons{rung: true}) }
	p.rings = &rings{store: d.store, kind: kind, hear: hear}
	defer func() {
		p.rings.close()
		p.stop()
		p.depart(ctx, kind)
	}()
	deletions, err := d.store.Feed(streams.SystemLog)
	if err != nil {
		return err
	}
	defer deletions.Close()
	cleaner := &cursorCleaner{store: d.store, kind: kind, feed: deletions}

	for {
		if err := p.rings.listen(options.Busy != nil && options.Busy()); err != nil {
			return err
		}
		marked, err := d.store.Marked(ctx, kind)
		if err != nil && ctx.Err() == nil {
			p.log.Warn("cannot list the outbox", "error", err)
		}
		p.prune()
		elsewhere := p.heldElsewhere(ctx)
		for _, o := range marked {
			if elsewhere[o] == "" {
				p.dispatch(ctx, o, summons{due: true})
			}
		}
		if err := cleaner.clean(ctx); err != nil && ctx.Err() == nil {
			p.log.Warn("cannot clear away the cursors of deleted sessions", "error", err)
		}
		if retry.Sleep(ctx, sweepEvery) != nil {
			return nil
		}
	}
}

// dispatcher is one process's share of the deliveries of one kind.
//
// An outlet has at most one goroutine in a process, and is claimed by one process
// at a time. The claim is a compare-and-set on the outlet's cursor, and so is each
// later save, so an edge that was wrongly taken for dead fails at its next one.
// Rings only save time: an outlet's marker stays until its cursor has reached it,
// so the sweep finds whatever a lost ring or a crash left undone.
type dispatcher struct {
	// These never change.
	client         *Client
	direct         *direct
	id             string
	deliver        func(context.Context, *Delivery) error
	cursors        streams.Bucket[streams.Progress]
	claims         *semaphore.Weighted
	personalClaims *semaphore.Weighted
	log            *slog.Logger
	rings          *rings

	// mu guards the rest, and the fields of every worker.
	mu        sync.Mutex
	workers   map[streams.Outlet]*worker
	suspected map[string]suspicion // by the id of another edge
	peers     map[string]bool      // the other edges that were last heard to hold something
	elsewhere holders              // what they held then
	active    int
	stopped   bool
	running   sync.WaitGroup
}

// worker is this process's work on one outlet.
type worker struct {
	summons        // since it last read the marker
	running   bool // it has a goroutine
	claimed   bool // that goroutine has claimed the outlet, or is claiming it
	backoff   retry.Backoff
	notBefore time.Time
}

// summons is why an outlet is looked at.
type summons struct {
	// rung says that there is news, which a delivery that is under way may miss.
	rung bool
	// due says that the outlet is not to be left for another edge to take along.
	due bool
	// reader, if set, has just read the outlet's session.
	reader *recovery.Reader
}

// takeSummons returns what a worker has been called for, and clears it.
func (p *dispatcher) takeSummons(at streams.Outlet) summons {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.workers[at]
	taken := w.summons
	w.summons = summons{}
	return taken
}

// suspicion is a run of questions that an edge has left unanswered.
type suspicion struct{ first, last time.Time }

// stop starts no more deliveries, and waits for those in progress.
func (p *dispatcher) stop() {
	p.mu.Lock()
	p.stopped = true
	p.mu.Unlock()
	p.running.Wait()
}

// prune forgets idle workers and old suspicions.
func (p *dispatcher) prune() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.workers, func(_ streams.Outlet, w *worker) bool {
		return !w.running && time.Since(w.notBefore) > time.Minute
	})
	maps.DeleteFunc(p.suspected, func(_ string, s suspicion) bool { return time.Since(s.last) > time.Hour })
}

// holds answers another edge, whose question may stand for a ring that it got.
func (p *dispatcher) holds(at streams.Outlet) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.workers[at]
	if w == nil || !w.claimed {
		return false
	}
	w.rung = true
	return true
}

// dispatch starts a goroutine for an outlet, unless it has one or must wait.
func (p *dispatcher) dispatch(ctx context.Context, at streams.Outlet, why summons) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.workers[at]
	if w == nil {
		w = &worker{backoff: retry.Backoff{First: time.Second, Max: time.Minute}}
		p.workers[at] = w
	}
	w.rung = w.rung || why.rung
	w.due = w.due || why.due
	w.reader = cmp.Or(why.reader, w.reader)
	if w.running || p.stopped || p.active >= maxDeliveries || time.Now().Before(w.notBefore) {
		return
	}
	w.running = true
	p.active++
	p.running.Go(func() {
		for again := true; again; {
			notBefore, err := p.serve(ctx, at, p.takeSummons(at))
			again = p.finish(ctx, at, notBefore, err)
		}
		if ctx.Err() != nil {
			p.handOver(at)
		}
	})
}

// finish records how a delivery went, and reports whether to make another at once.
func (p *dispatcher) finish(ctx context.Context, at streams.Outlet, notBefore time.Time, err error) (again bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.workers[at]
	w.claimed = false
	if err == nil || errors.Is(err, ErrTakenOver) || ctx.Err() != nil {
		w.backoff.Reset()
		w.notBefore = notBefore
	} else {
		w.notBefore = time.Now().Add(w.backoff.Next())
		p.log.Warn("a delivery failed, and will be tried again",
			"session", at.Session, "binding", at.Binding, "error", err)
	}
	again = w.rung && ctx.Err() == nil && w.notBefore.IsZero()
	if !again {
		w.summons = summons{}
		w.running = false
		p.active--
	}
	return again
}

// claimable reports whether the edge that last claimed an outlet has let it go or died.
func (p *dispatcher) claimable(ctx context.Context, edge string, at streams.Outlet) bool {
	if edge == "" || edge == p.id {
		return true
	}
	holds, err := p.direct.store.AskEdge(ctx, edge, at)
	if err != nil {
		if departed, _ := p.direct.store.Departed(ctx, edge); departed {
			return true
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		delete(p.suspected, edge)
		p.peers[edge] = true
		return !holds
	}
	now := time.Now()
	s := p.suspected[edge]
	// Silence counts only while it is being watched, but once an edge has been
	// given up on, its other bindings need not wait again.
	givenUp := s.last.Sub(s.first) >= edgeGrace
	if !givenUp && now.Sub(s.last) > 3*sweepEvery {
		s.first = now
	}
	s.last = now
	p.suspected[edge] = s
	return now.Sub(s.first) >= edgeGrace
}

func (p *dispatcher) markClaimed(at streams.Outlet) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.workers[at].claimed = true
}
