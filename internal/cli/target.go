package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/commands"
)

// target is a connection and the session that a command is about, if it has one.
type target struct {
	*connection
	app      *app
	registry *commands.Registry
	session  *client.Session

	out, notes term.Output
	// program is how to call `belay` so that it reaches the same Belay.
	program string
	json    bool
}

// withBelay connects, and calls do.
func (a *app) withBelay(cmd *cobra.Command, do func(context.Context, *target) error) error {
	reach := func(ctx context.Context) (*connection, error) { return a.connect(ctx, "cli") }
	if cmd.GroupID == groupLog {
		reach = a.connectToLog
	}
	c, err := reach(cmd.Context())
	if err != nil {
		return err
	}
	defer c.close()
	t := &target{
		connection: c,
		app:        a,
		out:        term.NewOutput(a.out),
		notes:      term.NewOutput(a.err),
		program:    a.program(cmd),
	}
	t.json, _ = cmd.Flags().GetBool("json") // false for a command that has no such flag
	t.registry, err = commands.New(c.commands)
	if err != nil {
		return exitError{exitUsage, err}
	}
	return do(cmd.Context(), t)
}

// onSession makes a command whose first argument is a session. do gets the others.
func (a *app) onSession(
	cmd *cobra.Command, do func(ctx context.Context, t *target, args []string) error,
) *cobra.Command {
	return a.onFound((*client.Client).Session, cmd, do)
}

// onReview is onSession for a command that a reviewer may use too.
func (a *app) onReview(cmd *cobra.Command, do func(context.Context, *target, []string) error) *cobra.Command {
	return a.onFound((*client.Client).Review, cmd, do)
}

type finder func(*client.Client, context.Context, string) (*client.Session, error)

func (a *app) onFound(
	find finder, cmd *cobra.Command, do func(context.Context, *target, []string) error,
) *cobra.Command {
	check := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("write it as: belay %s", cmd.Use)
		}
		return nil
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = a.completeSession
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withBelay(cmd, func(ctx context.Context, t *target) (err error) {
			t.session, err = find(t.Client, ctx, args[0])
			if errors.Is(err, events.ErrNotFound) {
				return fmt.Errorf("%w; `%s sessions` lists them", err, t.program)
			} else if err != nil {
				return err
			}
			return do(ctx, t, args[1:])
		})
	}
	return cmd
}

// renderer writes a transcript to standard output.
func (t *target) renderer(ctx context.Context) *term.Renderer {
	load := func(b events.Blob) ([]byte, error) { return t.session.Blob(ctx, b) }
	read := func(turn events.Turn) *events.TurnReader { return t.session.ReadTurn(ctx, turn) }
	return &term.Renderer{Reply: t.out, Notes: t.out, Spell: t.spell, Load: load, Read: read, Right: t.rightAt(ctx)}
}

// ownerDelay is how long a command may go undecided before people are told why they wait.
const ownerDelay = 3 * time.Second

const noOwnerYet = "Waiting for an owner to take the session."

// sayIfSlow says that an owner is awaited, unless the result is called in time.
func (t *target) sayIfSlow() (done func() bool) {
	return time.AfterFunc(ownerDelay, func() { t.notes.Line(term.Faint, noOwnerYet) }).Stop
}

const unreachable = "Belay cannot be reached. Waiting for it to come back; nothing that was stored is lost."

func jsonFlag(cmd *cobra.Command, what string) {
	cmd.Flags().Bool("json", false, "print "+what+", and only JSON, on standard output")
}

func idFlag(cmd *cobra.Command, id *string) {
	cmd.Flags().StringVar(id, "id", "", "an `id` for this input; sending the same one again changes nothing")
}

func verboseFlag(cmd *cobra.Command, verbose *bool) {
	cmd.Flags().BoolVarP(verbose, "verbose", "v", false, "show the agent's thoughts, and tools' output and diffs")
}
