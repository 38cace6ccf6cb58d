// Package jsonrpc is a JSON-RPC 2.0 connection with one message to a line, for
// either side of ACP. It has no batches, as ACP has none.
//
// One goroutine reads. It hands over requests, notifications and responses in
// the order that they arrived, and reads no further until the receiver returns,
// so a slow receiver slows the peer and nothing piles up. Another goroutine
// writes, so a peer that does not read delays no cancellation and no Close.
//
// The ACP SDK's connection is not used because it disconnects when a thousand
// notifications are waiting or a line passes 10 MiB, and drops unknown fields.
package jsonrpc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"sync"
)

// DefaultMaxLine is the longest line read, unless [Options] says otherwise.
const DefaultMaxLine = 64 << 20

// Options say what to do with the peer's messages. The functions run on the
// reader, so they must not wait for a response.
type Options struct {
	// Take, if set, sees each line first, and reports whether it has dealt with it.
	// It is for a notification that comes very often. The bytes are valid until it returns.
	Take func(line []byte) bool
	// Handle receives each request and notification. If it returns an error,
	// that answers the request; otherwise it must arrange an answer itself.
	// Without it, every method is unknown.
	Handle func(*Request) error
	// Junk receives each line that is not a JSON-RPC message, and each error
	// response that names no request. A malformed response to a waiting call
	// fails that call instead. The bytes are valid until it returns.
	Junk func(line []byte)
	// MaxLine is in bytes, without the newline.
	MaxLine int
}

// Conn is one side of a connection. It is safe for concurrent use.
type Conn struct {
	// Fixed.
	r      io.Reader
	w      io.Writer
	opts   Options
	writes chan write
	// reading ends with the peer's output, and writing only with Close: a peer
	// that has said its last may still wait for answers.
	reading     context.Context
	stopReading context.CancelCauseFunc
	writing     context.Context
	stopWriting context.CancelFunc
	closeOnce   sync.Once

	mu      sync.Mutex
	lastID  uint64
	pending map[string]func(json.RawMessage, error)
}

type write struct {
	ctx  context.Context
	line []byte
	done chan error // has room for the outcome
}

// New returns a connection that can send at once, and receives while
// [Conn.Serve] runs. The caller must Close it.
func New(r io.Reader, w io.Writer, opts Options) *Conn {
	opts.MaxLine = cmp.Or(max(opts.MaxLine, 0), DefaultMaxLine)
	c := &Conn{r: r, w: w, opts: opts, writes: make(chan write, 64), pending: map[string]func(json.RawMessage, error){}}
	c.reading, c.stopReading = context.WithCancelCause(context.Background())
	c.writing, c.stopWriting = context.WithCancel(context.Background())
	go c.writeLoop()
	return c
}

// Done is closed once the peer's last message has been handled, or by Close.
func (c *Conn) Done() <-chan struct{} { return c.reading.Done() }

// Err says why Done is closed: [io.EOF], [ErrClosed], [ErrLineTooLong] or a
// failure to read. Until then it is nil.
func (c *Conn) Err() error { return context.Cause(c.reading) }

// Close fails whatever is waiting, and closes the reader and writer if they can
// be closed. It does not wait for a handler that is running.
func (c *Conn) Close() {
	c.closeOnce.Do(func() {
		c.stopReading(ErrClosed)
		c.stopWriting()
		for _, end := range []any{c.w, c.r} {
			if closer, ok := end.(io.Closer); ok {
				closer.Close()
			}
		}
	})
}

// Notify sends a notification, and returns once it is written.
func (c *Conn) Notify(ctx context.Context, method string, params any) error {
	line, err := outgoing{Method: method, Params: params}.encode()
	if err != nil {
		return err
	}
	return c.write(ctx, line)
}

// Send sends a request, and returns once it is written. The reader calls
// respond with the result or an [*Error], after everything that the peer sent
// before it and before everything after. If the connection ends first, respond
// is never called: wait on [Conn.Done] too.
func (c *Conn) Send(
	ctx context.Context, method string, params any, respond func(result json.RawMessage, err error),
) error {
	_, err := c.send(ctx, method, params, respond)
	return err
}

// Start is [Conn.Send] for a request that may be taken back. It returns the
// request's id, for telling the peer so, and a function that drops the response.
func (c *Conn) Start(
	ctx context.Context, method string, params any, respond func(result json.RawMessage, err error),
) (id json.RawMessage, forget func(), err error) {
	key, err := c.send(ctx, method, params, respond)
	return json.RawMessage(key), func() { c.take(key) }, err
}

// Call sends a request and decodes the response into result, unless that is nil.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	var raw json.RawMessage
	answered := make(chan error, 1)
	id, err := c.send(ctx, method, params, func(r json.RawMessage, err error) {
		raw = r
		answered <- err
	})
	if err != nil {
		return err
	}
	defer func() { c.take(id) }()
	select {
	case err = <-answered:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.Done():
		if len(answered) == 0 {
			return c.Err()
		}
		err = <-answered
	}
	if err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(raw, result); err != nil {
		return fmt.Errorf("the result of %s is malformed: %w", method, err)
	}
	return nil
}

func (c *Conn) send(
	ctx context.Context, method string, params any, respond func(json.RawMessage, error),
) (string, error) {
	c.mu.Lock()
	c.lastID++
	id := strconv.FormatUint(c.lastID, 10)
	c.pending[id] = respond
	c.mu.Unlock()

	line, err := outgoing{ID: json.RawMessage(id), Method: method, Params: params}.encode()
	if err == nil {
		err = c.write(ctx, line)
	}
	if err != nil {
		c.take(id)
	}
	return id, err
}

func (c *Conn) take(id string) func(json.RawMessage, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	respond := c.pending[id]
	delete(c.pending, id)
	return respond
}

// write waits for a line to be written. If ctx ends first, a line that has been
// begun is still finished, and any other is dropped.
func (c *Conn) write(ctx context.Context, line []byte) error {
	queue := c.writes
	done := make(chan error, 1)
	for {
		select {
		case queue <- write{ctx, line, done}:
			queue = nil
		case err := <-done:
			return err
		case <-ctx.Done():
			return outcome(done, ctx.Err())
		case <-c.writing.Done():
			return outcome(done, ErrClosed)
		}
	}
}

// outcome prefers what became of a write to the reason for no longer waiting.
func outcome(done <-chan error, otherwise error) error {
	select {
	case err := <-done:
		return err
	default:
		return otherwise
	}
}

func (c *Conn) writeLoop() {
	var broken error // after part of a line, no later line would make sense
	for {
		select {
		case <-c.writing.Done():
			return
		case w := <-c.writes:
			err := cmp.Or(broken, w.ctx.Err())
			if c.writing.Err() != nil {
				err = ErrClosed
			}
			if err == nil {
				var n int
				if n, err = c.w.Write(w.line); err != nil {
					broken = fmt.Errorf("%w: %w", ErrNotSent, err)
					// A peer may act on a message that lacks only its newline.
					if n < len(w.line)-1 {
						err = broken
					}
				}
			}
			w.done <- err
		}
	}
}
