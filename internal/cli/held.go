package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

func heldCommand(a *app) *cobra.Command {
	var release, discard bool
	cmd := &cobra.Command{
		Use:     "held [SESSION]",
		Short:   "List, release or discard the inputs that a restore is holding",
		GroupID: groupControl,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withBelay(cmd, func(ctx context.Context, t *target) error {
				sessions, err := t.holding(ctx, args)
				if err == nil && len(sessions) == 0 {
					t.notes.Line(term.Plain, "No inputs are held.")
				}
				kind := events.Kind("")
				closing := "Add --release to run them, or --discard to drop them."
				if release {
					kind = events.KindRelease
					closing = "Released: each will run once."
				} else if discard {
					kind = events.KindDrop
					closing = "Discarded."
				}
				for i := 0; i < len(sessions) && err == nil; i++ {
					err = t.listHeld(ctx, sessions[i])
					if err == nil && kind != "" {
						_, err = t.session.Control(ctx, events.Command{Kind: kind})
					}
				}
				if err == nil && len(sessions) > 0 {
					t.notes.Line(term.Plain, closing)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&release, "release", false, "let them run")
	cmd.Flags().BoolVar(&discard, "discard", false, "end them without running them")
	cmd.MarkFlagsMutuallyExclusive("release", "discard")
	return cmd
}

// holding returns the named sessions, or else all that have held inputs.
func (t *target) holding(ctx context.Context, named []string) ([]string, error) {
	if len(named) > 0 {
		return named, nil
	}
	for q := (client.Query{Archived: true, Limit: 500}); ; {
		page, err := t.List(ctx, q)
		for _, s := range page.Sessions {
			if s.Held > 0 {
				named = append(named, s.ID)
			}
		}
		q.Cursor = page.Next
		if q.Cursor == "" {
			return named, err
		}
	}
}

func (t *target) listHeld(ctx context.Context, session string) (err error) {
	t.session, err = t.Session(ctx, session)
	if err != nil {
		return err
	}
	state, err := t.session.State(ctx)
	if err != nil {
		return err
	}
	for _, held := range state.Held {
		t.out.Line(term.Plain, fmt.Sprintf("%s  %s  %s", t.name(), plain.Line(held.InputID), describe.Admission(held)))
	}
	return nil
}
