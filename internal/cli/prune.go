package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/upkeep/retention"
)

func pruneCommand(a *app) *cobra.Command {
	var age string
	var dryRun bool
	cmd := &cobra.Command{
		Use:     "prune --older-than AGE",
		Short:   "Delete the sessions that have been idle for that long",
		GroupID: groupControl,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			since, err := parseMoment("--older-than", age, false)
			if err != nil {
				return err
			}
			if since.IsZero() {
				return usageError("say how long a session must have been idle, as in --older-than 90d")
			}
			return a.withBelay(cmd, func(ctx context.Context, t *target) error { return t.prune(ctx, since, dryRun) })
		},
	}
	cmd.Flags().StringVar(&age, "older-than", "", "an `age` such as 90d, or a date")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list them")
	return cmd
}

func (t *target) prune(ctx context.Context, since time.Time, dryRun bool) error {
	if t.Principal().Role != events.Admin {
		return events.ErrForbidden.With("pruning needs the admin role")
	}
	count := 0
	for idle, err := range retention.Idle(ctx, t.Client, since) {
		outcome := "would be deleted"
		if err == nil && !dryRun {
			outcome, err = t.deleteIdle(ctx, idle)
		}
		if err != nil {
			return err
		}
		count++
		t.out.Line(term.Plain, fmt.Sprintf("%s  %s  %s", idle.ID, describe.Name(idle), outcome))
	}
	t.notes.Line(term.Plain, fmt.Sprintf("%s idle since %s.",
		describe.Count(count, "session"), since.Format(time.DateTime)))
	return nil
}

func (t *target) deleteIdle(ctx context.Context, idle events.Summary) (outcome string, err error) {
	s, id, err := retention.Delete(ctx, t.Client, idle)
	if err != nil {
		return "", err
	}
	wait, cancel := context.WithTimeout(ctx, 3*ownerDelay)
	defer cancel()
	switch r, err := s.Wait(wait, id); {
	case wait.Err() != nil:
		return "will be deleted when an owner of pool " + idle.Pool + " runs", nil
	case r.Outcome == events.Refused && r.Code != events.ErrDeleted.Code:
		return "kept: " + r.Reason, nil
	default:
		return "deleted", err
	}
}
