package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/retry"
)

// longestPause is the most that a replay at speed waits between two events.
const longestPause = 3 * time.Second

type replayFlags struct {
	verbose, follow bool
	speed           float64
	at              string
}

func replayCommand(a *app) *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:     "replay SESSION",
		Short:   "Print a session's transcript from its log",
		GroupID: groupLog,
		Args:    cobra.ExactArgs(1),
	}
	verboseFlag(cmd, &f.verbose)
	jsonFlag(cmd, "one event a line, or with --at the state")
	cmd.Flags().StringVar(&f.at, "at", "",
		"show the state as it was at this `seq`, or at a time: 2h, a date, or RFC 3339")
	cmd.Flags().Float64Var(&f.speed, "speed", 0,
		"play it back at this `multiple` of its own pace, with long pauses cut short")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "go on with new events, until Ctrl-C")
	cmd.MarkFlagsMutuallyExclusive("at", "follow")
	cmd.MarkFlagsMutuallyExclusive("at", "speed")
	return a.onSession(cmd, func(ctx context.Context, t *target, _ []string) error {
		if f.at != "" {
			return t.replayAt(ctx, f.at)
		}
		if cmd.Flags().Changed("speed") && !(f.speed > 0) {
			return usageError("--speed must be above 0")
		}
		if f.follow || f.speed > 0 {
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
			defer stop()
			if err := t.replay(ctx, f); ctx.Err() == nil {
				return err
			}
			return nil
		}
		buffer := bufio.NewWriter(t.out.W)
		t.out.W = buffer
		err := t.replay(ctx, f)
		return cmp.Or(err, buffer.Flush())
	})
}

func (t *target) replay(ctx context.Context, f replayFlags) error {
	view := t.renderer(ctx)
	state := &events.State{ID: t.session.ID(), Brief: true}
	view.Past = true
	view.Verbose = f.verbose
	defer view.Close()
	show := func(source func(context.Context, uint64) eventSource, paced bool) error {
		for e, err := range source(ctx, state.Seq) {
			if err != nil {
				return err
			}
			if paced && state.Seq > 0 {
				pause := min(e.Time.Sub(state.Updated).Seconds()/f.speed, longestPause.Seconds())
				select {
				case <-time.After(time.Duration(pause * float64(time.Second))):
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			state.Apply(e)
			if !t.json {
				view.Update(client.Update{Event: e}, state)
			} else if err := t.out.JSON(e); err != nil {
				return err
			}
			if state.Deleted != nil {
				break
			}
		}
		return nil
	}
	if err := show(t.session.Events, f.speed > 0); err != nil || !f.follow || state.Deleted != nil {
		return err
	}
	return retry.WhileUnavailable(ctx, func() { t.notes.Line(term.Alert, unreachable) }, func() error { return show(t.session.Stream, false) })
}

type eventSource = iter.Seq2[events.Event, error]

// replayAt shows the session as it was after an event, or at a moment.
func (t *target) replayAt(ctx context.Context, at string) error {
	var point client.Point
	var err error
	point.Seq, err = strconv.ParseUint(at, 10, 64)
	if err != nil || point.Seq == 0 {
		point.Time, err = parseMoment("--at", at, true)
		if err != nil {
			return err
		}
	}
	state, _, err := t.session.Brief(!t.json).StateAt(ctx, point)
	if err != nil {
		return err
	}
	if t.json {
		return t.out.JSON(state)
	}
	t.out.Line(term.Bold, fmt.Sprintf("After event %d, at %s:", state.Seq, state.Updated.Local().Format(time.DateTime)))
	t.showFacts(state, slices.DeleteFunc(state.Grants, func(g events.Grant) bool { return !g.Live(state.Updated) }), state.Updated)
	view := t.renderer(ctx)
	view.Past = true
	defer view.Close()
	view.Begin(state)
	return nil
}
