package acp

import (
	"cmp"
	"context"
	"time"
)

// Agents work with no prompt open: a build that they left running ends, or a
// timer fires. Version 1 of the protocol marks neither the start of that nor its
// end. So the reader stops at the first sign of work until the host has given it a
// turn, and the turn ends when the agent says that it is idle, as Claude Code and
// Codex do in ways of their own, or else when it has gone quiet.

const (
	// quietAfter is the silence that ends the turn of an agent that does not say when it is idle.
	quietAfter = 3 * time.Second
	// yieldAfter is how long such an agent keeps its turn once a prompt is waiting.
	yieldAfter = time.Second
	// endWaits bounds the listening after a turn's end, as a multiple of [Config.EndWait].
	endWaits = 10
)

// trail is what decides the end of a turn that has no prompt open.
type trail struct {
	unprompted bool
	// heard is the last sign of work, and answered the response to the prompt.
	heard, answered time.Time
	// yielded is since when a prompt has waited, not counting time at gates.
	yielded time.Time
	// idle says that the agent has reported the end of its work.
	idle bool
	// underWay says that the turn's channel of that name is closed.
	underWay bool
}

// needTurn is called by the reader for each sign of work, under the order lock.
// It gives that up while it waits for a turn. It returns nil if the agent is
// being closed, or is still starting.
func (a *agent) needTurn() *turn {
	if a.turn.Load() == nil && a.prompted {
		defer a.launch.Host.RequestTurn()()
	}
	for a.turn.Load() == nil && a.prompted && a.life.Err() == nil {
		begun := make(chan struct{})
		a.turnBegun = begun
		a.order.Unlock()
		select {
		case <-begun:
		case <-a.life.Done():
		}
		a.order.Lock()
	}
	t := a.turn.Load()
	if t != nil {
		t.trail.heard = time.Now()
		t.poke()
		if t.working && !t.trail.underWay {
			t.trail.underWay = true
			close(t.underWay)
		}
	}
	return t
}

func (t *turn) poke() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// setBusy takes the agent's own word that it has begun or ended a stretch of work.
func (a *agent) setBusy(busy bool) {
	if busy == a.busy {
		return
	}
	a.busy = busy
	t := a.turn.Load()
	if busy {
		t = a.needTurn()
	}
	if t != nil && t.trail.unprompted {
		t.trail.idle = !busy
		// The next stretch may follow at once, and is not part of this turn.
		a.endIfDue(t, time.Now())
		t.poke()
	}
}

// gateClosed starts the clocks again, since the agent was not free to speak.
func (a *agent) gateClosed(t *turn) {
	t.mu.Lock()
	t.asking--
	t.mu.Unlock()
	t.waiters.Done()

	a.order.Lock()
	defer a.order.Unlock()
	t.trail.heard = time.Now()
	if !t.trail.yielded.IsZero() {
		t.trail.yielded = t.trail.heard
	}
	t.poke()
}

// awaitEnd returns once a turn that has no prompt open is over.
func (a *agent) awaitEnd(t *turn, yield <-chan struct{}) error {
	for t.ctx.Err() == nil {
		var alarm <-chan time.Time
		a.order.Lock()
		if due := a.endIfDue(t, time.Now()); !due.IsZero() {
			alarm = time.After(time.Until(due))
		}
		a.order.Unlock()
		select {
		case <-alarm:
		case <-t.changed:
		case <-t.ctx.Done():
		case <-yield:
			yield = nil
			a.order.Lock()
			t.trail.yielded = time.Now()
			a.order.Unlock()
		case <-t.stopped.Done():
			a.cancel(t)
			return t.stopped.Err()
		case <-a.life.Done():
			if !t.trail.unprompted {
				return nil // the prompt has had its answer
			}
			return context.Cause(a.life)
		}
	}
	return nil
}

// endIfDue returns when the turn will end if nothing more happens, or zero for never.
func (a *agent) endIfDue(t *turn, now time.Time) time.Time {
	due := a.endsAt(t)
	if !due.IsZero() && !now.Before(due) {
		a.endTurn(t, true)
	}
	return due
}

func (a *agent) endsAt(t *turn) time.Time {
	trail := t.trail
	switch {
	case t.isAsking():
		return time.Time{}
	case !trail.unprompted:
		return earlier(trail.heard.Add(a.config.EndWait), trail.answered.Add(endWaits*a.config.EndWait))
	case trail.idle:
		return trail.heard
	case a.busy:
		return time.Time{}
	}
	var due time.Time
	if !a.hasOpenCall() {
		due = trail.heard.Add(cmp.Or(a.config.quietAfter, quietAfter))
	}
	if !trail.yielded.IsZero() {
		due = earlier(due, trail.yielded.Add(yieldAfter))
	}
	return due
}

// earlier takes a zero first for never.
func earlier(first, second time.Time) time.Time {
	if first.IsZero() || second.Before(first) {
		return second
	}
	return first
}

func (a *agent) hasOpenCall() bool {
	for _, c := range a.tools {
		if c.Open() {
			return true
		}
	}
	return false
}
