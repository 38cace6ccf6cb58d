// Package socket carries whole messages over a WebSocket, for both ends of a
// remote runner's link. Sending never blocks, and a peer that has gone without a
// word, as a sleeping laptop does, is noticed by its silence.
package socket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/transport/relay"
)

const (
	// A heartbeat is an empty message. Any byte counts as one, so a slow link is not a silent one.
	heartbeat = 2 * time.Second
	silence   = 8 * time.Second
	// maxQueued bytes may wait to be sent. Later messages are dropped, as any network may drop them.
	maxQueued = 16 << 20
)

var errSilent = errors.New("nothing came over the link for " + silence.String())

// Socket is one end of a link. Only one goroutine may call Receive.
type Socket struct {
	conn   *websocket.Conn
	ctx    context.Context
	cancel context.CancelCauseFunc
	// ready holds word that the queue has grown.
	ready chan struct{}

	mu     sync.Mutex
	queue  [][]byte
	queued int
	// writing is set while a message that has left the queue is being sent.
	writing bool
}

// New takes a connection over, until Close.
func New(conn *websocket.Conn) *Socket {
	conn.SetReadLimit(relay.MaxMessage)
	s := &Socket{conn: conn, ready: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	go s.write()
	return s
}

// Close ends the link at once. It may be called again.
func (s *Socket) Close() {
	s.cancel(errors.New("the link was closed"))
	_ = s.conn.CloseNow() // it may be closed already
}

// Flush gives the queue a second to be sent, and then says goodbye.
func (s *Socket) Flush() {
	defer time.AfterFunc(time.Second, s.Close).Stop()
	_ = retry.Poll(s.ctx, func() (bool, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.queue) == 0 && !s.writing, nil
	})
	_ = s.conn.Close(websocket.StatusGoingAway, "") // the peer may have gone first
}

// Send queues a message, and keeps it.
func (s *Socket) Send(message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queued+len(message) > maxQueued {
		return
	}
	s.queue = append(s.queue, message)
	s.queued += len(message)
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *Socket) write() {
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for s.ctx.Err() == nil {
		select {
		case <-s.ready:
		case <-beat.C:
			s.Send(nil)
		case <-s.ctx.Done():
		}
		for message, ok := s.next(); ok; message, ok = s.next() {
			if err := s.conn.Write(s.ctx, websocket.MessageBinary, message); err != nil {
				s.cancel(err)
				return
			}
		}
	}
}

func (s *Socket) next() (message []byte, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing = len(s.queue) > 0
	if !s.writing {
		return nil, false
	}
	message = s.queue[0]
	s.queue[0] = nil
	s.queue = s.queue[1:]
	s.queued -= len(message)
	return message, true
}

// Receive returns the next message, which is empty for a heartbeat. Any error is final.
func (s *Socket) Receive() ([]byte, error) {
	watchdog := time.AfterFunc(silence, func() { s.cancel(errSilent) })
	defer watchdog.Stop()
	var message bytes.Buffer
	_, body, err := s.conn.Reader(s.ctx)
	for err == nil {
		watchdog.Reset(silence)
		_, err = io.CopyN(&message, body, 8<<10)
	}
	switch {
	case s.ctx.Err() != nil:
		return nil, context.Cause(s.ctx)
	case body != nil && err == io.EOF: //nolint:errorlint // one that wraps it is the connection's end, not the message's
		return message.Bytes(), nil
	}
	return nil, err
}
