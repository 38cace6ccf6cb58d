package client

import (
	"context"
	"slices"

	"github.com/belay/belay/events"
)

// OwnTokens lists the principal's live tokens, oldest first. It needs no role.
func (c *Client) OwnTokens(ctx context.Context) ([]Token, error) {
	if r, ok := c.transport.(*remote); ok {
		return r.tokens(ctx, c.by, c.by.User)
	}
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	all, err := c.asAdmin().workingTokens(ctx)
	if err != nil {
		return nil, err
	}
	own := []Token{}
	for _, t := range all {
		if t.User == c.by.User && t.UserID == c.by.UserID {
			own = append(own, t.Token)
		}
	}
	return own, nil
}

// revokeOwnToken does not let on whether someone else has a token of that id.
func (c *Client) revokeOwnToken(ctx context.Context, id string) error {
	own, err := c.OwnTokens(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(own, func(t Token) bool { return t.ID == id }) {
		return events.ErrNotFound.With("%s has no live token %q", c.by.User, events.Cut(id, 16))
	}
	return c.asAdmin().revokeToken(ctx, id, c.by)
}

// asAdmin reaches the bucket of tokens, for a caller that makes its own check.
func (c *Client) asAdmin() *Client {
	by := c.by
	by.Role = events.Admin
	return c.As(by)
}

func errNoToken(id string) error {
	return events.ErrNotFound.With("there is no live token %q", events.Cut(id, 16))
}
