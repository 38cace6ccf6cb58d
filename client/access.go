package client

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
)

// Who may read a session is decided here, for every surface: edges reach a log
// only through a link. A single read asks the directory and the log afresh. Whatever
// goes on reading, such as a stream, a wait or a delivery, has a [guard].

// needsNoSharing reports whether by is the session's creator or an admin.
func (l *directLink) needsNoSharing(by events.Principal) bool {
	return events.Summary{Spec: l.entry.Spec}.OpenTo(by)
}

// checkAccess refuses a principal who may not read the session now.
func (l *directLink) checkAccess(ctx context.Context, users *directory.Directory) error {
	by, err := users.Current(ctx, l.by)
	if err != nil {
		return err
	}
	return l.checkShared(ctx, users, by)
}

// checkShared is checkAccess for a principal who is known to be current.
func (l *directLink) checkShared(ctx context.Context, users *directory.Directory, by events.Principal) error {
	if l.needsNoSharing(by) {
		return nil
	}
	v, err := l.reader.View(ctx)
	if err != nil {
		return err
	}
	return l.mayRead(ctx, users, by, v.State)
}

// checkState is checkAccess for a caller who has just read the session.
func (l *directLink) checkState(ctx context.Context, state *events.State) error {
	by, err := l.directory.Current(ctx, l.by)
	if err != nil {
		return err
	}
	return l.mayRead(ctx, l.directory, by, state)
}

// mayRead lets any user see a tombstone, which holds nothing private.
func (l *directLink) mayRead(
	ctx context.Context, users *directory.Directory, by events.Principal, state *events.State,
) error {
	session := state.Summary()
	switch {
	case l.needsNoSharing(by), state.Deleted != nil && by.Role.Valid(), session.OpenTo(placeless(by)):
		return nil
	case !session.OpenTo(by):
		return errNotShared(by)
	}
	// Only the thread lets them in, and it does so for as long as its binding stands.
	i := slices.IndexFunc(state.Bindings, func(b events.Binding) bool { return b.Place == by.Place })
	if i < 0 {
		return nil
	}
	err := l.checkBinding(ctx, users, state.Bindings[i])
	if errors.Is(err, events.ErrForbidden) {
		// A session with no news would otherwise keep the thread for good.
		if err := l.detach(ctx, state.Bindings[i], err); err != nil {
			return err
		}
	}
	return err
}

func errNotShared(by events.Principal) error {
	return events.ErrForbidden.With("the session is not shared with %s", by.User)
}

func placeless(p events.Principal) events.Principal {
	p.Place = ""
	return p
}

// checkBinding refuses a binding whose maker may no longer read the session.
func (l *directLink) checkBinding(ctx context.Context, users *directory.Directory, b events.Binding) error {
	by, err := users.Current(ctx, b.By)
	if err != nil || l.needsNoSharing(by) {
		return err
	}
	if b.By.Role == events.Admin {
		// It was this binding that shared the session with its place.
		by = placeless(by)
	}
	v, err := l.reader.View(ctx)
	if err != nil || v.State.Deleted != nil || v.State.Summary().OpenTo(by) {
		return err
	}
	return events.ErrForbidden.With("the session is no longer shared with %s", by.User)
}

// detach has the session end a binding. Doing so twice logs one removal.
func (l *directLink) detach(ctx context.Context, b events.Binding, why error) error {
	id := ownInputID(belay, "detach "+b.ID)
	return l.post(ctx, events.Command{Kind: events.KindUnbind, InputID: id, Target: b.ID, Reason: why.Error()})
}

// guard returns nil for a principal who can never lose the session.
func (l *directLink) guard() *guard {
	if directory.Vouched(l.by) && l.needsNoSharing(l.by) {
		return nil
	}
	return &guard{changes: l.changes, check: l.checkAccess}
}

// tombstoneSeq checks access, and returns the tombstone's seq if the session is
// deleted and the principal may read only that. Its log outlives the tombstone by
// a moment, and the list of those who could read it does not.
func (l *directLink) tombstoneSeq(ctx context.Context) (uint64, error) {
	by, err := l.directory.Current(ctx, l.by)
	if err != nil || l.needsNoSharing(by) {
		return 0, err
	}
	v, err := l.reader.View(ctx)
	if err != nil {
		return 0, err
	}
	if err := l.mayRead(ctx, l.directory, by, v.State); err != nil || v.State.Deleted == nil {
		return 0, err
	}
	return v.State.Seq, nil
}
