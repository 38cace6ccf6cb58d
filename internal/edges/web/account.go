package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
	"github.com/belay/belay/internal/version"
)

// linkTime is how long an unused sign-in link lasts.
const linkTime = 24 * time.Hour

// linkPath is followed by a link's secret.
const linkPath = "/login?code="

// Link makes an address, on the edge at base, that signs a browser in as a user once.
func Link(ctx context.Context, operator *client.Client, base, user, name string) (string, error) {
	_, secret, err := operator.CreateToken(ctx, client.Token{
		User:    user,
		Kind:    client.TokenLink,
		Name:    name,
		Expires: time.Now().Add(linkTime).UTC(),
	})
	return base + linkPath + secret, err
}

func (c *call) me() error {
	by := c.as.Principal()
	return c.ok(wire.Me{
		User: by.User, UserID: by.UserID, Role: by.Role, Token: c.token.ID, Pool: c.Config.Owner.Pool,
		Limits: wire.Limits(c.as.Limits()), Commands: c.Config.Commands, Version: version.String(),
	})
}

type agentList struct {
	Agents []string `json:"agents"`
	// Refusal says why there are none, unless that is for want of an owner.
	Refusal string `json:"refusal,omitempty"`
}

func (c *call) listAgents() error {
	names, err := c.agents.get(c.ctx, 10*time.Second, func(ctx context.Context) ([]string, error) {
		pools, err := c.Client.Pools(ctx)
		if i := slices.IndexFunc(pools, func(p client.Pool) bool { return p.Name == c.Config.Owner.Pool && len(p.Owners) > 0 }); i >= 0 {
			return append([]string{}, pools[i].Owners[0].Agents...), nil // only no owner gives nil
		}
		return nil, err
	})
	if err != nil {
		return err
	}
	err = c.as.MayCreate(c.ctx, events.Spec{Pool: c.Config.Owner.Pool})
	list := agentList{Agents: []string{}}
	switch {
	case errors.Is(err, events.ErrForbidden):
		list.Refusal = err.Error()
	case err != nil:
		return err
	case names != nil && len(names) == 0:
		list.Refusal = "every agent is turned off in the pool " + c.Config.Owner.Pool
	default:
		list.Agents = append(list.Agents, names...)
	}
	return c.ok(list)
}

type signIn struct {
	Token string `json:"token"`
}

// decodeAnonymous is for a body that anyone may send.
func (c *call) decodeAnonymous(into any) error {
	const limit = 16 << 10
	return c.decodeUpTo(into, limit, events.ErrTooLarge.With("the request's body is past its limit of %d bytes", limit))
}

func (c *call) signIn() error {
	var in signIn
	if err := c.decodeAnonymous(&in); err != nil {
		return err
	}
	token, err := c.admit(strings.TrimSpace(in.Token))
	if err != nil {
		return err
	}
	return c.ok(token)
}

// admit gives the browser a cookie for a link or a token.
func (c *call) admit(secret string) (client.Token, error) {
	lifetime := time.Duration(c.Config.Web.SignIn)
	token, cookie, err := c.Client.SignIn(c.ctx, secret, lifetime)
	if err == nil {
		c.setCookie(cookie, int(lifetime.Seconds()))
	}
	c.logIfRejected(err, "a sign-in link or token")
	return token, err
}

func (c *call) setCookie(value string, seconds int) {
	http.SetCookie(c.w, &http.Cookie{
		Name:     cookieName(c.r),
		Value:    value,
		Path:     "/",
		MaxAge:   seconds,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		Secure:   c.secure(),
	})
}

// secure reports whether the browser speaks HTTPS, to the edge or to a proxy before it.
func (c *call) secure() bool {
	return c.r.TLS != nil || c.r.Header.Get("X-Forwarded-Proto") == "https" ||
		strings.EqualFold(c.Config.Web.URL, "https://"+c.r.Host)
}

// base is the scheme and host at which people reach the edge.
func (c *call) base() string {
	switch {
	case c.Config.Web.URL != "":
		return c.Config.Web.URL
	case c.secure():
		return "https://" + c.r.Host
	}
	return "http://" + c.r.Host
}

func (c *call) signOut() error {
	if c.token.Kind == client.TokenBrowser {
		if err := c.Client.SignOut(c.ctx, c.token.ID, c.as.Principal()); err != nil {
			return err
		}
	}
	c.setCookie("", -1)
	return c.ok(struct{}{})
}

func (c *call) grants() error {
	grants, err := c.as.DirectoryGrants(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(wire.Grants{Grants: append([]events.Grant{}, grants...)})
}

func (c *call) revokeGrant() error {
	if err := c.as.Revoke(c.ctx, events.Grant{Scope: events.ScopeDir, Session: c.r.PathValue("given_in"), ID: c.r.PathValue("grant")}); err != nil {
		return err
	}
	return c.ok(struct{}{})
}
