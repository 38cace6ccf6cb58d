package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
)

func watchCommand(a *app) *cobra.Command {
	var verbose bool
	var after uint64
	cmd := &cobra.Command{
		Use:     "watch SESSION",
		Short:   "Follow a session live, until Ctrl-C",
		GroupID: groupUse,
		Args:    cobra.ExactArgs(1),
	}
	verboseFlag(cmd, &verbose)
	jsonFlag(cmd, "one event a line")
	cmd.Flags().Uint64Var(&after, "after", 0, "with --json, begin after this `seq` (default the log's end)")
	return a.onSession(cmd, func(ctx context.Context, t *target, _ []string) error {
		from := cmd.Flags().Changed("after")
		if from && !t.json {
			return usageError("--after needs --json; for earlier turns, use `%s`", t.spell("replay"))
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		// Following also tells other surfaces that someone is watching.
		f, err := t.session.Follow(ctx)
		if err != nil {
			return err
		}
		defer f.Close()
		state := f.State()
		t.notes.Line(term.Faint, fmt.Sprintf("Watching %s: %s. Ctrl-C stops watching, and nothing else.",
			t.name(), describe.Activity(state)))
		switch {
		case state.Deleted != nil:
		case !t.json:
			err = t.watchText(ctx, f, verbose)
		case from:
			err = t.watchJSON(ctx, after)
		default:
			err = t.watchJSON(ctx, state.Seq)
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
}

func (t *target) watchText(ctx context.Context, f *client.Follower, verbose bool) error {
	view := t.renderer(ctx)
	view.Verbose = verbose
	defer view.Close()
	for view.Begin(f.State()); f.State().Deleted == nil; {
		var u client.Update
		err := retry.WhileUnavailable(ctx, func() { view.Note(term.Alert, unreachable) }, func() (err error) {
			u, err = f.Next(ctx)
			return err
		})
		if err != nil {
			return err
		}
		view.Update(u, f.State())
		if ended, ok := u.Event.Body.(events.TurnEnded); ok {
			t.sawEnding(ctx, ended.Receipt)
		}
	}
	return nil
}

func (t *target) watchJSON(ctx context.Context, after uint64) error {
	return retry.WhileUnavailable(ctx, func() { t.notes.Line(term.Alert, unreachable) }, func() error {
		for e, err := range t.session.Stream(ctx, after) {
			if err == nil {
				after = e.Seq
				err = t.out.JSON(e)
			}
			if _, deleted := e.Body.(events.SessionDeleted); deleted || err != nil {
				return err
			}
		}
		return nil
	})
}
