package client

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

// Query picks a page of sessions.
type Query struct {
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is 50 by default, and at most 500.
	Limit int
	// Archived lists archived sessions too.
	Archived bool
	// OnlyArchived lists no others.
	OnlyArchived bool
	// Waiting lists only those that wait for a person, at a gate or a lost turn.
	Waiting bool
	// Workspace, if set, must be the session's folder, or the one that its worktree was made from.
	Workspace string
	// Search, if set, must be in the name or title, in any case, or be six or more
	// characters of the id.
	Search string
	// Before, if set, must be after the session's last activity.
	Before time.Time
}

func (q Query) matches(s events.Summary) bool {
	switch {
	case s.Activity == events.ActivityDeleted, q.Waiting && !waits(s):
		return false
	case s.Archived && !q.Archived && !q.OnlyArchived, !s.Archived && q.OnlyArchived:
		return false
	case q.Workspace != "" && q.Workspace != s.Workspace && q.Workspace != s.Origin:
		return false
	case !q.Before.IsZero() && !s.Updated.Before(q.Before):
		return false
	}
	idPart := protocol.IDPart(q.Search)
	return strings.Contains(protocol.Label(s), strings.ToLower(q.Search)) ||
		idPart != "" && strings.Contains(s.ID, idPart)
}

func waits(s events.Summary) bool {
	return s.Activity == events.ActivityWaiting || s.Activity == events.ActivityLost
}

// Page is some sessions, most recently active first.
type Page struct {
	Sessions []events.Summary `json:"sessions"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

const maxPage = 500

// List returns a page of the sessions that the client may see.
func (c *Client) List(ctx context.Context, q Query) (Page, error) {
	if q.Limit <= 0 {
		q.Limit = 50
	}
	q.Limit = min(q.Limit, maxPage)
	c, err := c.current(ctx)
	if err != nil {
		return Page{}, err
	}
	page, err := c.transport.list(ctx, c.by, q)
	if err != nil {
		return Page{}, err
	}
	return page, c.addUnread(ctx, page.Sessions)
}

// Stalled lists every session that waits for a person, at a gate or a lost
// turn, most recently active first. It is for admins on NATS; anyone can list
// their own with [Query.Waiting].
func (c *Client) Stalled(ctx context.Context) ([]events.Summary, error) {
	d, err := c.currentAdmin(ctx, "listing what waits")
	if err != nil {
		return nil, err
	}
	var found []events.Summary
	q := Query{Waiting: true, Archived: true, Limit: maxPage}
	for {
		page, err := d.list(ctx, c.by, q)
		if err != nil {
			return nil, err
		}
		found = append(found, page.Sessions...)
		q.Cursor = page.Next
		if q.Cursor == "" {
			return found, nil
		}
	}
}
