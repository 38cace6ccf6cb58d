package runner

import (
	"time"

	"github.com/belay/belay/internal/retry"
)

const (
	// firstOwnerWithin is how long a runner waits for the owner that started it.
	firstOwnerWithin = 30 * time.Second
	// outageLimit stands in for an adopt_within of zero while the owner's process
	// lives, so that a fault of NATS is not taken for the owner's death.
	outageLimit = 10 * time.Minute
	// olderHolderLimit is how long an older release must hold the session before
	// the runner gives up. That release has marked the turn lost, and cannot say so.
	olderHolderLimit = 5 * time.Second
	// frozenAfter is how late a timer must be to show that this process was not
	// running. Nobody could have reached it then, so that time is not counted.
	frozenAfter = 2 * time.Second
)

// lease says whether the runner has an owner. The runner's lock guards it.
type lease struct {
	// heard is the last packet from the owner. After expires, the runner is an orphan.
	heard, expires time.Time
	adoptWithin    time.Duration
	// detached is set if the owner said that it was going, and died if it went
	// without a word.
	detached, died bool
	// shortened wakes watchOwner when expires has moved closer.
	shortened chan struct{}
}

func newLease() lease {
	now := time.Now()
	return lease{
		heard:       now,
		expires:     now.Add(firstOwnerWithin),
		adoptWithin: firstOwnerWithin,
		shortened:   make(chan struct{}, 1),
	}
}

// renew lets the owner miss one heartbeat, and be late with the next.
func (l *lease) renew(heartbeat time.Duration) {
	l.heard = time.Now()
	l.detached = false
	l.died = false
	l.expireAt(l.heard.Add(heartbeat * 5 / 2))
}

func (l *lease) end() {
	l.heard = time.Now()
	l.expireAt(l.heard)
}

func (l *lease) expireAt(at time.Time) {
	if at.Before(l.expires) {
		select {
		case l.shortened <- struct{}{}:
		default:
		}
	}
	l.expires = at
}

// limit is how long after heard the runner ends.
func (l *lease) limit() time.Duration {
	if l.adoptWithin == 0 && !l.died && !l.detached {
		return outageLimit
	}
	return l.adoptWithin
}

// OwnerDied says that the process of an owner has ended. If that is the one that
// the runner obeys, it need not wait for the lease to run out.
func (r *Runner) OwnerDied(owner string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.last.from {
	case "":
		r.quit() // no commit can name a runner that never had an owner
	case owner:
		r.conn = nil
		r.lease.died = true
		r.lease.end()
	}
}

// watchOwner looks for an owner whenever the runner has none, and ends the
// runner once it has had none for too long. With an owner it only sleeps.
func (r *Runner) watchOwner() {
	pause := retry.Backoff{First: time.Second, Max: 4 * time.Second}
	var nextSeek, olderSince time.Time
	for r.ctx.Err() == nil {
		r.mu.Lock()
		l := r.lease
		r.mu.Unlock()
		now := time.Now()
		deadline := l.heard.Add(l.limit())
		switch {
		case now.Before(l.expires):
			pause.Reset()
			nextSeek = time.Time{}
			olderSince = time.Time{}
			r.sleepUntil(l.expires)
		case !now.Before(deadline):
			r.quit()
		case nextSeek.IsZero():
			// A successor usually comes unasked, so the first request waits too.
			nextSeek = now.Add(pause.Next())
		case now.Before(nextSeek):
			r.sleepUntil(earlier(nextSeek, deadline))
		default:
			olderSince = r.seek(olderSince)
			nextSeek = time.Now().Add(pause.Next())
		}
	}
}

// seek takes and returns the time since which an older release has held the session, or zero.
func (r *Runner) seek(olderSince time.Time) time.Time {
	switch {
	case !r.cfg.Seek(r.ctx):
		return time.Time{}
	case olderSince.IsZero():
		return time.Now()
	case time.Since(olderSince) >= olderHolderLimit:
		r.quit()
	}
	return olderSince
}

// sleepUntil may return early. If it wakes far too late, the process was frozen
// along with its owner, perhaps, and the lease begins again.
func (r *Runner) sleepUntil(at time.Time) {
	timer := time.NewTimer(time.Until(at))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-r.lease.shortened:
	case <-r.ctx.Done():
	}
	if time.Since(at) < frozenAfter {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lease.heard = time.Now()
	r.lease.expires = later(r.lease.expires, r.lease.heard.Add(frozenAfter))
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
