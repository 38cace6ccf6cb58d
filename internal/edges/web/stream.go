package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/transport/wire"
)

const (
	// A reader that takes longer than stall over one piece is dropped. It loses
	// nothing, since it resumes by the id of the last event that it has.
	stall = time.Minute
	piece = 64 << 10
)

func send(w http.ResponseWriter, data []byte) error {
	control := http.NewResponseController(w)
	for part := range slices.Chunk(data, piece) {
		_ = control.SetWriteDeadline(time.Now().Add(stall))
		if _, err := w.Write(part); err != nil {
			return context.Canceled
		}
	}
	return nil
}

// stream writes server-sent events. It buffers nothing of its own.
type stream struct {
	*call
	beat *time.Ticker
}

// stream answers with what run writes. An error from run is the last event, a problem.
func (c *call) stream(run func(*stream) error) error {
	intake.Release(c.r)
	c.streams.Inc()
	defer c.streams.Dec()
	c.w.Header().Set("Content-Type", string(eventStream))
	c.w.Header().Set("X-Accel-Buffering", "no")
	if c.r.Method == http.MethodHead {
		return nil
	}
	s := &stream{call: c, beat: time.NewTicker(wire.Heartbeat)}
	defer s.beat.Stop()
	err := s.write([]byte(": open\n\n"))
	if err == nil {
		err = run(s)
	}
	if err != nil {
		_ = send(c.w, named("problem", c.problem(err))) // the reader may have gone
	}
	return nil
}

func named(event string, data any) []byte {
	return fmt.Appendf(nil, "event: %s\ndata: %s\n\n", event, plain.JSON(data))
}

func (s *stream) write(frame []byte) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if err := s.stillAdmitted(); err != nil {
		return err
	}
	return send(s.w, frame)
}

// wait flushes, and keeps the connection alive until there is news.
func (s *stream) wait(news <-chan struct{}) error {
	for {
		if http.NewResponseController(s.w).Flush() != nil {
			return context.Canceled
		}
		select {
		case <-news:
			return nil
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		case <-s.beat.C:
			if err := s.write([]byte(": alive\n\n")); err != nil {
				return err
			}
		}
	}
}
