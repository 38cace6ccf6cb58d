package client

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Query picks a page of sessions.
type Query struct {
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is 50 by default, and at most 500.
	Limit int
	// Archived lists archived sessions too.
	Archived bool
	// Workspace, if set, must be the session's folder, or the one that its worktree was made from.
	Workspace string
	// Search, if set, must be in the name or title, in any case.
	Search string
	// Before, if set, must be after the session's last event.
	Before time.Time
}

func (q Query) matches(s events.Summary) bool {
	switch {
	case s.Activity == events.ActivityDeleted:
		return false
	case s.Archived && !q.Archived:
		return false
	case q.Workspace != "" && q.Workspace != s.Workspace && q.Workspace != s.Origin:
		return false
	case !q.Before.IsZero() && !s.Updated.Before(q.Before):
		return false
	}
	return strings.Contains(strings.ToLower(s.Name+"\n"+s.Title), strings.ToLower(q.Search))
}

// Page is some sessions, most recently active first.
type Page struct {
	Sessions []events.Summary `json:"sessions"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// List returns a page of the sessions that the client may see.
func (c *Client) List(ctx context.Context, q Query) (Page, error) {
	if q.Limit <= 0 {
		q.Limit = 50
	}
	q.Limit = min(q.Limit, 500)
	c, err := c.current(ctx)
	if err != nil {
		return Page{}, err
	}
	return c.transport.list(ctx, c.by, q)
}

// Stalled lists every session that waits for a person, at a gate or a lost
// turn, most recently active first. It reads the whole catalogue and every
// session that has work, and is for admins on NATS.
func (c *Client) Stalled(ctx context.Context) ([]events.Summary, error) {
	d, err := c.currentAdmin(ctx, "listing what waits")
	if err != nil {
		return nil, err
	}
	// A session has a backlog until the catalogue shows it at rest, so reading
	// in this order misses none.
	backlog, err := d.store.Backlog(ctx, "")
	if err != nil {
		return nil, err
	}
	needsNobody := func(s events.Summary) bool {
		return s.Activity != events.ActivityWaiting && s.Activity != events.ActivityLost
	}
	var found []events.Summary
	for e, err := range d.store.Catalog(ctx, 0) {
		if err != nil {
			return nil, err
		}
		if !needsNobody(e.Value) || backlog[streams.Address{Pool: e.Value.Pool, Session: e.Value.ID}] > 0 {
			found = append(found, e.Value)
		}
	}
	if err := d.refreshAll(ctx, found); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found, needsNobody), nil
}
