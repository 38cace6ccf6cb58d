package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/belay/belay/events"
)

// Stream reads server-sent events, and reconnects when its connection breaks.
// It is for one goroutine.
type Stream struct {
	conn *Conn
	ctx  context.Context
	// request says where to resume.
	request func() Request
	body    io.ReadCloser
	lines   *bufio.Reader
}

// Stream opens a stream, which lasts until ctx ends or it is closed.
func (c *Conn) Stream(ctx context.Context, request func() Request) (*Stream, error) {
	s := &Stream{conn: c, ctx: ctx, request: request}
	if err := c.retry(ctx, s.connect); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Stream) connect() error {
	body, err := s.conn.open(s.ctx, s.request())
	if err != nil {
		return err
	}
	s.body = body
	s.lines = bufio.NewReader(body)
	return nil
}

// Close drops the connection. Next would make another.
func (s *Stream) Close() {
	if s.body != nil {
		s.body.Close()
		s.body = nil
	}
}

// Next returns the next event's name and data. A heartbeat has neither.
func (s *Stream) Next() (name string, data []byte, err error) {
	err = s.conn.retry(s.ctx, func() (err error) {
		if s.body == nil {
			if err := s.connect(); err != nil {
				return err
			}
		}
		name, data, err = s.read()
		if name == "problem" {
			err = decodeProblem(data)
		}
		if err != nil {
			s.Close()
		}
		return err
	})
	return name, data, err
}

func decodeProblem(data []byte) error {
	p := new(Problem)
	if json.Unmarshal(data, p) != nil {
		return events.ErrUnavailable.With("the stream ended with an error that cannot be read")
	}
	return p
}

// read drops an event that was cut short.
func (s *Stream) read() (name string, data []byte, err error) {
	for alive := false; ; {
		line, err := s.lines.ReadBytes('\n')
		if err != nil {
			return "", nil, s.conn.unreachable(err)
		}
		line = bytes.TrimRight(line, "\r\n")
		field, value, _ := bytes.Cut(line, []byte(": "))
		switch {
		case len(line) == 0 && (data != nil || alive):
			return name, data, nil
		case string(field) == "event":
			name = string(value)
		case string(field) == "data":
			data = value
		default:
			// The comment that opens a stream does not show that it works.
			alive = string(line) == ": alive"
		}
	}
}
