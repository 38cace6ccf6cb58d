package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/retry"
)

// The gateway's opcodes.
const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

const (
	// intents are guilds, their messages, direct messages and message content.
	intents       = 1<<0 | 1<<9 | 1<<12 | 1<<15
	maxFrameBytes = 32 << 20
	helloTimeout  = 30 * time.Second
)

type frame struct {
	Op    int             `json:"op"`
	Seq   int64           `json:"s"`
	Event string          `json:"t"`
	Data  json.RawMessage `json:"d"`
}

// Listen implements [chat.Platform].
func (p *Platform) Listen(ctx context.Context, host chat.Host) error {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return refusedToken(err)
	}
	l := &listener{p, host, me.ID}
	return host.Lead(ctx, "gateway", func(ctx context.Context) error {
		s, err := l.loadSession(ctx)
		for err == nil {
			if s, err = l.connect(ctx, s); err == nil {
				err = retry.Sleep(ctx, p.opts.IdentifyGap/5)
			}
		}
		return err
	})
}

// connection is one connection to the gateway.
type connection struct {
	*listener
	conn     *websocket.Conn
	lanes    *chatio.Lanes
	progress progress
	awaiting atomic.Bool // a heartbeat is not yet acknowledged
}

// connect serves one connection, and returns the session to go on with.
// Its error is nil when Discord asks for a new one.
func (l *listener) connect(ctx context.Context, s session) (_ session, err error) {
	address := s.URL
	if s.ID == "" {
		if address, err = l.awaitIdentify(ctx); err != nil {
			return s, err
		}
	}
	conn, _, err := websocket.Dial(ctx, strings.TrimRight(address, "/")+"/?v=10&encoding=json", &websocket.DialOptions{HTTPClient: l.http}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		if s.ID != "" && ctx.Err() == nil {
			l.saveSession(ctx, session{}) // A session's own address may be gone for good.
		}
		return s, fmt.Errorf("connect to Discord: %w", err)
	}
	// A normal close would end the session.
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxFrameBytes)
	c := &connection{listener: l, conn: conn}
	c.progress.reset(s)
	c.lanes, ctx = chatio.NewLanes(ctx)
	var heart sync.WaitGroup
	interval, err := c.greet(ctx, s)
	if err == nil {
		heart.Go(func() { c.lanes.Fail(c.beat(ctx, interval)) })
		err = c.serve(ctx)
		_ = c.lanes.Wait()
	}
	status := websocket.CloseStatus(err)
	err = c.lanes.Close(err)
	heart.Wait()
	s = c.progress.safe()
	switch status {
	case 4007, 4009: // a wrong sequence; a session that timed out
		s = session{}
		err = nil
	case 4014:
		err = errNoIntent
	case 4004, 4010, 4011, 4012, 4013:
		s = session{}
		err = fmt.Errorf("%w: Discord's gateway closed with %d", chat.ErrRejected, status)
	}
	l.saveSession(ctx, s)
	return s, err
}

func (c *connection) send(ctx context.Context, op int, data any) error {
	return wsjson.Write(ctx, c.conn, object{"op": op, "d": data})
}

// greet answers the gateway's Hello, and returns the interval between heartbeats.
func (c *connection) greet(ctx context.Context, s session) (time.Duration, error) {
	wait, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	var hello struct {
		Op   int
		Data struct {
			Interval float64 `json:"heartbeat_interval"`
		} `json:"d"`
	}
	if err := wsjson.Read(wait, c.conn, &hello); err != nil {
		return 0, fmt.Errorf("read Discord's greeting: %w", err)
	}
	interval := seconds(hello.Data.Interval / 1000)
	if hello.Op != opHello || interval <= 0 {
		return 0, errors.New("the gateway did not begin with Hello")
	}
	if s.ID != "" {
		return interval, c.send(ctx, opResume, object{"token": c.opts.Token, "session_id": s.ID, "seq": s.Seq})
	}
	return interval, c.send(ctx, opIdentify, object{
		"token": c.opts.Token, "intents": intents, "properties": object{"os": runtime.GOOS, "browser": "belay", "device": "belay"},
	})
}

// beat sends heartbeats until one goes unanswered, and saves the session as it goes.
func (c *connection) beat(ctx context.Context, interval time.Duration) error {
	saved := c.progress.safe()
	for pause := rand.N(interval); retry.Sleep(ctx, pause) == nil; pause = interval {
		if c.awaiting.Swap(true) {
			return errors.New("the connection to Discord went silent")
		}
		s := c.progress.safe()
		// If the connection is broken, the reader learns why.
		_ = c.send(ctx, opHeartbeat, s.Seq)
		if s != saved {
			c.saveSession(ctx, s)
			saved = s
		}
	}
	return ctx.Err()
}

func (c *connection) serve(ctx context.Context) error {
	for live := false; ; {
		var f frame
		if err := wsjson.Read(ctx, c.conn, &f); err != nil {
			return fmt.Errorf("read from Discord: %w", err)
		}
		switch f.Op {
		case opHeartbeat:
			_ = c.send(ctx, opHeartbeat, c.progress.safe().Seq)
		case opHeartbeatAck:
			c.awaiting.Store(false)
		case opReconnect:
			return nil
		case opInvalidSession:
			if string(f.Data) != "true" {
				c.progress.reset(session{})
			}
			return nil
		case opDispatch:
			c.dispatch(ctx, f)
			switch {
			case live:
			case f.Event == "READY":
				live = true
				c.lanes.CatchUp(c.host, c.catchUp)
			case f.Event == "RESUMED":
				live = true
				c.lanes.Recheck(c.host, c.catchUp) // the gateway does not promise every event
			}
		}
	}
}

func (c *connection) dispatch(ctx context.Context, f frame) {
	var ready struct {
		ID  string `json:"session_id"`
		URL string `json:"resume_gateway_url"`
	}
	if f.Event == "READY" && json.Unmarshal(f.Data, &ready) == nil {
		c.progress.reset(session{ready.ID, ready.URL, f.Seq})
		c.saveSession(ctx, c.progress.safe())
	}
	handle, keys := c.route(f)
	c.progress.note(f.Seq, handle != nil)
	if handle == nil {
		return
	}
	c.lanes.Go(func(ctx context.Context) error {
		err := handle(ctx)
		c.progress.note(f.Seq, err != nil)
		return err
	}, keys...)
}
