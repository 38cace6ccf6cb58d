package actors

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/belay/belay/streams"
)

const (
	sweepEvery = 2 * time.Second
	// stallAfter is how long a session with work may go without a holder before
	// the owners that could take it report themselves unready.
	stallAfter = 15 * time.Second
)

// sweep lists the pool's inboxes, which is to say every session with work. That
// one mechanism covers lost rings, a cold start and dead owners.
func (o *Owner) sweep() {
	var unheld map[string]time.Time // when each was first seen with no holder
	for prompted := false; ; {
		ctx, cancel := context.WithTimeout(o.ctx, 5*sweepEvery)
		backlog, err := o.store.Backlog(ctx, o.cfg.Pool)
		cancel()
		if err != nil {
			err = fmt.Errorf("cannot list the inboxes: %w", err)
		} else {
			unheld = o.considerAll(o.findUnheld(backlog), unheld)
			err = o.stalled(unheld)
		}
		o.stall.Store(&err)
		o.backlog.Store(int64(len(backlog)))
		o.unheld.Store(int64(len(unheld)))

		wait := sweepEvery
		if prompted && len(unheld) > 0 {
			// An actor from the last sweep may have been giving a session up as
			// held, just as its holder was given up on.
			wait /= 4
		}
		select {
		case <-time.After(wait):
			prompted = false
		case <-o.sweepNow:
			prompted = true
		case <-o.ctx.Done():
			return
		}
	}
}

// findUnheld tells this owner's actors what is in their inboxes, and returns the
// other sessions that no holder answers for.
func (o *Owner) findUnheld(backlog map[streams.Address]uint64) []streams.Address {
	var others []streams.Address
	o.mu.Lock()
	for at, count := range backlog {
		if h := o.sessions[at.Session]; h != nil {
			h.mailbox.offer(swept{count})
		} else if !time.Now().Before(o.declined[at.Session]) {
			others = append(others, at)
		}
	}
	maps.DeleteFunc(o.declined, func(_ string, until time.Time) bool { return time.Now().After(until) })
	o.mu.Unlock()
	if o.phase() != serving {
		return nil
	}
	return o.store.Unheld(others)
}

// considerAll considers the sessions that fall to this owner, and any that the owner
// they fall to has left for too long. The fence decides a race; this only
// keeps every owner from loading every session.
func (o *Owner) considerAll(sessions []streams.Address, before map[string]time.Time) map[string]time.Time {
	unheld := make(map[string]time.Time, len(sessions))
	candidates := o.peers.available()
	// Only this owner knows that its predecessor has gone.
	inherited := o.cfg.Predecessor != "" && time.Since(o.began) < o.cfg.TakeoverGrace
	for _, at := range sessions {
		since, seen := before[at.Session]
		if !seen {
			since = time.Now()
		}
		unheld[at.Session] = since
		if inherited || fallsTo(at.Session, o.id, candidates) || time.Since(since) > o.cfg.TakeoverGrace+2*sweepEvery {
			o.consider(at.Session)
		}
	}
	return unheld
}

func (o *Owner) stalled(unheld map[string]time.Time) error {
	for session, since := range unheld {
		if waited := time.Since(since); waited > o.cfg.TakeoverGrace+stallAfter {
			return fmt.Errorf("the queue has stalled: session %s has had work and no owner for %s", session, waited.Round(time.Second))
		}
	}
	return nil
}

// Backlog counts, as of the last sweep, the pool's sessions whose inbox is not
// empty, and those of them that had no holder.
func (o *Owner) Backlog() (sessions, unheld int) {
	return int(o.backlog.Load()), int(o.unheld.Load())
}
