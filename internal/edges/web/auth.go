package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/wire"
)

// recheck is how often a token is read again while it has a request open.
const recheck = time.Second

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
		if via = c.r.Header.Get(wire.ViaHeader); !slices.Contains(surfaces, via) {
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
	who, err := c.bearers.join(c.ctx, secret, func() (who bearer, err error) {
		who.token, who.user, err = operator.Authenticate(context.Background(), secret) // the client's patience bounds it
		return who, err
	})
	if err != nil {
		c.logIfRejected(err, "a token or cookie")
		return nil, err
	}
	user := who.user
	c.token = who.token
	c.as = c.Client.As(events.Principal{User: user.Name, Role: user.Role, Via: via, Account: c.token.ID})
	standing, leave := c.watches.join(c.Client, standing{secret, user.Role})
	ctx, cancel := context.WithCancelCause(c.ctx)
	stop := context.AfterFunc(standing, func() { cancel(context.Cause(standing)) })
	c.ctx = ctx
	return func() { stop(); leave() }, nil
}

// logIfRejected names the peer's own address, since a header could be forged.
func (c *call) logIfRejected(err error, what string) {
	if errors.Is(err, events.ErrUnauthenticated) {
		c.rejections.Record(c.ctx, "web", (&url.URL{Host: c.r.RemoteAddr}).Hostname(), what)
	}
}

// standing is what a request was let in with.
type standing struct {
	secret string
	role   events.Role
}

// watches has one poll for each token in use, however many requests it has open.
type watches struct {
	mu  sync.Mutex
	all map[standing]*watch
}

type watch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	users  int
}

// join returns a context that ends when the standing no longer holds.
func (ws *watches) join(operator *client.Client, s standing) (_ context.Context, leave func()) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.all[s]
	if w == nil || w.ctx.Err() != nil {
		if w = new(watch); ws.all == nil {
			ws.all = map[standing]*watch{}
		}
		w.ctx, w.cancel = context.WithCancelCause(context.Background())
		ws.all[s] = w
		go w.poll(operator, s)
	}
	w.users++
	return w.ctx, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if w.users--; w.users == 0 {
			if w.cancel(nil); ws.all[s] == w {
				delete(ws.all, s)
			}
		}
	}
}

func (w *watch) poll(operator *client.Client, s standing) {
	for retry.Sleep(w.ctx, recheck) == nil {
		switch _, user, err := operator.Authenticate(w.ctx, s.secret); {
		case errors.Is(err, events.ErrUnauthenticated):
			w.cancel(err)
		case err == nil && user.Role != s.role:
			w.cancel(events.ErrUnavailable.With("the user's role has changed; send the request again"))
		}
	}
}
