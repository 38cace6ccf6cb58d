package acp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/jsonrpc"
)

// agent is one process that holds one session.
type agent struct {
	// Fixed.
	config  Config
	launch  agents.Launch
	process *proc.Process
	conn    *jsonrpc.Conn
	secrets secrets
	log     tail
	logged  chan struct{} // closed once log has all of standard error
	// life ends with the connection, or when the agent is given up; its cause says why.
	life context.Context
	end  context.CancelCauseFunc

	drifted      chan struct{} // wakes guardMode
	listed       chan struct{} // closed once the agent has listed its commands
	settingMode  sync.Mutex    // held while the mode is put right
	replayLength atomic.Int64  // updates dropped as replay
	// limitResets is when a spent allowance comes back, in Unix seconds, if the agent has said.
	limitResets atomic.Int64
	atWork      sync.Map // has the session id of each sub-agent that is running
	// turn is nil between turns. It changes only under the order lock.
	turn atomic.Pointer[turn]

	// The reader alone uses this.
	pieces pieces

	// Set by the reader while the agent starts, then fixed.
	about     initializeResult
	quirks    quirks
	sessionID string

	// Run alone uses these.
	fresh   bool // the agent's session may lack the earlier turns
	applied map[string]choice

	// order is held from a change below until the host has been told of it. The
	// host may block, so stopping a turn and Close never take it.
	order     sync.Mutex
	replaying bool
	handle    handle
	attach    *events.AgentAttached // to report once the agent shows that it has the prompt
	known     bool                  // the host has the handle
	primed    bool
	settings  settings
	commands  []events.AgentCommand
	described *events.AgentDescribed
	tools     map[string]*toolCall
	meter     meter
	title     string
	message   string // the id for text that has none
	// countsTokens says that this process has reported tokens for some prompt.
	countsTokens bool
	// prompted says that this process has been sent a prompt. busy says that it has
	// reported itself at work, which not every agent does.
	prompted, busy bool
	// turnBegun is closed, if the reader waits for it, when a turn begins.
	turnBegun  chan struct{}
	background background
	endedCalls endedCalls
	planning   planning
	plans      plans
	compaction *compaction
	subagents  map[string]*subagent // by session id
}

var errClosed = errors.New("the agent was closed")

func spawn(config Config, launch agents.Launch) (*agent, error) {
	process, err := proc.Start(config.Program, launch.Workspace)
	if err != nil {
		return nil, events.ErrAgentFailed.Wrap(err)
	}
	a := &agent{
		config: config, launch: launch, process: process, secrets: secretsOf(config.Program, launch.MCP),
		logged: make(chan struct{}), drifted: make(chan struct{}, 1), listed: make(chan struct{}),
		applied: map[string]choice{}, tools: map[string]*toolCall{}, subagents: map[string]*subagent{},
	}
	a.life, a.end = context.WithCancelCause(context.Background())
	output := agents.Paced(process.Stdout, launch.Host)
	a.conn = jsonrpc.New(output, process.Stdin, jsonrpc.Options{
		Take:    a.takePiece,
		Handle:  a.receive,
		Junk:    a.junk,
		MaxLine: config.MaxLine,
	})
	go func() {
		defer close(a.logged)
		_, _ = io.Copy(&a.log, process.Stderr) // The log is only for error messages.
	}()
	go func() {
		// The output ends when the process does, even if a descendant held it open.
		a.end(a.conn.Serve())
		a.reportLostTasks()
		_, _ = io.Copy(io.Discard, process.Stdout) // Reading to the end releases the pipe.
	}()
	return a, nil
}

// Close kills the agent. Closing its input is not enough: several ignore that.
func (a *agent) Close() error {
	a.abandon(errClosed)
	return a.process.Kill()
}

// abandon stops listening to the agent, and fails whatever waits for it with cause.
func (a *agent) abandon(cause error) {
	a.end(cause)
	a.conn.Close()
}

func (a *agent) gone() bool {
	select {
	case <-a.process.Done():
		return true
	default:
		return a.life.Err() != nil
	}
}

// emit tells the host. Without a host there is nobody to work for.
func (a *agent) emit(body events.Body) {
	if a.life.Err() != nil {
		return
	}
	if err := a.launch.Host.Emit(body); err != nil {
		a.abandon(err)
	}
}

func (a *agent) notice(code, format string, args ...any) {
	a.emit(events.Notice{Code: code, Text: a.secrets.hide(fmt.Sprintf(format, args...))})
}

// receive runs on the reader.
func (a *agent) receive(r *jsonrpc.Request) error {
	switch {
	case a.config.receive != nil:
		return a.config.receive(r)
	case r.Method == "session/update":
		a.update(r.Params)
		if r.ID == nil {
			return nil
		}
	case r.Method == "_claude/sdkMessage" && r.ID == nil:
		a.claudeMessage(r.Params)
		return nil
	case r.Method == "$/cancel_request" && r.ID == nil:
		a.cancelRequest(r)
		return nil
	case r.Method == "session/request_permission" && r.ID != nil:
		return a.askPermission(r)
	case r.Method == "elicitation/create" && r.ID != nil:
		return a.askQuestions(r)
	}
	// OpenCode asks to write files although we offer no file system. Refused, it writes them itself.
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "Belay does not offer the request %s", r.Method)
}

// junk passes over log text. A damaged message is another matter: it may have
// been part of the reply, or the end of the turn.
func (a *agent) junk(line []byte) {
	if bytes.Contains(line, []byte(`{"jsonrpc"`)) {
		a.abandon(fmt.Errorf("it sent a message that cannot be used: %q", events.Cut(a.secrets.hide(string(line)), 200)))
		return
	}
	fmt.Fprintf(&a.log, "%s\n", line)
}

// call makes a request, and has the reader apply the result under the order
// lock, so that the agent's later updates find it in place.
func call[T any](ctx context.Context, a *agent, method string, params any, apply func(T)) error {
	answered, err := send(ctx, a, method, params, apply)
	if err != nil {
		return err
	}
	return a.await(ctx, answered)
}

func send[T any](ctx context.Context, a *agent, method string, params any, apply func(T)) (<-chan error, error) {
	answered := make(chan error, 1)
	return answered, a.conn.Send(ctx, method, params, func(raw json.RawMessage, err error) {
		if err == nil {
			var result T
			decodeLeniently(raw, &result)
			a.order.Lock()
			apply(result)
			a.order.Unlock()
		}
		answered <- err
	})
}

func (a *agent) await(ctx context.Context, answered <-chan error) error {
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-a.life.Done():
		// An agent may answer and then exit at once.
		if cause := context.Cause(a.life); len(answered) == 0 || !errors.Is(cause, io.EOF) {
			return cause
		}
		return <-answered
	}
}

// decodeLeniently fills what it can. The connection has checked the syntax, and
// one field of an unexpected type is no reason to lose the others.
func decodeLeniently(raw json.RawMessage, v any) { _ = json.Unmarshal(raw, v) }

// object is a JSON object to send.
type object = map[string]any
