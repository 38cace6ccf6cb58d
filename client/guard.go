package client

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
)

// guard holds something that goes on reading to the rights that its reader has
// now. A nil guard is for a reader whose rights cannot change, and allows all.
type guard struct {
	changes *changes
	// check fails with [events.ErrForbidden] if the right is gone.
	check func(context.Context, *directory.Directory) error
	// passed is the last period in which check passed.
	passed atomic.Pointer[period]
}

// verify is for after something has been read, and before it is handed over.
func (g *guard) verify(ctx context.Context) error {
	if g == nil {
		return nil
	}
	p := g.changes.current()
	if g.passed.Load() == p {
		return nil
	}
	if err := g.checkIn(ctx, p); err != nil {
		return err
	}
	g.passed.Store(p)
	return nil
}

// checkIn does not cut a reader off for what a period remembers, which may be from
// before they were given the right.
func (g *guard) checkIn(ctx context.Context, p *period) error {
	err := g.check(ctx, p.directory)
	if isLoss(err) {
		return g.check(ctx, g.changes.directory)
	}
	return err
}

// verifyNow is verify for when the session's members may have changed.
func (g *guard) verifyNow(ctx context.Context) error {
	if g == nil {
		return nil
	}
	return g.checkIn(ctx, g.changes.current())
}

// verifyUpdate is verify for a step of the log, which may itself take the right away.
func (g *guard) verifyUpdate(ctx context.Context, u Update) error {
	if u.Resync || unshares(u.Event) {
		return g.verifyNow(ctx)
	}
	return g.verify(ctx)
}

func unshares(e events.Event) bool {
	configured, _ := e.Body.(events.SessionConfigured)
	return len(configured.Change.Unshare) > 0
}

// watch returns a context for waiting in. It ends, with the reason as its cause,
// when the right is lost, so that a reader who is cut off is told without delay.
func (g *guard) watch(ctx context.Context) (_ context.Context, stop func()) {
	if g == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	// Most waits are short, and need no goroutine.
	disarm := context.AfterFunc(g.changes.current(), func() { g.poll(ctx, cancel) })
	return ctx, func() {
		disarm()
		cancel(nil)
	}
}

func (g *guard) poll(ctx context.Context, cancel context.CancelCauseFunc) {
	for ctx.Err() == nil {
		p := g.changes.current()
		if err := g.verify(ctx); isLoss(err) {
			cancel(err)
		}
		select {
		case <-p.Done():
		case <-ctx.Done():
		}
	}
}

// isLoss tells a check that has failed from one that could not be made.
func isLoss(err error) bool {
	return errors.Is(err, events.ErrForbidden) || errors.Is(err, ErrTakenOver)
}

// lostOr returns why a watched context's right was lost, if that is what err came of.
func lostOr(watched context.Context, err error) error {
	if cause := context.Cause(watched); err != nil && isLoss(cause) {
		return cause
	}
	return err
}
