// Package model is an agent loop on a model's API.
//
// The log is its only memory. Each request is built by one function from the
// session's turns, the running one included, so any owner sends the model the
// same history, and can carry on a turn that another began. Between turns an
// agent holds no history, process or connection.
//
// Servers differ in what they accept, and say so only by refusing. A refused
// request is changed and sent again (adapt.go, remedies.go). The change that the
// server accepts is logged as a memo, and so shapes later requests on any owner.
package model

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/model/tools"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/retry"
)

// Config is one configured agent. Only Client and Model are required.
type Config struct {
	Name   string
	Client llm.Client
	// Server tells one server from another in the log, so it must hold no secret.
	Server string
	// Secret is kept out of the reasons for failures, in case a server repeats it.
	Secret string
	Model  string
	// Models, if there are any, are the only others that people may choose.
	Models            map[string]Model
	System, Reasoning string
	MaxTokens         int64
	ContextSize       int64
	MaxRounds         int

	// Tools names the built-in tools, and "editor_mcp" for a client's servers.
	Tools []string
	MCP   []events.MCPServer
	// MCPTools has, for some of those servers, the only tools to offer.
	MCPTools map[string][]string
	// Program runs the shell tool. Its wrapper also runs MCP servers, and its sandbox the file tools too.
	Program agents.Program
}

// Model is what is known of a model.
type Model struct {
	ContextSize int64
}

type driver struct {
	Config
	sleep    func(context.Context, time.Duration) error
	pictures pictures
}

// New returns a driver.
func New(c Config) agents.Driver {
	c.ContextSize = cmp.Or(c.ContextSize, 128_000)
	c.MaxRounds = cmp.Or(c.MaxRounds, 100)
	return &driver{Config: c, sleep: retry.Sleep}
}

func (*driver) Resident() bool { return false }

func (d *driver) Sandbox() *sandbox.Policy { return d.Program.Sandbox }

func (d *driver) Start(_ context.Context, launch agents.Launch) (agents.Agent, error) {
	return &agent{driver: d, launch: launch}, nil
}

var errClosed = errors.New("the agent was closed")

type agent struct {
	*driver
	launch agents.Launch

	mu     sync.Mutex
	closed bool
	abort  func() error // ends the running turn, if there is one, and its processes
}

func (a *agent) Close() error {
	a.mu.Lock()
	abort := a.abort
	a.closed = true
	a.mu.Unlock()
	if abort == nil {
		return nil
	}
	return abort()
}

// hold sets abort, and reports whether the agent is still open.
func (a *agent) hold(abort func() error) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.abort = abort
	return !a.closed
}

func (a *agent) Run(ctx context.Context, asked agents.Turn) error {
	ctx, cancel := context.WithCancelCause(ctx)
	box := tools.New(a.launch.Workspace, a.Program, a.Tools)
	abort := func() error {
		cancel(errClosed)
		return box.Close()
	}
	open := a.hold(abort)
	defer a.hold(nil)
	defer abort() //nolint:errcheck // A process that cannot be killed does not undo the turn.
	if !open {
		return agents.ErrGone
	}
	t, err := a.newTurn(ctx, asked, box)
	if err == nil {
		err = t.run(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

var efforts = []string{"off", "none", "minimal", "low", "medium", "high", "xhigh", "max"}

// choose applies people's options, and describes the agent as it then is.
func (t *turn) choose(options map[string]string) (err error) {
	var models []string
	if len(t.Models) > 0 {
		models = append(slices.Collect(maps.Keys(t.Models)), t.Model)
		slices.Sort(models)
	}
	t.described.Name = t.Name
	pick := func(id, name, preset string, allowed []string) string {
		option := events.Option{ID: id, Name: name, Current: cmp.Or(options[id], preset)}
		if len(allowed) > 0 && !slices.Contains(allowed, option.Current) {
			err = events.ErrUnsupported.With("the %s cannot be %q; choose one of %s",
				id, option.Current, strings.Join(allowed, ", "))
			option.Current = preset
		}
		for _, value := range allowed {
			option.Choices = append(option.Choices, events.Choice{ID: value, Label: value})
		}
		t.described.Options = append(t.described.Options, option)
		return option.Current
	}
	t.model = pick("model", "Model", t.Model, slices.Compact(models))
	t.reasoning = pick("reasoning", "Reasoning", cmp.Or(t.Reasoning, "off"), efforts)
	if t.reasoning == "off" {
		t.reasoning = ""
	}
	return err
}
