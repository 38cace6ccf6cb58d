package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/transport/wire"
)

// surfaces are those that a client may say it is. It cannot pass for a chat platform.
var surfaces = []string{"cli", "chat", "terminal", "acp"}

// cookieName holds the port, or two Belays on one host would share one cookie.
func cookieName(r *http.Request) string {
	return strings.TrimSuffix("belay_"+(&url.URL{Host: r.Host}).Port(), "_")
}

func (c *call) credential() (secret, via string, err error) {
	if header := c.r.Header.Get("Authorization"); header != "" {
		scheme, token, _ := strings.Cut(header, " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return "", "", events.ErrUnauthenticated.With("the Authorization header must be Bearer and a token")
		}
		via = c.r.Header.Get(wire.ViaHeader)
		if !slices.Contains(surfaces, via) {
			via = "api"
		}
		return strings.TrimSpace(token), via, nil
	}
	cookie, err := c.r.Cookie(cookieName(c.r))
	if err != nil {
		return "", "", events.ErrUnauthenticated.With("the request has no token; send Authorization: Bearer TOKEN")
	}
	if c.r.Method != http.MethodGet && c.r.Method != http.MethodHead && c.r.Header.Get("Origin") == "" {
		return "", "", errOrigin.With("a change made with a cookie must have an Origin header")
	}
	return cookie.Value, "web", nil
}

type bearer struct {
	token client.Token
	user  events.User
}

// authenticate sets the caller, and ties the call's context to their token.
func (c *call) authenticate() (release func(), err error) {
	secret, via, err := c.credential()
	if err != nil {
		return nil, err
	}
	operator := c.Client
	period, err := operator.Recheck()
	if err != nil {
		return nil, err
	}
	who, err := c.bearers.join(c.ctx, secret, func() (who bearer, err error) {
		who.token, who.user, err = operator.Authenticate(context.Background(), secret) // the client's patience bounds it
		return who, err
	})
	if err != nil {
		c.logIfRejected(err, "a token or cookie")
		return nil, err
	}
	intake.Trust(c.r)
	if err := checkShown(c.r, who.user); err != nil {
		return nil, err
	}
	c.token = who.token
	by := who.user.Principal(via)
	by.Account = c.token.ID
	c.as = operator.As(by)
	w, leave := c.watches.join(operator, standing{secret, by.Role}, period)
	c.watch = w
	ctx, cancel := context.WithCancelCause(c.ctx)
	stop := context.AfterFunc(w.ctx, func() { cancel(context.Cause(w.ctx)) })
	c.ctx = ctx
	return func() { stop(); leave() }, nil
}

// shownHeader has the role and the escaped name of the user that a page shows.
const shownHeader = "Belay-Shown-User"

var errUserChanged = &events.Error{Code: "user_changed"}

// checkShown keeps a page from acting as anyone but the user it shows. All tabs share one cookie.
func checkShown(r *http.Request, user events.User) error {
	role, escaped, given := strings.Cut(r.Header.Get(shownHeader), " ")
	name, _ := url.PathUnescape(escaped) // a broken escape names nobody
	if given && (name != user.Name || events.Role(role) != user.Role) {
		return errUserChanged.With("this browser is now signed in as %s, with the %s role", user.Name, user.Role)
	}
	return nil
}

// logIfRejected names the peer's own address, since a header could be forged.
func (c *call) logIfRejected(err error, what string) {
	if errors.Is(err, events.ErrUnauthenticated) {
		c.rejections.Record(c.ctx, "web", (&url.URL{Host: c.r.RemoteAddr}).Hostname(), what)
	}
}
