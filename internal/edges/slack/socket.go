package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/retry"
)

const (
	maxFrameBytes = 8 << 20
	// pingEvery is also how long an answer may take. A dead connection must be
	// noticed well within the margin that catching up allows.
	pingEvery = 10 * time.Second
	// overlap is how long a connection is kept once its successor is live. Slack warns ten seconds ahead.
	overlap = 10 * time.Second
)

// envelope is a frame of Socket Mode.
type envelope struct {
	Type    string          `json:"type"`
	ID      string          `json:"envelope_id"`
	Reason  string          `json:"reason"`
	Payload json.RawMessage `json:"payload"`
}

// socket is one connection. Each of its channels is closed when that has happened.
type socket struct {
	greeted, expiring, ended chan struct{}
	// err is why it ended.
	err   error
	close context.CancelFunc
}

// Listen implements [chat.Platform]. When Slack asks for a new connection, the old
// one is served until the new one is live: a click in a gap is never sent again.
func (p *Platform) Listen(ctx context.Context, host chat.Host) error {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return refusedToken(err, "bot_token")
	}
	l := &listener{p, host, me.UserID}
	var sockets sync.WaitGroup
	defer sockets.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var old *socket
	pause := retry.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second}
	for {
		opened := time.Now()
		s := l.open(ctx, &sockets)
		select {
		case <-s.greeted:
		case <-s.ended:
			return s.err
		}
		if old != nil {
			time.AfterFunc(overlap, old.close)
		}
		select {
		case <-s.expiring:
		case <-s.ended:
			return s.err
		}
		old = s
		// A connection that Slack wants replaced at once must not start a loop.
		if time.Since(opened) > time.Minute {
			pause.Reset()
		} else if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

func (l *listener) open(ctx context.Context, running *sync.WaitGroup) *socket {
	s := &socket{greeted: make(chan struct{}), expiring: make(chan struct{}), ended: make(chan struct{})}
	ctx, s.close = context.WithCancel(ctx)
	running.Go(func() {
		defer close(s.ended)
		defer s.close()
		s.err = l.connect(ctx, s)
	})
	return s
}

func (p *Platform) socketURL(ctx context.Context) (string, error) {
	_, address, err := p.api.StartSocketModeContext(ctx)
	return address, refusedToken(p.inDoubt(err), "app_token")
}

func (l *listener) connect(ctx context.Context, s *socket) error {
	address, err := l.socketURL(ctx)
	if err != nil {
		return err
	}
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: l.http}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		return fmt.Errorf("connect to Slack: %w", chatio.WithoutURL(err)) // The address holds a ticket.
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxFrameBytes)

	lanes, ctx := chatio.NewLanes(ctx)
	go func() { lanes.Fail(keepAlive(ctx, conn)) }()
	return lanes.Close(l.serve(ctx, s, conn, lanes))
}

func (l *listener) serve(ctx context.Context, s *socket, conn *websocket.Conn, lanes *chatio.Lanes) error {
	greet := sync.OnceFunc(func() {
		lanes.CatchUp(l.host, l.catchUp)
		close(s.greeted)
	})
	expire := sync.OnceFunc(func() { close(s.expiring) })
	for {
		var e envelope
		if err := wsjson.Read(ctx, conn, &e); err != nil {
			// What has arrived is still stored: a click is never sent again.
			_ = lanes.Wait()
			return fmt.Errorf("read from Slack: %w", err)
		}
		switch {
		case e.Type == "hello":
			greet()
		case e.Type == "disconnect" && e.Reason == "link_disabled":
			return errors.New("the Slack app's Socket Mode was turned off")
		case e.Type == "disconnect" && e.Reason == "too_many_websockets":
			_ = lanes.Wait()
			return errors.New("the Slack app has too many connections; it may have ten")
		case e.Type == "disconnect":
			expire()
		case e.ID != "":
			handle, keys := l.route(e)
			lanes.Go(func(ctx context.Context) error {
				if err := handle(ctx); err != nil {
					return err
				}
				// If this is lost, Slack sends the envelope again.
				_ = wsjson.Write(ctx, conn, map[string]string{"envelope_id": e.ID})
				return nil
			}, keys...)
		}
	}
}

func keepAlive(ctx context.Context, conn *websocket.Conn) error {
	for retry.Sleep(ctx, pingEvery) == nil {
		wait, cancel := context.WithTimeout(ctx, pingEvery)
		err := conn.Ping(wait)
		cancel()
		if err != nil {
			return fmt.Errorf("the connection to Slack went silent: %w", err)
		}
	}
	return ctx.Err()
}
