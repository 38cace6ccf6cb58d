package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/surface/describe"
)

func receiptCommand(a *app) *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:     "receipt SESSION INPUT",
		Short:   "Show how an input ended, and its reply",
		GroupID: groupUse,
		Args:    cobra.ExactArgs(2),
	}
	cmd.Flags().DurationVar(&wait, "wait", 0, "wait this long for the input to end, such as 30s")
	jsonFlag(cmd, "the receipt")
	return a.onSession(cmd, func(ctx context.Context, t *target, args []string) error {
		server.PaceCollector() // a reply is held whole, and may be all of a large turn
		r, err := t.awaitReceipt(ctx, args[0], wait)
		if err != nil {
			return err
		}
		if !t.json {
			view := term.Renderer{Reply: t.out, Notes: t.notes, Only: r.Admission}
			t.finish(ctx, &view, r)
			if r.Outcome == events.Completed || !client.Settled.Reached(r) {
				view.Note(term.Faint, describe.Receipt(r))
			}
			view.Break()
			t.sawEnding(ctx, r)
		}
		if err := t.conclude(ctx, r); err != nil || wait <= 0 || client.Settled.Reached(r) {
			return err
		}
		return exitError{exitUnknown, fmt.Errorf("the input has not ended after %s, so its outcome is not known yet", wait)}
	})
}

// awaitReceipt returns the receipt as it stands when the wait is over.
func (t *target) awaitReceipt(ctx context.Context, inputID string, wait time.Duration) (r events.Receipt, err error) {
	if wait > 0 {
		limited, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		err = retry.WhileUnavailable(limited, func() { t.notes.Line(term.Alert, unreachable) }, func() (err error) {
			r, err = t.session.Wait(limited, inputID)
			return err
		})
		if err == nil || limited.Err() == nil {
			return r, err
		}
	}
	return t.session.Receipt(ctx, inputID)
}
