package outbound

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/surface/describe"
)

// forReviewer reports whether the binding leads to a reviewer's direct messages.
func (d *delivery) forReviewer() bool {
	return d.Binding.Personal && strings.HasSuffix(d.Binding.Kind, access.ReviewSuffix)
}

// foldReview adds an event to a reviewer's feed, which has cards and nothing else.
func (d *delivery) foldReview(ctx context.Context, e events.Event) error {
	switch b := e.Body.(type) {
	case events.GateOpened:
		return d.addReview(ctx, b.Gate.ID, e.Time)
	case events.GateSettled:
		b.Resolution = access.Outcome(b.Resolution, d.Binding.By)
		d.settle(d.find(kindCard, b.Resolution.Gate), e.Time, verdict(events.GateSettled{Resolution: b.Resolution}))
	case events.GateWithdrawn:
		d.foldVerdict(e)
	case events.BindingRemoved:
		if b.Binding == d.Binding.ID {
			d.leavePersonal(e, b.Reason)
		}
	case events.TurnLost:
		d.endTurn(e.Time, lostTurn)
	case events.TurnEnded, events.SessionDeleted:
		d.endTurn(e.Time, endedTurn)
	}
	return nil
}

// addReview adds a gate's card if it is still open, and the reviewer's to answer. It reads
// as the reviewer, so that the card can hold nothing which they may not see.
func (d *delivery) addReview(ctx context.Context, id string, at time.Time) error {
	it, err := d.reviewCard(ctx, id)
	if store.Refusal(err) != nil {
		return nil // they have lost the right, or the session has gone, and the binding's end comes next
	}
	if it == nil || d.find(kindCard, id) != nil {
		return err
	}
	it.Began = at
	it.Due = time.Now() // the prompter cannot answer, so there is nobody to wait for
	d.add(it)
	return nil
}

func (d *delivery) reviewCard(ctx context.Context, id string) (*item, error) {
	reviewer, err := d.asMaker(ctx)
	if err != nil {
		return nil, err
	}
	s, err := reviewer.Review(ctx, d.Session.ID())
	if err != nil {
		return nil, err
	}
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return nil, err
	}
	gate, open := state.Gate(id)
	if !open {
		return nil, nil
	}
	rights, err := s.Rights(ctx)
	right := rights.At(gate)
	if err != nil || !right.Referred || !right.Allow {
		return nil, err
	}
	gate, err = client.Whole(ctx, s, gate)
	if err != nil {
		return nil, err
	}
	asked := state.Turn.Admission
	heading := "🔔 " + words.Literal(describe.Brief(asked.By.User, 40)) + " needs a review: "
	prompt, _ := describe.Clip(asked.Prompt.Text, 8, 500)
	about := "\n" + words.Literal(describe.Place(state.Summary())) + "\n" + words.Literal("Prompt: "+prompt)
	return d.card(gate, offerTo(d.Session.ID(), gate, right), heading, about+d.signature()), nil
}

// asMaker returns a client for whoever made the binding, with the role that they have now.
func (d *delivery) asMaker(ctx context.Context) (*client.Client, error) {
	by := d.Binding.By
	user, err := d.store.Client.User(ctx, by.User)
	switch {
	case errors.Is(err, events.ErrNotFound): // a route, or someone whose role is a group's
	case err != nil:
		return nil, err
	case user.ID != by.UserID:
		return nil, events.ErrForbidden.With("the user who was called %s has been removed", by.User)
	default:
		by.Role = user.Role
	}
	return d.store.Client.As(by), nil
}
