package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/internal/transport/socket"
	"github.com/belay/belay/internal/transport/wire"
)

const (
	dialWithin = 15 * time.Second
	// A link that has lasted for steady is made again at once if it breaks.
	steady = 5 * time.Second
)

// final is a failure that no wait will mend.
type final struct{ error }

// A redirect is a portal's or a proxy's, and might take the token elsewhere.
var dialer = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// stayLinked returns only when ctx ends, or with a final failure.
func (m *machine) stayLinked(ctx context.Context) error {
	pause := retry.Backoff{First: 100 * time.Millisecond, Max: 3 * time.Second}
	var told string
	for {
		began := time.Now()
		wasOnline, err := m.holdLink(ctx)
		if _, over := errors.AsType[final](err); over || ctx.Err() != nil {
			return err
		}
		if wasOnline || err.Error() != told {
			m.cfg.Log.Warn("the runner is offline; its agents go on, and it keeps trying", "error", err)
			told = err.Error()
		}
		if wasOnline && time.Since(began) > steady {
			pause.Reset()
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

// holdLink makes one link, and returns why it ended.
func (m *machine) holdLink(ctx context.Context) (wasOnline bool, _ error) {
	link, err := m.dial(ctx)
	if err != nil {
		return false, err
	}
	defer link.Close()
	defer context.AfterFunc(ctx, link.Close)()
	hello := relay.Hello{Offer: m.cfg.Offer, Returning: m.self.Load() != nil}
	link.Send(relay.Message{Control: relay.Control{Hello: &hello}}.Encode())
	for {
		data, err := link.Receive()
		if err != nil {
			m.goOffline()
			return wasOnline, err
		}
		// A heartbeat is no message. One of a kind from a later release is passed over like it.
		message, err := relay.Decode(data)
		switch welcome := message.Control.Welcome; {
		case err != nil:
		case wasOnline:
			m.receive(message)
		case welcome != nil && welcome.Replaced:
			return false, final{fmt.Errorf("another `belay runner` has started as %s, and takes this one's place; "+
				"give each machine a runner of its own name", welcome.Name)}
		case welcome != nil:
			wasOnline = true
			m.self.Store(welcome)
			m.link.Store(link)
			m.cfg.Online(*welcome)
			m.tendOrphans(true)
		}
	}
}

func (m *machine) goOffline() {
	if m.link.Swap(nil) == nil {
		return
	}
	for _, r := range m.all() {
		r.LinkLost()
	}
}

func (m *machine) dial(ctx context.Context) (*socket.Socket, error) {
	ctx, cancel := context.WithTimeout(ctx, dialWithin)
	defer cancel()
	options := &websocket.DialOptions{
		HTTPClient: dialer,
		HTTPHeader: http.Header{"Authorization": {"Bearer " + m.cfg.Token}},
	}
	address := strings.TrimRight(m.cfg.URL, "/") + relay.Path
	conn, response, err := websocket.Dial(ctx, address, options) //nolint:bodyclose // Dial has seen to it
	switch {
	case err == nil:
		return socket.New(conn), nil
	case response == nil || response.Body == nil:
		return nil, err
	}
	var problem wire.Problem
	_ = json.NewDecoder(response.Body).Decode(&problem) // a proxy's page is not one
	switch detail := events.Cut(problem.Detail, 512); {
	case response.Header.Get(relay.RefusedHeader) != "":
		return nil, final{events.ErrUnauthenticated.With("%s", detail)}
	case problem.Code == events.ErrUnauthenticated.Code:
		return nil, errors.New("that edge is of a release that has no runners; upgrade it")
	case problem.Code != "":
		return nil, fmt.Errorf("the edge answered %q: %s", response.Status, detail)
	}
	return nil, fmt.Errorf("the answer was %q, and not a Belay web edge's; check the URL, the network and any proxy",
		response.Status)
}
