package client

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
)

// RemoveUser takes a user out of the directory. Their sessions stay. Every right
// that they had ends at once, and none passes to a later user of the same name.
func (c *Client) RemoveUser(ctx context.Context, name string) error {
	if r, ok := c.transport.(*remote); ok {
		_, err := r.onUser(ctx, c.by, http.MethodDelete, name, nil)
		return err
	}
	d, err := c.operator("changing a user")
	if err != nil {
		return err
	}
	var gone events.Principal
	err = c.editUser(ctx, name, func(u *events.User) {
		gone = u.Principal("")
		u.Role = ""
	})
	if err != nil {
		return err
	}
	// No right depends on the rest, which a crash may cut short. It keeps lists true,
	// and tells the user's threads now and not at their sessions' next news.
	return errors.Join(
		c.revokeTokensOf(ctx, name),
		d.revokeGrantsOf(ctx, gone, c.by),
		d.leaveSessions(ctx, gone),
		d.store.ForgetReads(ctx, gone.Identity()),
	)
}

func (c *Client) revokeTokensOf(ctx context.Context, user string) error {
	all, err := c.liveTokens(ctx)
	if err != nil {
		return err
	}
	for _, t := range slices.Backward(all) {
		if t.User != user {
			continue
		}
		if err := c.RevokeToken(ctx, t.ID); err != nil && !errors.Is(err, events.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (d *direct) revokeGrantsOf(ctx context.Context, gone, by events.Principal) error {
	grants, err := d.directory.Grants(ctx, time.Now(), gone.Identity())
	if err != nil {
		return err
	}
	for _, g := range grants {
		if err := d.directory.Revoke(ctx, by, g); err != nil {
			return err
		}
	}
	return nil
}

// leaveSessions ends a removed user's bindings and memberships.
func (d *direct) leaveSessions(ctx context.Context, gone events.Principal) error {
	var group errgroup.Group
	group.SetLimit(8)
	for e, err := range d.store.Catalog(ctx, 0) {
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		if len(e.Value.Members) > 0 || e.Value.Creator.Identity() == gone.Identity() {
			group.Go(func() error { return d.newLink(belay, e.Value).leave(ctx, gone) })
		}
	}
	return group.Wait()
}

func (l *directLink) leave(ctx context.Context, gone events.Principal) error {
	v, err := l.reader.View(ctx)
	if errors.Is(err, events.ErrCorrupt) {
		return nil // nobody can read it
	}
	if err != nil {
		return err
	}
	why := events.ErrForbidden.With("%s is no longer a user of this Belay", gone.User)
	for _, b := range v.State.Bindings {
		if b.Address == "" || b.By.Identity() != gone.Identity() {
			continue
		}
		if err := l.detach(ctx, b, why); err != nil {
			return err
		}
	}
	if !slices.Contains(v.State.Settings.Members, gone.User) {
		return nil
	}
	change := &events.Change{Unshare: []string{gone.User}}
	return l.post(ctx, events.Command{Kind: events.KindConfigure, InputID: NewID(), Change: change})
}
