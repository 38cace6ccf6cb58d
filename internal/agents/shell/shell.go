// Package shell is the agent that needs no model: it asks permission to run
// each prompt as a command, and replies with the command's output.
//
// Turns share only the workspace. Each has a new shell with empty input, and
// whatever it leaves running is killed when it ends.
package shell

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/sandbox"
)

const cannotContinue = "The shell cannot know how much of the lost command was done, so it ran nothing. " +
	"Check the workspace, and send the command again if it is needed."

var errClosed = errors.New("the shell was closed")

// New returns a driver that appends each prompt to program's command, which
// defaults to "/bin/sh -c", or cmd on Windows.
func New(program agents.Program) agents.Driver {
	if len(program.Command) == 0 {
		program.Command = defaultCommand()
	}
	return driver{program}
}

type driver struct{ program agents.Program }

func (driver) Resident() bool { return false }

func (d driver) Sandbox() *sandbox.Policy { return d.program.Sandbox }

func (d driver) Start(_ context.Context, launch agents.Launch) (agents.Agent, error) {
	a := &agent{program: d.program, launch: launch}
	a.life, a.end = context.WithCancel(context.Background())
	if launch.Instructions == "" {
		return a, nil
	}
	ignored := events.Notice{Code: "instructions_ignored", Text: "The shell has no use for the session's instructions."}
	return a, launch.Host.Emit(ignored)
}

// TakesInstructions keeps them from being run as a command.
func (*agent) TakesInstructions() bool { return true }

type agent struct {
	program agents.Program
	launch  agents.Launch
	life    context.Context // ends at Close
	end     context.CancelFunc

	// mu is held while a command starts, so that Close misses none.
	mu      sync.Mutex
	command *command
}

func (a *agent) Close() error {
	a.end()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.command == nil {
		return nil
	}
	return a.command.kill()
}

func (a *agent) Run(ctx context.Context, turn agents.Turn) error {
	text := turn.Prompt.Text
	switch {
	case a.life.Err() != nil:
		return agents.ErrGone
	case turn.Kind == events.KindCompress:
		return events.ErrUnsupported.With("the shell has no context to compress")
	case turn.Kind == events.KindContinue:
		return a.say(cannotContinue)
	case turn.Prompt.Literal:
		return events.ErrUnsupported.With("the prompt holds text from outside, such as a webhook's payload, and the shell never runs that; choose another agent")
	case strings.TrimSpace(text) == "":
		return events.ErrUnsupported.With("the shell needs a command to run")
	case strings.ContainsRune(text, 0):
		return events.ErrUnsupported.With("the shell cannot run a command that holds a NUL byte")
	}
	files, err := a.place(ctx, turn.Prompt.Attachments)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.life, func() { cancel(errClosed) })()

	tool := events.Tool{
		ID:      fmt.Sprintf("shell-%d", turn.Generation),
		Name:    "shell",
		Kind:    "execute",
		Title:   text,
		Command: text,
	}
	err = a.permit(ctx, tool)
	if err == nil {
		err = a.execute(ctx, tool, files)
	}
	if err != nil {
		tool.Output = err.Error()
		_ = a.report(tool, events.ToolFailed) // The first error is the one to tell.
		return err
	}
	return a.report(tool, events.ToolCompleted)
}

// permit returns nil only if the call was allowed.
func (a *agent) permit(ctx context.Context, tool events.Tool) error {
	tool.Status = events.ToolPending
	if err := a.report(tool, tool.Status); err != nil {
		return err
	}
	gate := a.launch.Host.Ask(agents.Request{Tool: &tool})
	verdict, err := gate.Wait(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		gate.Withdraw(err.Error())
		return err
	}
	gate.Delivered()
	switch {
	case verdict.Verdict == events.Allow:
		return nil
	case verdict.Reason != "" && verdict.By != nil: // any other reason repeats the verdict
		return events.ErrDenied.With("the command was %s: %s", verdict, verdict.Reason)
	}
	return events.ErrDenied.With("the command was %s", verdict)
}

func (a *agent) execute(ctx context.Context, tool events.Tool, variables map[string]string) error {
	if err := a.report(tool, events.ToolRunning); err != nil {
		return err
	}
	cmd, err := a.start(ctx, tool.Command, variables)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.kill() })()
	err = cmd.relay(a.say)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case a.life.Err() != nil:
		return errClosed
	}
	return err
}

func (a *agent) start(ctx context.Context, text string, variables map[string]string) (cmd *command, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.life.Err() != nil:
		return nil, errClosed
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	program := a.program
	maps.Copy(variables, program.Env)
	program.Env = variables
	a.command, err = startCommand(program, a.launch.Workspace, text)
	return a.command, err
}

func (a *agent) say(text string) error {
	return a.launch.Host.Emit(events.Chunk{Kind: events.PartText, Text: text})
}

func (a *agent) report(tool events.Tool, status events.ToolStatus) error {
	tool.Status = status
	return a.launch.Host.Emit(events.ToolUpdated{Tool: tool})
}
