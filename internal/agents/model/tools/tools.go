// Package tools holds what the model agent can do. A call is first prepared,
// which only reads its arguments, and is run once the session has allowed it.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/lazy"
)

// maxOutput is the most that a model is given from one call.
const maxOutput = 32 << 10

// Call is a prepared call. Exactly one of Err, Questions and Run is to be used.
type Call struct {
	// Tool is all that people and policy need to judge the call.
	Tool events.Tool
	// Err says what is wrong with the call, for the model.
	Err       error
	Questions []events.Question
	// Run may report output as it comes, on the goroutine that called it.
	Run func(ctx context.Context, progress func(string)) (string, error)
}

type tool struct {
	llm.Tool
	prepare func(*Box, *Call) error
}

// Box is one turn's tools. Only Close is safe to call concurrently.
type Box struct {
	workspace string
	program   agents.Program
	tools     []tool

	mu      sync.Mutex
	closed  bool
	closers []func() error
}

// New returns a box with the named built-in tools. program runs the shell.
func New(workspace string, program agents.Program, names []string) *Box {
	b := &Box{workspace: workspace, program: program}
	for _, t := range []tool{readTool, searchTool, editTool, shellTool, askTool} {
		if slices.Contains(names, t.Name) {
			b.tools = append(b.tools, t)
		}
	}
	return b
}

// Close returns once every process that the box started is dead.
func (b *Box) Close() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, closer := range b.closers {
		err = errors.Join(err, closer())
	}
	b.closed = true
	b.closers = nil
	return err
}

// List is what the model is offered.
func (b *Box) List() (list []llm.Tool) {
	for _, t := range b.tools {
		list = append(list, t.Tool)
	}
	return list
}

var notInName = lazy.Regexp(`[^\w-]`)

// SafeName is one that every API accepts, in a history as well.
func SafeName(name string) string {
	name = cmp.Or(notInName().ReplaceAllString(name, "_"), "unnamed")
	if len(name) > 64 {
		return name[:55] + "_" + events.Digest([]byte(name))[:8]
	}
	return name
}

func (b *Box) find(name string) int {
	return slices.IndexFunc(b.tools, func(t tool) bool { return t.Name == name })
}

// Prepare reads a call that the model made.
func (b *Box) Prepare(block llm.Block) Call {
	name := SafeName(block.Name)
	input := cmp.Or(strings.TrimSpace(strings.ToValidUTF8(block.Text, "\uFFFD")), "{}")
	c := Call{Tool: events.Tool{
		ID:     block.ID,
		Name:   name,
		Title:  name,
		Kind:   "other",
		Status: events.ToolPending,
		Input:  input,
	}}
	if i := b.find(name); i < 0 {
		c.Err = fmt.Errorf("there is no tool named %s", name)
	} else {
		c.Err = b.tools[i].prepare(b, &c)
	}
	return c
}

func (c *Call) decode(args any) error {
	if err := json.Unmarshal([]byte(c.Tool.Input), args); err != nil {
		return fmt.Errorf("the arguments do not fit the tool's schema: %w", err)
	}
	return nil
}

type object = map[string]any

func schema(properties object, required ...string) object {
	return object{"type": "object", "properties": properties, "required": required}
}

func field(kind, description string) object { return object{"type": kind, "description": description} }
