package jsonrpc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Serve reads until the connection ends, and returns [Conn.Err]. Call it once.
func (c *Conn) Serve() error {
	r := bufio.NewReaderSize(c.r, 64<<10)
	for c.reading.Err() == nil {
		line, err := readLine(r, c.opts.MaxLine)
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) > 0 && c.reading.Err() == nil {
			c.dispatch(line)
		}
		if err != nil {
			c.stopReading(err)
		}
	}
	return c.Err()
}

// readLine keeps no buffer between calls, so one huge line is not paid for twice.
func readLine(r *bufio.Reader, limit int) ([]byte, error) {
	var long []byte
	for {
		piece, err := r.ReadSlice('\n')
		piece = bytes.TrimSuffix(piece, []byte("\n"))
		if len(long)+len(piece) > limit {
			return nil, fmt.Errorf("%w of %d bytes", ErrLineTooLong, limit)
		}
		more := errors.Is(err, bufio.ErrBufferFull)
		if long == nil && !more {
			return piece, err
		}
		long = append(long, piece...)
		if !more {
			return long, err
		}
	}
}

func (c *Conn) dispatch(line []byte) {
	if c.opts.Take != nil && c.opts.Take(line) {
		return
	}
	m, ok := decode(line)
	switch {
	case ok && m.Method != "":
		c.handle(&Request{ID: m.ID, Method: m.Method, Params: m.Params, conn: c})
	case ok && m.ID != nil:
		switch respond := c.take(callOf(m.ID)); {
		case respond == nil: // the caller gave up
		case m.Error != nil:
			respond(nil, m.Error)
		default:
			respond(m.Result, nil)
		}
	case c.failCall(line):
	case c.opts.Junk != nil:
		c.opts.Junk(line)
	}
}

// callOf allows for peers that echo a numeric id as a string.
func callOf(id json.RawMessage) string { return string(bytes.Trim(id, `"`)) }

// failCall ends the call that a malformed response names, since no other
// response will come. It reports whether there was one.
func (c *Conn) failCall(line []byte) bool {
	var m struct {
		Version           string `json:"jsonrpc"`
		ID, Method, Error json.RawMessage
	}
	if json.Unmarshal(line, &m) != nil || m.Version != "2.0" || m.Method != nil {
		return false
	}
	respond := c.take(callOf(m.ID))
	switch {
	case respond == nil:
		return false
	case m.Error == nil || string(m.Error) == "null":
		respond(nil, Errorf(CodeInternal, "the response has neither a result nor an error"))
	default:
		respond(nil, Errorf(CodeInternal, "the response has a malformed error: %.500s", m.Error))
	}
	return true
}

func (c *Conn) handle(r *Request) {
	var err error
	if c.opts.Handle != nil {
		err = c.opts.Handle(r)
	} else {
		err = Errorf(CodeMethodNotFound, "unknown method %s", r.Method)
	}
	if err != nil && r.claim() {
		c.refuse(r.ID, err)
	}
}

// RefuseJunk tells the peer that a line given to [Options.Junk] was not
// understood, as a server should. It does not wait for the write.
func (c *Conn) RefuseJunk(line []byte) {
	switch _, ok := decode(line); {
	case ok: // an error response, which is never answered
	case json.Valid(line):
		c.refuse(json.RawMessage("null"), Errorf(CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message"))
	default:
		c.refuse(json.RawMessage("null"), Errorf(CodeParse, "the line is not JSON"))
	}
}

// refuse only queues its answer: the peer may not read until it has finished
// writing, and it cannot finish unless the reader goes on.
func (c *Conn) refuse(id json.RawMessage, cause error) {
	line, err := outgoing{ID: id, Error: asError(cause)}.encode()
	if err != nil {
		line, _ = outgoing{ID: id, Error: Errorf(CodeInternal, "%v", cause)}.encode()
	}
	select {
	case c.writes <- write{context.Background(), line, make(chan error, 1)}:
	case <-c.writing.Done():
	}
}
