package client

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// DirectoryGrants lists the live directory grants that the principal gave, or
// everyone's for an admin.
func (c *Client) DirectoryGrants(ctx context.Context) ([]events.Grant, error) {
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	return c.transport.grants(ctx, c.by)
}

// Grants lists the session's own live grants, and then [Client.DirectoryGrants].
func (s *Session) Grants(ctx context.Context) ([]events.Grant, error) {
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return nil, err
	}
	shared, err := s.client.DirectoryGrants(ctx)
	own := slices.DeleteFunc(state.Grants, func(g events.Grant) bool {
		return g.Scope == events.ScopeDir || !g.Live(time.Now())
	})
	return append(own, shared...), err
}

// Revoke ends a grant. No request is allowed by it afterwards, on any owner.
func (c *Client) Revoke(ctx context.Context, g events.Grant) error {
	c, err := c.current(ctx)
	if err != nil {
		return err
	}
	if g.Scope == events.ScopeDir {
		return c.transport.revoke(ctx, c.by, g)
	}
	s, err := c.Session(ctx, g.Session)
	if err != nil {
		return err
	}
	_, err = s.Control(ctx, events.Command{Kind: events.KindRevoke, Target: g.ID})
	return err
}
