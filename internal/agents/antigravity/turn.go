package antigravity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// turn follows one turn. All of it belongs to Run's goroutine.
type turn struct {
	*agent
	reporter
	bridge

	base    int   // the steps that the conversation had before
	doubt   error // why the send may not have arrived
	primed  bool
	title   string
	watched map[string]bool // the sub-agents that have been seen running

	// When each condition began to hold, or zero.
	idle, closed, unreadable time.Time
}

func (a *agent) newTurn(before []step) *turn {
	return &turn{
		agent:    a,
		reporter: newReporter(a.host, before),
		bridge:   newBridge(),
		base:     len(before),
		watched:  map[string]bool{},
	}
}

// lasted keeps the time when a condition began, and says how long it has held.
func lasted(since *time.Time, holds bool) time.Duration {
	if !holds {
		*since = time.Time{}
		return 0
	}
	if since.IsZero() {
		*since = time.Now()
	}
	return time.Since(*since)
}

// update is a frame of the stream, or its end.
type update struct {
	steps []step
	live  bool
}

// listen keeps a stream open. It reads no further than the turn has taken.
func (t *turn) listen(ctx context.Context, updates chan<- update) {
	post := func(u update) {
		select {
		case updates <- u:
		case <-ctx.Done():
		}
	}
	for ctx.Err() == nil {
		t.rpc.stream(ctx, t.cascade, func(steps []step) { post(update{steps, true}) })
		post(update{})
		_ = retry.Sleep(ctx, 2*t.poll)
	}
}

func (t *turn) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := make(chan update)
	live := false
	go t.listen(ctx, updates)

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timer.C:
		case v := <-t.verdicts:
			if err := t.take(v); err != nil {
				return err
			}
		case u := <-updates:
			live = u.live
			if t.onlyGrows(u.steps) {
				if err := t.report(u.steps); err != nil {
					return err
				}
				continue
			}
		}
		wasOpen := t.closed.IsZero()
		if over, err := t.look(ctx); over || err != nil {
			return err
		}
		if wasOpen && !t.closed.IsZero() {
			timer.Reset(0)
			continue
		}
		// The stream is silent about sub-agents, and about time passing.
		timer.Reset(t.poll)
		if live && len(t.watched)+len(t.cards) == 0 && t.idle.IsZero() && t.closed.IsZero() && t.unreadable.IsZero() {
			timer.Reset(t.quiet)
		}
	}
}

// look reads the conversation, acts on it, and says whether the turn is over.
func (t *turn) look(ctx context.Context) (over bool, err error) {
	family, own, others, err := t.read(ctx)
	if failing := lasted(&t.unreadable, err != nil); err != nil {
		if unauthenticated(err) || failing > t.patience {
			return false, err
		}
		return false, nil
	}
	if len(own) > 0 && !t.attached {
		// Not before now: agy mishandles the resumption of a conversation never used.
		if err := t.host.Emit(events.AgentAttached{Handle: t.cascade, Primed: t.primed}); err != nil {
			return false, err
		}
		t.attached = true
	}
	if title := family[t.cascade].Summary; title != t.title {
		t.title = title
		if t.host.Emit(events.TitleSuggested{Title: title}) != nil {
			return false, errClosed
		}
	}
	// Of a sub-agent's steps, people see only those that they were asked about.
	asked := slices.DeleteFunc(slices.Clone(others), func(s step) bool { return !s.waiting() && t.shown[s.at] == nil })
	if err := t.report(slices.Concat(own, asked)); err != nil {
		return false, err
	}
	if err := t.reconcile(ctx, slices.Concat(own, others)); err != nil {
		return false, err
	}
	return t.ended(family, own)
}

// read takes the statuses first, so the steps are no older than an IDLE.
func (t *turn) read(ctx context.Context) (family map[string]summary, own, others []step, err error) {
	if family, err = t.rpc.family(ctx, t.cascade); err != nil {
		return nil, nil, nil, err
	}
	for id, s := range family {
		if id != t.cascade && s.running() {
			t.watched[id] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.watched)) {
		if _, listed := family[id]; listed {
			steps, err := t.rpc.steps(ctx, id)
			if err != nil {
				return nil, nil, nil, err
			}
			others = append(others, steps...)
		}
	}
	own, err = t.rpc.steps(ctx, t.cascade)
	return family, own[min(t.base, len(own)):], others, err
}

func (t *turn) ended(family map[string]summary, own []step) (bool, error) {
	var last step
	for _, s := range own {
		if s.planner() || s.isTool() || s.Type == "USER_INPUT" {
			last = s
		}
	}
	if last.planner() && last.failed() {
		return true, fmt.Errorf("agy's model failed: %s", last.fault())
	}
	helping := slices.ContainsFunc(own, func(s step) bool { return s.waiting() })
	for id := range t.watched {
		helping = helping || family[id].running()
	}
	isIdle := !helping && !family[t.cascade].running()
	closes := !helping && last.closes()
	// An IDLE that was read before the closing reply may be the one that follows
	// a send, from before any sub-agent began.
	confirmed := closes && !t.closed.IsZero()
	idle := lasted(&t.idle, isIdle)
	closed := lasted(&t.closed, closes)
	if len(own) > 0 {
		return isIdle && confirmed || max(idle, closed) >= t.quiet, nil
	}
	if idle >= t.patience {
		return true, cmp.Or(t.doubt, errors.New("agy took the message and never began on it"))
	}
	return false, nil
}
