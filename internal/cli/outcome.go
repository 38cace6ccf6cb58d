package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// conclude prints a receipt if JSON was asked for, and turns it into an exit
// status. An input that is still under way counts as stored, which is success.
func (t *target) conclude(ctx context.Context, r events.Receipt) error {
	if t.json {
		if err := t.out.JSON(r); err != nil {
			return err
		}
	} else if r.Changes != nil {
		t.notes.Line(term.Faint, describe.Changes(*r.Changes))
		t.notes.Line(term.Faint, fmt.Sprintf("To read it: %s --turn %d", t.spell("diff"), r.Generation))
	}
	advice := ""
	if r.Expired > 0 {
		advice = "\nTo have the agent ask again: " + t.spell("continue")
	}
	switch {
	case r.Status == events.Unknown:
		return t.lost(ctx, "the outcome is unknown")
	case r.Code == events.ErrHeld.Code:
		return exitError{exitUnknown, errors.New(describe.Receipt(r))}
	case r.Blocked:
		return t.lost(ctx, "the prompt is stored and will run once, but a lost turn blocks the queue")
	case r.Outcome == events.Refused && r.Code == events.ErrLostTurn.Code:
		return t.lost(ctx, "refused, because a lost turn blocks the session")
	case r.Outcome == events.Cancelled, r.Outcome == events.Discarded:
		return exitError{exitCancelled, errors.New(describe.Receipt(r) + advice)}
	case r.Code == events.ErrConflict.Code:
		return r.Err() // its message begins with the code
	case r.Err() != nil:
		return fmt.Errorf("%s (%s): %w", r.Outcome, r.Code, r.Err())
	case r.Denied > 0:
		t.notes.Line(term.Alert, "The turn ended with "+describe.Unmet(r.Denied, r.Expired)+"."+advice)
	}
	return nil
}

// finish writes the rest of a receipt's reply, whose turn the view may not have seen.
func (t *target) finish(ctx context.Context, view *term.Renderer, r events.Receipt) {
	if view.Reply.Terminal && strings.ContainsAny(r.Reply, "\x1b\r") && t.repliedWithOutput(ctx, r) {
		view.ExpectOutput()
	}
	view.Finish(r.Reply)
}

// repliedWithOutput asks the event that holds a receipt. In doubt it says no, and escapes are spelt out.
func (t *target) repliedWithOutput(ctx context.Context, r events.Receipt) bool {
	if r.Status != events.Terminal {
		return false
	}
	var turn events.Turn
	for e, err := range t.session.Events(ctx, r.Seq-1) {
		if err != nil {
			return false
		}
		turn, _ = e.Turn()
		break
	}
	// The shell's call comes before its output, so a large turn need not be read to its end.
	for p, err := range t.session.ReadTurn(ctx, turn).Pieces {
		if err != nil || p.Tool != nil || p.Kind == events.PartText {
			return p.Tool != nil && printed.IsShell(*p.Tool)
		}
	}
	return false
}

func (t *target) lost(ctx context.Context, what string) error {
	if state, err := t.session.State(ctx); err == nil && state.Lost {
		what += ".\n" + describe.Lost(state.Turn.Generation, state.Turn.Leftovers, t.spell("discard"), t.spell("continue"))
	}
	return exitError{exitUnknown, errors.New(what)}
}

// own is a receipt for an input that has none in the log.
func (t *target) own(inputID string) events.Receipt {
	r := events.Receipt{InputID: inputID}
	if t.session != nil {
		r.Session = t.session.ID()
		r.Admission = events.AdmissionID(t.session.ID(), inputID)
	}
	return r
}

// refuse concludes with an error. A refusal that never reached the log gets a
// receipt too, so that a script reads every ending in one way.
func (t *target) refuse(ctx context.Context, r events.Receipt, inputID string, err error) error {
	cause, coded := errors.AsType[*events.Error](err)
	if !coded || errors.Is(err, events.ErrUnavailable) {
		return err
	}
	if r.Outcome != events.Refused || r.Code != cause.Code {
		r = t.own(inputID)
	}
	return t.conclude(ctx, r.End(events.Refused, cause.Wrap(err)))
}

// done concludes a command that has a reply for people.
func (t *target) done(ctx context.Context, r events.Receipt, reply string) error {
	r.Reply = reply
	if !t.json && reply != "" {
		t.out.Line(term.Plain, reply)
	}
	return t.conclude(ctx, r)
}

// undecided concludes a control that is stored, and that no owner took in time.
func (t *target) undecided(ctx context.Context, r events.Receipt) error {
	if err := t.conclude(ctx, r); err != nil {
		return err
	}
	return exitError{exitUnknown, fmt.Errorf("it is stored, and waits for an owner: none has taken the session yet. To see how it ends:\n  %s",
		t.receiptCommand(r.InputID))}
}

func (t *target) receiptCommand(inputID string) string {
	if inputID != "" && inputID[0] == '-' {
		return t.spell("receipt --wait 1m --") + " " + shellQuote(inputID)
	}
	return t.spell("receipt") + " " + shellQuote(inputID) + " --wait 1m"
}
