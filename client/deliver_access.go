package client

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/identity/directory"
)

// newGuard returns nil for a binding that serves reply targets, since each of
// those has a sender of its own.
func (d *Delivery) newGuard() *guard {
	b := d.Binding
	switch {
	case b.Personal && b.Address == events.Everyone:
		return nil
	case b.Personal:
		return &guard{changes: d.link.changes, check: d.checkPersonal}
	case b.Address == "", directory.Vouched(b.By) && d.link.needsNoSharing(b.By):
		return nil
	}
	return &guard{changes: d.link.changes, check: func(ctx context.Context, users *directory.Directory) error {
		return d.link.checkBinding(ctx, users, b)
	}}
}

// personalAddress is the account that a personal binding leads to now. The marker's
// is only the one that had the creator's name when the marker was stored.
func personalAddress(ctx context.Context, users *directory.Directory, b events.Binding) (string, error) {
	user, err := users.User(ctx, b.By.User)
	platform := strings.TrimSuffix(b.Kind, access.ReviewSuffix)
	switch {
	case errors.Is(err, events.ErrNotFound), err == nil && user.ID != b.By.UserID:
		return "", events.ErrForbidden.With("%s is no longer a user of this Belay", b.By.User)
	case err == nil && user.Accounts[platform] == "":
		return "", events.ErrForbidden.With("this account is no longer %s's", b.By.User)
	}
	return user.Accounts[platform], err
}

func (d *Delivery) checkPersonal(ctx context.Context, users *directory.Directory) error {
	address, err := personalAddress(ctx, users, d.Binding)
	if err == nil && address != d.Binding.Address {
		return ErrTakenOver // the marker stays, and the next claim has the new address
	}
	if err != nil || !isForReviewer(d.Binding) {
		return err
	}
	by, err := users.Current(ctx, d.Binding.By)
	if err != nil {
		return err
	}
	pools, err := users.Pools(ctx)
	if err == nil && !pools.Get(d.link.at.Pool).HasReviewer(by) {
		return events.ErrForbidden.With("%s is no longer a reviewer", by.User)
	}
	return err
}

func isForReviewer(b events.Binding) bool {
	return b.Personal && strings.HasSuffix(b.Kind, access.ReviewSuffix)
}

// nextAllowed reads the next event, checks that the binding may have it, and moves past it.
// After any error, the next call has the same event.
func (d *Delivery) nextAllowed(ctx context.Context) (events.Event, error) {
	if d.pending == nil {
		watched, stop := d.guard.watch(ctx)
		defer stop()
		for d.pending == nil {
			u, err := d.follower.Next(watched)
			if err != nil {
				return events.Event{}, lostOr(watched, err)
			}
			if u.Event.Seq > d.read {
				d.pending = &u.Event
			} else if !d.expectsMore() {
				d.caughtUp = true
				return events.Event{}, ErrCaughtUp
			}
		}
	}
	e := *d.pending
	if err := d.guard.verifyUpdate(ctx, Update{Event: e}); err != nil {
		return events.Event{}, err
	}
	e, err := d.withhold(ctx, e)
	if err != nil {
		return events.Event{}, err
	}
	d.advance(*d.pending)
	d.pending = nil
	return e, nil
}

// revoke has the session remove the binding. That is how its place is told, and
// told once: whichever edge has the binding by then finds the removal in the log.
func (d *Delivery) revoke(ctx context.Context, why error) error {
	v, err := d.link.reader.View(ctx)
	if err != nil {
		return err
	}
	if isBound(v.State, d.Binding) {
		if err := d.link.detach(ctx, d.Binding, why); err != nil {
			return err
		}
	}
	d.revoked = true
	d.guard = nil
	return nil
}

func isBound(state *events.State, binding events.Binding) bool {
	return slices.ContainsFunc(state.Bindings, func(b events.Binding) bool { return b.ID == binding.ID })
}

// withhold takes the turn out of an ending whose reply target is that of a sender
// who has lost the session.
func (d *Delivery) withhold(ctx context.Context, e events.Event) (events.Event, error) {
	ended, _ := e.Body.(events.TurnEnded)
	a := ended.Turn.Admission
	if d.Binding.Address != "" || a.ReplyTo == nil {
		return e, nil
	}
	err := d.link.newLink(a.By, d.link.entry).checkAccess(ctx, d.link.directory)
	if !errors.Is(err, events.ErrForbidden) {
		return e, err
	}
	r := ended.Receipt.End(ended.Receipt.Outcome, events.ErrForbidden.With("the reply is withheld: %v", err))
	return events.NewEvent(e.Seq, e.Epoch, e.Time, events.InputSettled{Receipt: r, By: a.By, ReplyTo: a.ReplyTo}), nil
}
