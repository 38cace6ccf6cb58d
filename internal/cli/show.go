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
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/surface/describe"
)

func showCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "show SESSION [GATE]",
		Short:             "Show a session's state, queue, grants and open gates, or the whole of one gate",
		GroupID:           groupUse,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeGate,
	}
	jsonFlag(cmd, "the state or the gate")
	return a.onReview(cmd, func(ctx context.Context, t *target, args []string) error {
		state, err := t.session.Brief(!t.json).State(ctx)
		if err != nil {
			return err
		}
		gates := []events.Gate{}
		for _, g := range state.Gates {
			if g, err = client.Whole(ctx, t.session, g); err != nil {
				return err
			}
			gates = append(gates, g)
		}
		state.Gates = gates
		if len(args) > 0 {
			return t.showGate(ctx, state, args[0])
		}
		if state.Deleted == nil && !state.Summary().OpenTo(t.Principal()) {
			return t.showReview(ctx, state)
		}
		grants, err := t.session.Grants(ctx)
		if err != nil {
			return err
		}
		lastRead, err := t.session.LastRead(ctx)
		if err != nil && !errors.Is(err, events.ErrNotFound) { // an older edge has no such route
			return err
		}
		unread := state.Summary().UnreadBy(t.Principal(), lastRead, time.Now())
		if !t.json {
			t.showFacts(state, grants, time.Now())
			if unread {
				t.showFact(describe.Fact{Label: "Unread", Value: "yes; to read it: " + t.spell("read")})
			}
			t.showWaits(ctx, state)
			return nil
		}
		return t.out.JSON(struct {
			*events.State
			Name   string          `json:"name,omitempty"`
			Status events.Activity `json:"status"`
			Unread bool            `json:"unread"`
			Gates  []events.Gate   `json:"gates"`
			Grants []events.Grant  `json:"grants"`
		}{state, state.Spec.Name, state.Activity(), unread, gates, append([]events.Grant{}, grants...)})
	})
}

func (t *target) showGate(ctx context.Context, state *events.State, id string) error {
	gate, open := state.Gate(id)
	switch {
	case !open:
		return events.ErrGateClosed.With("the gate %q is not open; `%s` shows past ones whole", id, t.spell("replay"))
	case t.json:
		return t.out.JSON(gate)
	}
	t.renderer(ctx).Card(gate, true)
	return nil
}

func (t *target) showFacts(state *events.State, grants []events.Grant, now time.Time) {
	facts := describe.Facts(state)
	if state.Turn != nil {
		facts = append(facts, describe.Fact{Label: "Turn", Value: describe.Admission(state.Turn.Admission)})
	}
	for _, a := range state.Queue {
		facts = append(facts, describe.Fact{
			Label: "Queued",
			Value: fmt.Sprintf("%s (input %s)", describe.Admission(a), a.InputID),
		})
	}
	for _, a := range state.Held {
		facts = append(facts, describe.Fact{
			Label: "Held",
			Value: fmt.Sprintf("%s (input %s)", describe.Admission(a), a.InputID),
		})
	}
	for _, g := range grants {
		facts = append(facts, describe.Fact{
			Label: "Grant",
			Value: commands.GrantName(g, state.ID) + ": " + describe.Grant(g, now),
		})
	}
	for _, fact := range facts {
		t.showFact(fact)
	}
}

func (t *target) showFact(fact describe.Fact) {
	fmt.Fprintf(t.out.W, "%s %s\n", t.out.Paint(term.Faint, fmt.Sprintf("%-12s", fact.Label)), plain.Line(fact.Value))
}

// showWaits shows what the session needs a person for.
func (t *target) showWaits(ctx context.Context, state *events.State) {
	view := t.renderer(ctx)
	for _, g := range state.Gates {
		view.Note(term.Plain, "")
		view.Card(g, false)
		if g.Expires.IsZero() {
			view.Note(term.Faint, "  It waits until someone answers.")
		} else {
			view.Note(term.Faint, "  It expires in "+describe.Span(time.Until(g.Expires))+".")
		}
	}
	if advice := describe.CarryOn(state.Summary(), t.spell("continue")); advice != "" {
		view.Note(term.Alert, "\n"+advice)
	}
	if state.Lost {
		view.Note(term.Alert, "\n"+describe.Lost(state.Turn.Generation, state.Turn.Leftovers, t.spell("discard"), t.spell("continue")))
	}
}
