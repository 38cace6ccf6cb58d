package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/edges/webhook"
)

func (r *routesApp) fireCommand() *cobra.Command {
	var flags turnFlags
	cmd := &cobra.Command{
		Use:   "fire NAME",
		Short: "Run a schedule now, once, and show its turn; its timetable stays as it is",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.url != "" {
				return usageError("firing needs the configuration: run it beside Belay or with --config, not --url")
			}
			schedule, err := r.schedule(args[0])
			if err != nil {
				return err
			}
			return r.withBelay(cmd, func(ctx context.Context, t *target) error { return t.fire(ctx, schedule, flags) })
		},
	}
	idFlag(cmd, &flags.id)
	verboseFlag(cmd, &flags.verbose)
	cmd.Flags().BoolVarP(&flags.detach, "detach", "d", false, "return once the prompt is stored")
	return cmd
}

func (r *routesApp) schedule(name string) (*webhook.Schedule, error) {
	routes, schedules, err := r.load()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(schedules, func(s *webhook.Schedule) bool { return s.Name == name }); i >= 0 {
		return schedules[i], nil
	}
	if slices.ContainsFunc(routes, func(route *webhook.Route) bool { return route.Name == name }) {
		return nil, usageError("%s is a route, and needs a payload; try `belay routes test %[1]s FILE`", name)
	}
	return nil, usageError("there is no schedule %q; `belay routes` lists them", name)
}

func (t *target) fire(ctx context.Context, schedule *webhook.Schedule, flags turnFlags) error {
	if t.Principal().Role != events.Admin {
		return events.ErrForbidden.With("firing a schedule needs the admin role")
	}
	id := cmp.Or(flags.id, client.NewID())
	receipt, err := schedule.Fire(ctx, t.Client, id)
	if errors.Is(err, events.ErrUnavailable) {
		const advice = "it may have fired, so try again with --id %s, which cannot fire it twice"
		return exitError{exitUnknown, fmt.Errorf("%w; "+advice, err, shellQuote(id))}
	}
	if err != nil {
		return err
	}
	t.session, err = t.Session(ctx, receipt.Session)
	if err != nil {
		return err
	}
	t.notes.Line(term.Faint, fmt.Sprintf("Fired %s, in session %s. Its reply goes to %s.",
		schedule.Name, receipt.Session, schedule.Replies()))
	if schedule.Config.DeliverOnly {
		t.notes.Line(term.Faint, "No agent takes part. To read what was sent: "+t.spell("replay"))
	}
	flags.id = receipt.InputID
	w, err := t.watchTurn(ctx, flags)
	if err != nil {
		return err
	}
	defer w.close()
	signal.Notify(w.interrupts, os.Interrupt)
	return w.see(ctx, receipt)
}
