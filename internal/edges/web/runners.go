package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/internal/transport/socket"
)

type runnerList struct {
	Runners []client.Runner `json:"runners"`
}

func (c *call) listRunners() error {
	runners, err := c.as.Runners(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(runnerList{runners})
}

// linkRunner is the one route that a runner's token opens, and no other token does.
func (c *call) linkRunner() error {
	if c.r.Header.Get("Authorization") == "" {
		// A proxy may have taken it off, so the runner is not told to give up.
		return events.ErrUnauthenticated.With("the request has no token; send Authorization: Bearer TOKEN")
	}
	secret, _, err := c.credential()
	if err != nil {
		return err
	}
	answered := false
	err = c.Client.RelayRunner(c.ctx, secret, func() (client.RunnerSocket, error) {
		intake.Trust(c.r)
		if !strings.EqualFold(c.r.Header.Get("Upgrade"), "websocket") {
			return nil, events.ErrInvalid.With("this route takes a WebSocket; a proxy must pass the Upgrade header on")
		}
		answered = true
		conn, err := websocket.Accept(c.w, c.r, nil)
		if err != nil {
			return nil, err
		}
		return socket.New(conn), nil
	})
	switch {
	case answered:
		c.Log.Info("a runner's link has ended", "from", c.r.RemoteAddr, "reason", err)
		return nil
	case errors.Is(err, events.ErrUnauthenticated):
		c.logIfRejected(err, "a runner's token")
		c.w.Header().Set(relay.RefusedHeader, http.StatusText(http.StatusUnauthorized))
	}
	return err
}
