package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

type tokenList struct {
	Tokens []client.Token `json:"tokens"`
}

// madeToken is the one answer that has a token's secret.
type madeToken struct {
	client.Token
	Secret string `json:"token"`
	// Link is the address of a token of the kind link.
	Link string `json:"link,omitempty"`
}

func (c *call) listTokens() error {
	all, err := c.flag("all", false)
	if err != nil {
		return err
	}
	caller := c.as.Principal().User
	user := cmp.Or(c.query("user"), caller)
	list := c.as.OwnTokens
	if all || user != caller {
		list = c.as.Tokens
	}
	tokens, err := list(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(tokenList{slices.DeleteFunc(tokens, func(t client.Token) bool { return !all && t.User != user })})
}

func (c *call) createToken() error {
	var in wire.NewToken
	if err := c.decode(&in); err != nil {
		return err
	}
	want := client.Token{
		User:    cmp.Or(in.User, c.as.Principal().User),
		Kind:    client.TokenKind(in.Kind),
		Name:    in.Name,
		Runner:  in.Runner,
		Expires: in.Expires.UTC(),
	}
	switch {
	case !slices.Contains([]client.TokenKind{"", client.TokenAPI, client.TokenLink, client.TokenRunner}, want.Kind):
		return events.ErrInvalid.With("the kind is %q; use api, link or runner", events.Cut(in.Kind, 32))
	case !want.Expires.IsZero() && want.Expires.Before(time.Now()):
		return events.ErrInvalid.With("expires is in the past")
	case want.Kind == client.TokenLink && want.Expires.IsZero():
		want.Expires = time.Now().Add(linkTime).UTC()
	}
	token, secret, err := c.as.CreateToken(c.ctx, want)
	if err != nil {
		return err
	}
	made := madeToken{Token: token, Secret: secret}
	if token.Kind == client.TokenLink {
		made.Link = c.base() + linkPath + secret
	}
	return c.ok(made)
}

func (c *call) revokeToken() error {
	if err := c.as.RevokeToken(c.lasting(), c.r.PathValue("token")); err != nil {
		return err
	}
	return c.ok(struct{}{})
}
