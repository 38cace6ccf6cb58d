package client

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
)

// Identity is a person whom a sign-on provider has just vouched for.
type Identity struct {
	// Account is their issuer and subject. It alone says which user they are.
	Account string
	// Role is what their groups or domain give them. It is empty if that is nothing.
	Role events.Role
	// Names are for a person who is new here. They get the first that no user has ever had.
	Names []string
}

// SignOn gives an identity's user its role, adding the user if need be, and returns a
// browser's token. It needs an admin's client on NATS.
//
// It fails with [events.ErrForbidden] if the account has been taken from its user, or
// has no role. A user who has no role any more becomes a viewer and loses their tokens.
// They are not removed, so that a mistake at the provider does not cost them their sessions.
func (c *Client) SignOn(ctx context.Context, id Identity, lifetime time.Duration) (_ Token, cookie string, _ error) {
	d, err := c.operator("signing someone on")
	if err != nil {
		return Token{}, "", err
	}
	provider := c.As(events.Principal{User: "oidc:provider", Role: events.Admin, Via: "web", Account: id.Account})
	if id.Role == "" {
		if err := provider.shutOut(ctx, d, id.Account); err != nil {
			return Token{}, "", err
		}
		return Token{}, "", events.ErrForbidden.With(
			"the account %s is in no group or verified domain that has a role here", id.Account)
	}
	user, err := d.directory.SignOn(ctx, provider.by, id.Account, id.Role, id.Names)
	if err != nil {
		return Token{}, "", err
	}
	expires := time.Now().Add(lifetime).UTC()
	browser := Token{User: user.Name, Kind: TokenBrowser, Name: "single sign-on", Expires: expires}
	return c.createSignedOn(ctx, browser, user, id.Account, user.Principal("web"))
}

// workingTokens is the live ones, less those whose sign-on accounts are no longer their users'.
func (c *Client) workingTokens(ctx context.Context) ([]storedToken, error) {
	d, err := c.operator("managing tokens")
	if err != nil {
		return nil, err
	}
	tokens, err := c.liveTokens(ctx)
	if err != nil {
		return nil, err
	}
	users := d.directory.Cached()
	var kept []storedToken
	for _, t := range tokens {
		if t.SignOn != "" {
			user, err := users.User(ctx, t.User)
			if err != nil && !errors.Is(err, events.ErrNotFound) {
				return nil, err
			}
			if !t.isFor(user) {
				continue
			}
		}
		kept = append(kept, t)
	}
	return kept, nil
}

func (c *Client) shutOut(ctx context.Context, d *direct, account string) error {
	user, err := d.directory.ByAccount(ctx, directory.SignOnPlatform, account)
	if errors.Is(err, events.ErrNotFound) {
		return nil
	}
	if err == nil {
		user, err = d.directory.SignOn(ctx, c.by, account, events.Viewer, nil)
	}
	if err != nil {
		return err
	}
	return c.revokeTokensOf(ctx, user.Name)
}

// LogIn makes a [TokenLogin] for the user of the live browser's token that has the given
// id. It never outlasts what let that browser in: it expires when the browser's token
// does, and ends with its parent. Signing the browser out leaves it. It needs an admin's client on NATS.
func (c *Client) LogIn(ctx context.Context, browserID, name string) (_ Token, secret string, _ error) {
	bucket, err := tokenBucket(c)
	if err != nil {
		return Token{}, "", err
	}
	e, err := bucket.Get(ctx, browserID)
	if err != nil {
		return Token{}, "", err
	}
	browser := e.Value
	signedOut := events.ErrForbidden.With("the browser that approved the login is no longer signed in")
	if !browser.live() || browser.Kind != TokenBrowser {
		return Token{}, "", signedOut
	}
	t := Token{User: browser.User, Kind: TokenLogin, Name: name, Expires: browser.Expires, Parent: browser.Parent}
	if t.Parent != "" {
		parent, err := bucket.Get(ctx, t.Parent)
		if err != nil {
			return Token{}, "", err
		}
		if !parent.Value.live() {
			return Token{}, "", signedOut
		}
		if ends := parent.Value.Expires; !ends.IsZero() && ends.Before(t.Expires) {
			t.Expires = ends
		}
	}
	user, err := c.User(ctx, browser.User)
	if errors.Is(err, events.ErrNotFound) || err == nil && !browser.isFor(user) {
		err = signedOut
	}
	if err != nil {
		return Token{}, "", err
	}
	by := user.Principal("web")
	by.Account = browserID
	return c.createSignedOn(ctx, t, user, browser.SignOn, by)
}
