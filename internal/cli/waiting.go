package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/describe"
)

func waitingCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "waiting",
		Short:   "Show the requests and lost turns that wait for you, in every session",
		GroupID: groupUse,
		Args:    cobra.NoArgs,
	}
	jsonFlag(cmd, "the list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withBelay(cmd, func(ctx context.Context, t *target) error {
			all, err := t.allWaiting(ctx)
			switch {
			case err != nil:
				return err
			case t.json:
				return t.out.JSON(all)
			case len(all.Sessions) == 0:
				t.notes.Line(term.Plain, "Nothing is waiting for you.")
			}
			for i, w := range all.Sessions {
				if i > 0 {
					t.out.Line(term.Plain, "")
				}
				t.showWaiting(w)
			}
			return nil
		})
	}
	return cmd
}

func (t *target) allWaiting(ctx context.Context) (client.WaitingPage, error) {
	all, err := t.Waiting(ctx, "", 0)
	for err == nil && all.Next != "" {
		var more client.WaitingPage
		more, err = t.Waiting(ctx, all.Next, 0)
		all.Sessions = append(all.Sessions, more.Sessions...)
		all.Next = more.Next
	}
	return all, err
}

func (t *target) showWaiting(w client.Waiting) {
	spell := func(command string) string { return t.program + " " + command + " " + t.nameOf(w.Session) }
	right := func(g events.Gate) client.Right { return w.Rights.At(g) }
	view := &term.Renderer{Reply: t.out, Notes: t.out, Spell: spell, Right: right}
	t.showContext(w.Session, w.Input)
	for _, gate := range w.Gates {
		view.Card(gate, false)
	}
	if len(w.Gates) == 0 {
		view.Note(term.Alert, describe.Lost(w.Session.Turns, w.Leftovers, spell("discard"), spell("continue")))
	}
}

// showContext says whose turn a request is from, what they asked for, and where it would run.
func (t *target) showContext(s events.Summary, asked events.Admission) {
	if s.Runner != "" {
		s.Workspace += " on the runner " + s.Runner
	}
	for _, fact := range []describe.Fact{
		{Label: "Session", Value: describe.FullName(s, t.Principal())},
		{Label: "Agent", Value: s.Agent},
		{Label: "Workspace", Value: s.Workspace},
		{Label: "Asked by", Value: asked.By.String()},
	} {
		t.showFact(fact)
	}
	prompt, _ := describe.Clip(asked.Prompt.Text, 12, 1200)
	label := "Prompt"
	for line := range strings.SplitSeq(prompt, "\n") {
		t.showFact(describe.Fact{Label: label, Value: line})
		label = ""
	}
}

// showReview is `belay show` for a reviewer, to whom the session is closed.
func (t *target) showReview(ctx context.Context, state *events.State) error {
	if state.Turn == nil {
		return events.ErrGateClosed.With("nothing there waits for your review, and the session is not shared with you")
	}
	if t.json {
		return t.out.JSON(state)
	}
	t.showContext(state.Summary(), state.Turn.Admission)
	t.showWaits(ctx, state)
	return nil
}

// rightAt reads a gate's right once, since a renderer asks at each event.
func (t *target) rightAt(ctx context.Context) func(events.Gate) client.Right {
	known := map[string]client.Right{}
	return func(g events.Gate) client.Right {
		right, ok := known[g.ID]
		if !ok {
			rights, _ := t.session.Rights(ctx) // failing that, they are what the role suggests
			right = rights.At(g)
			known[g.ID] = right
		}
		return right
	}
}
