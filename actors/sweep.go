package actors

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/streams"
)

const (
	sweepEvery = 2 * time.Second
	// sweepOverdue is how long after its last report an owner is still left to sweep a shard.
	sweepOverdue = sweepEvery * 3 / 2
	// stallAfter is how long a session with work may go without a holder before
	// the owners that could take it report themselves unready.
	stallAfter = 15 * time.Second
)

// sweeper lists one shard of the pool's inboxes, which is to say every session
// there with work, and rings their holders. That one mechanism covers lost rings,
// a cold start and dead owners.
//
// One owner does it for all, and reports the sessions that nobody answered for.
// Nobody is elected. An owner skips its sweep while one that outranks it for the
// shard keeps reporting, so whatever stops the reports starts the others again.
type sweeper struct {
	// Any goroutine may use these.
	owner   *Owner
	shard   int
	prompts chan struct{}
	reports chan streams.Sweep // of other owners

	// The rest belong to its own goroutine.
	unheld map[string]time.Time // when each was first seen with no holder
	// heardAny is when another owner last reported, and heardSenior when one that outranks this did.
	heardAny, heardSenior time.Time
}

type sweepResult struct {
	backlog, unheld int
	err             error // why the owner is not ready
}

// sweepResults has the latest of each shard.
type sweepResults struct {
	mu      sync.Mutex
	byShard map[int]sweepResult
}

func (r *sweepResults) set(shard int, result sweepResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byShard == nil {
		r.byShard = map[int]sweepResult{}
	}
	r.byShard[shard] = result
}

func (r *sweepResults) total() (all sweepResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, result := range r.byShard {
		all.backlog += result.backlog
		all.unheld += result.unheld
		all.err = cmp.Or(all.err, result.err)
	}
	return all
}

// sweep runs a sweeper for each shard, so that one with no leader holds up no other.
func (o *Owner) sweep() {
	sweepers, stop, err := o.startSweepers()
	for err != nil {
		o.sweeps.set(0, sweepResult{err: errCannotList(err)})
		if retry.Sleep(o.ctx, sweepEvery) != nil {
			return
		}
		sweepers, stop, err = o.startSweepers()
	}
	defer stop()
	for {
		select {
		case <-o.sweepNow:
			for _, s := range sweepers {
				offer(s.prompts, struct{}{})
			}
		case <-o.ctx.Done():
			return
		}
	}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (o *Owner) startSweepers() (sweepers []*sweeper, stop func(), err error) {
	ctx, cancel := context.WithTimeout(o.ctx, 5*sweepEvery)
	defer cancel()
	shards, err := o.store.Shards(ctx)
	if err != nil {
		return nil, nil, err
	}
	for shard := range shards {
		s := &sweeper{owner: o, shard: shard, prompts: make(chan struct{}, 1), reports: make(chan streams.Sweep, 4)}
		sweepers = append(sweepers, s)
	}
	stop, err = o.store.OnSweep(o.cfg.Pool, func(report streams.Sweep) {
		if report.Owner != o.id && report.Shard >= 0 && report.Shard < shards {
			offer(sweepers[report.Shard].reports, report)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	for _, s := range sweepers {
		o.loops.Go(s.run)
	}
	return sweepers, stop, nil
}

func (s *sweeper) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	own := true // the next sweep is this owner's own, whoever reports
	for {
		select {
		case report := <-s.reports:
			s.hear(report)
		case <-timer.C:
			if own || !s.covered() {
				s.sweep()
			}
			own = false
			timer.Reset(sweepEvery)
		case <-s.prompts:
			s.sweep()
			// An actor from the last sweep may have been giving a session up as
			// held, just as its holder was given up on.
			own = len(s.unheld) > 0
			if own {
				timer.Reset(sweepEvery / 4)
			}
		case <-s.owner.ctx.Done():
			return
		}
	}
}

// covered reports whether the shard can be left to another owner.
func (s *sweeper) covered() bool {
	if !s.owner.sweepsForOthers() {
		return time.Since(s.heardAny) < sweepOverdue
	}
	return time.Since(s.heardSenior) < sweepOverdue
}

// sweepsForOthers is false for an owner whose sessions others may have to take.
func (o *Owner) sweepsForOthers() bool { return o.phase() == serving && o.answering() }

// outranks differs from shard to shard, which spreads the work over the owners.
func (s *sweeper) outranks(other string) bool {
	rank := func(owner string) string { return events.Digest(fmt.Append(nil, owner, s.shard)) }
	return rank(s.owner.id) > rank(other)
}

func (s *sweeper) sweep() {
	o := s.owner
	ctx, cancel := context.WithTimeout(o.ctx, 5*sweepEvery)
	defer cancel()
	backlog, err := o.store.ShardBacklog(ctx, o.cfg.Pool, s.shard)
	if err != nil {
		o.sweeps.set(s.shard, sweepResult{unheld: len(s.unheld), err: errCannotList(err)})
		return
	}
	report := streams.Sweep{Owner: o.id, Shard: s.shard, Backlog: len(backlog)}
	reporting := o.sweepsForOthers()
	o.tellOwnSessions(backlog)
	var unheld []streams.Address
	if o.phase() == serving {
		unheld = o.store.RingBacklog(backlog)
	}
	for _, at := range unheld {
		report.Unheld = append(report.Unheld, at.Session)
	}
	if reporting {
		o.store.ReportSweep(o.cfg.Pool, report)
	}
	s.considerAll(report.Backlog, o.mayConsider(report.Unheld))
}

func errCannotList(cause error) error { return fmt.Errorf("cannot list the inboxes: %w", cause) }

// hear rings the unheld sessions again, for the reporter may only have had a slow link.
func (s *sweeper) hear(report streams.Sweep) {
	s.heardAny = time.Now()
	if !s.outranks(report.Owner) {
		s.heardSenior = s.heardAny
	}
	s.considerAll(report.Backlog, s.owner.store.Unheld(s.owner.mayConsider(report.Unheld)))
}

// tellOwnSessions tells the actors of the sessions that this owner holds what is
// in their inboxes, and takes those sessions out of backlog.
func (o *Owner) tellOwnSessions(backlog map[streams.Address]uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for at, count := range backlog {
		if h := o.sessions[at.Session]; h != nil && h.claimed.Load() {
			h.mailbox.offer(swept{count})
			delete(backlog, at)
		}
	}
}

// mayConsider leaves out the sessions that this owner has an actor for, or has declined.
func (o *Owner) mayConsider(sessions []string) (left []streams.Address) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.declined, func(_ string, until time.Time) bool { return time.Now().After(until) })
	for _, session := range sessions {
		_, declined := o.declined[session]
		if o.phase() == serving && o.sessions[session] == nil && !declined {
			left = append(left, streams.Address{Pool: o.cfg.Pool, Session: session})
		}
	}
	return left
}

// considerAll considers the sessions that fall to this owner, and any that the owner
// they fall to has left for too long. The fence decides a race; this only
// keeps every owner from loading every session.
func (s *sweeper) considerAll(backlog int, sessions []streams.Address) {
	o := s.owner
	unheld := make(map[string]time.Time, len(sessions))
	candidates := o.peers.available()
	// Only this owner knows that its predecessor has gone.
	inherited := o.cfg.Predecessor != "" && time.Since(o.began) < o.cfg.TakeoverGrace
	for _, at := range sessions {
		since, seen := s.unheld[at.Session]
		if !seen {
			since = time.Now()
		}
		unheld[at.Session] = since
		if inherited || fallsTo(at.Session, o.id, candidates) || time.Since(since) > o.cfg.TakeoverGrace+2*sweepEvery {
			o.consider(at.Session)
		}
	}
	s.unheld = unheld
	o.sweeps.set(s.shard, sweepResult{backlog: backlog, unheld: len(unheld), err: o.stalled(unheld)})
}

func (o *Owner) stalled(unheld map[string]time.Time) error {
	for session, since := range unheld {
		if waited := time.Since(since); waited > o.cfg.TakeoverGrace+stallAfter {
			return fmt.Errorf("the queue has stalled: session %s has had work and no owner for %s",
				session, waited.Round(time.Second))
		}
	}
	return nil
}

// Backlog counts, as of the last sweep, the pool's sessions whose inbox is not
// empty, and those of them that had no holder.
func (o *Owner) Backlog() (sessions, unheld int) {
	all := o.sweeps.total()
	return all.backlog, all.unheld
}
