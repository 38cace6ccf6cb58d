package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/describe"
)

// terminalGrace is how long a terminal program has between SIGTERM and SIGKILL.
const terminalGrace = 5 * time.Second

func nativeCommand(a *app) *cobra.Command {
	var back bool
	cmd := &cobra.Command{
		Use:     "native SESSION [-- ARGUMENTS]",
		Short:   "Go on in the agent's own terminal program, outside the gates",
		GroupID: groupUse,
		Long: "Go on in the agent's own terminal program, outside the gates.\n\n" +
			"Prompts wait until you leave it. The turns that you took there are then logged, marked as ungated.\n" +
			"It needs the admin role, and the owner's machine and user. ARGUMENTS go to the program.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 || len(args) > 1 && cmd.ArgsLenAtDash() == 1 && !back {
				return nil
			}
			return errors.New("wrong arguments")
		},
	}
	cmd.Flags().BoolVar(&back, "back", false, "end the program, wherever it was started, and take the session back")
	jsonFlag(cmd, "the receipt")
	return a.onSession(cmd, func(ctx context.Context, t *target, args []string) error {
		if !back {
			return t.native(ctx, args)
		}
		id := client.NewID()
		res, err := t.handle(ctx, id, "/native back", events.Spec{})
		return t.report(ctx, id, res, err)
	})
}

func (t *target) native(ctx context.Context, args []string) error {
	if t.registry.Disabled("native") {
		return t.refuse(ctx, events.Receipt{}, "", events.ErrForbidden.With("the operator has disabled it"))
	}
	keys := make(chan os.Signal, 1)
	defer signal.Stop(keys)
	r, err := t.session.Native(ctx, func(ctx context.Context, terminal events.TerminalProgram) error {
		// Ctrl-C is the program's, and one too many must not cut the way back short.
		// It is not ignored, since the program would inherit that.
		signal.Notify(keys, os.Interrupt, syscall.SIGQUIT)
		t.notes.Line(term.Alert, "Belay approves nothing in the agent's own program. Prompts wait until you leave it.")
		return t.runTerminal(ctx, terminal, args)
	})
	if r.Outcome != events.Completed {
		return t.refuse(ctx, r, r.InputID, err)
	}
	imported, readErr := t.session.Imported(ctx, r)
	if readErr != nil {
		return readErr
	}
	if imported.Failure != "" {
		err = errors.Join(err, fmt.Errorf("the log lacks those turns; `%s` says how to try again", t.spell("replay")))
	}
	return errors.Join(t.done(ctx, r, describe.Reclaimed(imported)), err)
}

// runTerminal runs the program on this process's own terminal, until it ends or ctx does.
func (t *target) runTerminal(ctx context.Context, terminal events.TerminalProgram, args []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	cmd := &exec.Cmd{
		Path:   terminal.Path,
		Args:   slices.Concat(terminal.Args, args),
		Dir:    terminal.Dir,
		Env:    terminalEnv(terminal),
		Stdin:  t.app.in,
		Stdout: t.app.out,
		Stderr: t.app.err,
	}
	if t.json {
		cmd.Stdout = t.app.err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot run the agent's program: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("the agent's program failed: %w", err)
		}
		return nil
	case <-ctx.Done():
	}
	proc.SignalTerminal(cmd.Process, syscall.SIGTERM)
	select {
	case <-ended: //nolint:errcheck // It was told to end, so how it did is no news.
	case <-time.After(terminalGrace):
		proc.SignalTerminal(cmd.Process, syscall.SIGKILL)
		<-ended //nolint:errcheck // It was killed.
	}
	t.notes.Line(term.Alert, "The agent's program was ended, to take the session back.")
	return nil
}

// terminalVariables are all that a confined agent gets of this process's environment.
var terminalVariables = []string{"TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR", "EDITOR", "VISUAL"}

// terminalEnv lays the owner's variables, which say where the agent's files and
// model are, over those that the person would run the program with.
func terminalEnv(terminal events.TerminalProgram) []string {
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "BELAY_") || terminal.Confined && !slices.Contains(terminalVariables, name)
	})
	return append(own, terminal.Env...)
}
