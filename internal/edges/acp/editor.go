package acp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
	"github.com/belay/belay/internal/surface/commands"
)

// exitGrace is how long the editor's last requests get to reach Belay.
const exitGrace = 10 * time.Second

// Config says how to reach Belay, and what new sessions begin with.
type Config struct {
	// Connect is called when Belay is first needed, and again until it succeeds.
	Connect func(context.Context) (*client.Client, *commands.Registry, error)

	Agent, Model string
	Runner       string
	Mode         events.Mode
	Paths        PathMap
	Ask          Ask
	// MaxLine bounds a message from the editor, in bytes. Zero means 64 MiB.
	MaxLine int
}

type object = map[string]any

// editor is one ACP connection.
type editor struct {
	// Fixed.
	cfg  Config
	conn *jsonrpc.Conn
	// present ends when the editor leaves, and with it all waiting and following.
	// ctx ends a little later, so that what the editor has said is still stored.
	present, ctx context.Context
	tasks        sync.WaitGroup

	can atomic.Pointer[capabilities] // nil until initialize

	connecting sync.Mutex
	belay      *client.Client // set once, before any window exists
	registry   *commands.Registry

	mu      sync.Mutex // never held across I/O
	windows map[string]*window
	calls   map[*call]struct{}
}

// call is a request that has yet to be answered.
type call struct {
	*jsonrpc.Request
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
	// window is set, with a place in its line, for requests to an attached session.
	window *window
	place  place
}

// cancelled reports whether the editor took the request back. Leaving does not.
func (c *call) cancelled() bool { return errors.Is(context.Cause(c.ctx), errCancelled) }

// A method returns its result, or nil if it has answered by itself.
type method struct {
	run      func(*editor, *call) (object, error)
	attached bool
}

const methodPrompt = "session/prompt"

var methods = map[string]method{
	"authenticate":              {run: (*editor).authenticate},
	"session/new":               {run: (*editor).newSession},
	"session/load":              {run: (*editor).load},
	"session/resume":            {run: (*editor).load},
	"session/fork":              {run: (*editor).fork},
	"session/list":              {run: (*editor).list},
	"session/close":             {run: (*editor).close},
	"session/delete":            {run: (*editor).delete},
	methodPrompt:                {run: (*editor).prompt, attached: true},
	"session/set_mode":          {run: (*editor).setMode, attached: true},
	"session/set_config_option": {run: (*editor).setOption, attached: true},
}

// Serve speaks to an editor until its input ends, or ctx does. Turns that are
// queued or running go on without it.
func Serve(ctx context.Context, in io.Reader, out io.Writer, cfg Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	present, leave := context.WithCancel(ctx)
	e := &editor{cfg: cfg, ctx: ctx, present: present, windows: map[string]*window{}, calls: map[*call]struct{}{}}
	e.conn = jsonrpc.New(in, out, jsonrpc.Options{
		Handle: e.handle, Junk: func(line []byte) { e.conn.RefuseJunk(line) }, MaxLine: cfg.MaxLine,
	})
	defer e.conn.Close()
	context.AfterFunc(ctx, e.conn.Close)

	err := e.conn.Serve()
	leave()
	defer time.AfterFunc(exitGrace, stop).Stop()
	e.tasks.Wait()
	if errors.Is(err, io.EOF) || errors.Is(err, jsonrpc.ErrClosed) {
		return nil
	}
	return err
}

// handle runs on the reader. It fixes the order of the editor's messages, and
// leaves all that may wait to other goroutines.
func (e *editor) handle(r *jsonrpc.Request) error {
	m, known := methods[r.Method]
	switch {
	case r.ID == nil:
		return e.notified(r)
	case r.Method == "initialize":
		return e.initialize(r)
	case !known:
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "Belay has no method %q", events.Cut(r.Method, 128))
	case e.can.Load() == nil:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "initialize must come before %s", r.Method)
	}
	c := &call{Request: r, done: make(chan struct{})}
	if m.attached {
		id, err := sessionOf(r)
		if err != nil {
			return err
		}
		c.window = e.window(id)
		if c.window == nil {
			return notFound(id, events.ErrNotFound.With("the session %q is not open in this editor; load it first", events.Cut(id, 128)))
		}
		c.place = c.window.line.join()
	}
	c.ctx, c.cancel = context.WithCancelCause(e.ctx)
	e.mu.Lock()
	e.calls[c] = struct{}{}
	e.mu.Unlock()
	e.tasks.Go(func() { e.answer(c, m) })
	return nil
}

func (e *editor) answer(c *call, m method) {
	// A failed write means that the editor has gone, which the reader will see.
	switch result, err := m.run(e, c); {
	case err != nil && c.cancelled():
		_ = c.Fail(e.ctx, errCancelled)
	case err != nil:
		_ = c.Fail(e.ctx, refusal(err, nil))
	case result != nil:
		_ = c.Reply(e.ctx, result)
	}
	e.mu.Lock()
	delete(e.calls, c)
	e.mu.Unlock()
	c.cancel(nil)
	close(c.done)
}

func (e *editor) notified(r *jsonrpc.Request) error {
	var p struct {
		SessionID string
		RequestID json.RawMessage
	}
	if err := r.Decode(&p); err != nil {
		return err
	}
	switch w := e.window(p.SessionID); {
	case r.Method == "$/cancel_request":
		e.cancelCalls(func(c *call) bool { return string(c.ID) == string(p.RequestID) })
	case r.Method == "session/cancel" && w != nil:
		e.cancelPrompts(w)
	}
	return nil
}

func (e *editor) cancelCalls(match func(*call) bool) (cancelled []*call) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for c := range e.calls {
		if match(c) {
			c.cancel(errCancelled)
			cancelled = append(cancelled, c)
		}
	}
	return cancelled
}

// cancelPrompts stops what this editor has sent to a session, and nothing else.
func (e *editor) cancelPrompts(w *window) []*call {
	e.tasks.Go(w.cancelKept)
	return e.cancelCalls(func(c *call) bool { return c.window == w && c.Method == methodPrompt })
}

func (e *editor) window(id string) *window {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.windows[id]
}

func sessionOf(r *jsonrpc.Request) (string, error) {
	var p struct{ SessionID string }
	if err := r.Decode(&p); err != nil {
		return "", err
	}
	if p.SessionID == "" {
		return "", invalid("%s needs a sessionId", r.Method)
	}
	return p.SessionID, nil
}
