package client

import (
	"context"
	"errors"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// Control sends a command other than a prompt, and waits until an owner has
// decided it. A refusal is returned as an error, beside its receipt. After
// continue or retry the receipt is that of the new turn, still to be waited for.
//
// Whatever c leaves unsaid is taken from the session as it is now, and stored
// with the command, so it can never hit anything later:
//   - cancel, with no Target or Generation, means the running turn, or else the next one,
//     or else the agent's work in the background;
//   - an answer with no gate means the only gate that is open;
//   - discard and continue mean the lost turn, or for continue the last one if a request expired in it;
//   - reset, undo, redo, retry, fork and delete mean the present generation.
//
// With an InputID, sending it again changes nothing and gives the first receipt.
func (s *Session) Control(ctx context.Context, c events.Command) (events.Receipt, error) {
	r, err := s.control(ctx, c, recovery.Until(recovery.Decided))
	if err == nil && r.Outcome == events.Refused {
		err = r.Err()
	}
	return r, err
}

// Post is [Session.Control] without the wait: it returns once the command is
// stored, and a refusal is only in the receipt.
func (s *Session) Post(ctx context.Context, c events.Command) (events.Receipt, error) {
	return s.control(ctx, c, recovery.Until(recovery.Stored))
}

func (s *Session) control(ctx context.Context, c events.Command, goal recovery.Goal) (events.Receipt, error) {
	if !needsTarget(c) {
		return s.send(ctx, c, nil, goal)
	}
	if c.InputID != "" {
		// The target might be another by now, so a repeat is settled by its receipt.
		r, err := s.receipt(ctx, c.InputID, goal.Need)
		// A command of another kind is no repeat. Sending this one shows whose it is.
		otherKind := err == nil && r.Kind != "" && r.Kind != c.Kind
		if !otherKind && !errors.Is(err, events.ErrNotFound) {
			return r, err
		}
	}
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return events.Receipt{}, err
	}
	c, err = withTarget(c, state)
	if err != nil {
		return events.Receipt{}, err
	}
	return s.send(ctx, c, nil, goal)
}

// needsTarget reports whether c leaves unsaid which turn or gate it is for.
func needsTarget(c events.Command) bool {
	switch c.Kind {
	case events.KindAnswer:
		return c.Answer != nil && c.Answer.Gate == ""
	case events.KindCancel:
		return c.Target == "" && c.Generation == 0
	case events.KindDiscard, events.KindContinue,
		events.KindReset, events.KindUndo, events.KindRedo, events.KindRetry, events.KindFork, events.KindDelete:
		return c.Generation == 0 && c.Revision == 0
	}
	return false
}

// withTarget fills that in from the session as it is now.
func withTarget(c events.Command, state *events.State) (events.Command, error) {
	if state.Deleted != nil {
		return c, &state.Deleted.Cause
	}
	c.Generation = state.Generation
	switch c.Kind {
	case events.KindAnswer:
		gate, err := onlyGate(state)
		c.Answer = new(*c.Answer)
		c.Answer.Gate = gate
		return c, err
	case events.KindCancel:
		if state.Turn == nil && !state.HasWork() {
			return c, events.ErrStale.With("nothing is running or queued")
		}
		if state.Turn == nil && len(state.Queue) > 0 {
			c.Target = state.Queue[0].ID
		}
	case events.KindDiscard, events.KindContinue:
		// A turn that still reads as running is lost if its owner has just died.
		switch {
		case state.Turn != nil:
		case c.Kind == events.KindDiscard:
			return c, events.ErrStale.With("the session has no lost turn")
		case state.PausedUntil.IsZero() && state.LastExpired == 0:
			return c, events.ErrStale.With("the session has no lost turn, and no request expired in its last one")
		}
	case events.KindReset, events.KindUndo, events.KindRedo, events.KindRetry:
		c.Revision = state.Settings.Revision
	}
	return c, nil
}

func onlyGate(state *events.State) (string, error) {
	var ids []string
	for _, g := range state.Gates {
		ids = append(ids, g.ID)
	}
	switch {
	case len(ids) == 1:
		return ids[0], nil
	case len(ids) > 1:
		return "", events.ErrAmbiguous.With("%d gates are open; name one of %s", len(ids), strings.Join(ids, ", "))
	case len(state.Settled) > 0:
		last := state.Settled[len(state.Settled)-1]
		return "", events.ErrGateClosed.With("no gate is open; the last verdict, on %s, was %s", last.Gate, last)
	}
	return "", events.ErrGateClosed.With("no gate is open")
}

// Answer settles a gate. If someone was quicker, the error is
// [events.ErrGateSettled] and the receipt's Winner says who.
func (s *Session) Answer(ctx context.Context, a events.Answer) (events.Receipt, error) {
	return s.Control(ctx, events.Command{Kind: events.KindAnswer, Answer: &a})
}

// Cancel stops one input, whether it is queued or running, and no other.
func (s *Session) Cancel(ctx context.Context, inputID string) (events.Receipt, error) {
	target := events.AdmissionID(s.ID(), inputID)
	r, err := s.Receipt(ctx, inputID)
	if err == nil {
		target = r.Admission // it differs if another user had taken the id
	} else if errors.Is(err, events.ErrUnavailable) {
		return events.Receipt{}, err
	}
	return s.Control(ctx, events.Command{Kind: events.KindCancel, Target: target})
}

// Configure changes the session's settings.
func (s *Session) Configure(ctx context.Context, change events.Change) (events.Receipt, error) {
	return s.Control(ctx, events.Command{Kind: events.KindConfigure, Change: &change})
}

// Fork starts a session whose context is a copy of this one's. name and inputID
// may be empty. The same inputID always leads to the same fork.
func (s *Session) Fork(ctx context.Context, inputID, name string) (*Session, error) {
	return s.ForkAt(ctx, inputID, name, 0)
}

// ForkAt is [Session.Fork] with the context as it was after the turn of a generation. If that
// turn's files were recorded, the fork has them, in a worktree of its own. Zero means now.
func (s *Session) ForkAt(ctx context.Context, inputID, name string, turn uint64) (*Session, error) {
	if inputID == "" {
		inputID = NewID()
	}
	if err := checkSpec(events.Spec{Name: name}); err != nil {
		return nil, err
	}
	fork := events.Command{Kind: events.KindFork, InputID: inputID, Target: forkID(s.ID(), inputID), Turn: turn}
	if _, err := s.Control(ctx, fork); err != nil {
		return nil, err
	}
	child, err := s.client.session(s.link.fork(ctx, inputID, name, turn))
	if err != nil {
		return nil, err
	}
	_, err = child.Control(ctx, events.Command{Kind: events.KindOpen, InputID: "fork"})
	return child, err
}
