package fakechat

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
)

// Socket is the server's end of a WebSocket. Sending never waits, so it may be done under the lock.
type Socket struct {
	conn   *websocket.Conn
	ctx    context.Context
	cancel context.CancelFunc
	out    chan func()
}

// Accept upgrades a request, or returns nil. The caller must call Cut.
func (c *Core) Accept(w http.ResponseWriter, r *http.Request, maxFrameBytes int64) *Socket {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{OriginPatterns: []string{"api.slack.com"}})
	if err != nil {
		return nil
	}
	conn.SetReadLimit(maxFrameBytes)
	s := &Socket{conn: conn, out: make(chan func(), 1<<14)}
	s.ctx, s.cancel = context.WithCancel(c.Ctx)
	go func() {
		defer func() { _ = conn.CloseNow() }()
		for {
			select {
			case write := <-s.out:
				write()
			case <-s.ctx.Done():
				return
			}
		}
	}()
	return s
}

// Read returns the next frame.
func (s *Socket) Read() ([]byte, error) {
	_, data, err := s.conn.Read(s.ctx)
	return data, err
}

// Send queues a frame of JSON. A peer that falls too far behind is cut off.
func (s *Socket) Send(frame any) {
	data := JSON(frame)
	s.queue(func() { _ = s.conn.Write(s.ctx, websocket.MessageText, data) })
}

// Close closes the connection with a code, after what is queued.
func (s *Socket) Close(code int, reason string) {
	s.queue(func() { _ = s.conn.Close(websocket.StatusCode(code), reason) })
}

// Cut drops the connection without a word.
func (s *Socket) Cut() { s.cancel() }

func (s *Socket) queue(write func()) {
	select {
	case s.out <- write:
	default:
		s.Cut()
	}
}
