package proc

import (
	"context"
	"os"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// Terminal decides all that [Start] would, for a program that someone else
// starts, on their terminal.
func Terminal(program agents.Program, workspace string) (events.TerminalProgram, error) {
	cmd, err := resolve(program, workspace, nil)
	if err == nil && program.Sandbox != nil {
		err = program.Sandbox.Check(context.Background(), cmd.Dir)
	}
	if err != nil {
		return events.TerminalProgram{}, err
	}
	return events.TerminalProgram{
		Path:     cmd.Path,
		Args:     cmd.Args,
		Dir:      cmd.Dir,
		Env:      cmd.Env,
		Confined: len(cmd.Args) > len(program.Command),
		UID:      os.Getuid(),
	}, nil
}
