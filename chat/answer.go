package chat

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/answers"
)

const (
	// reasonWait is how long after "Deny with a reason" a person's next message is the reason.
	reasonWait = 5 * time.Minute
	// clockSlack allows for a platform that gives times in whole seconds.
	clockSlack = 2 * time.Second
)

// seen is a card, with its gate if that is still open.
type seen struct {
	card
	gate *events.Gate
	// precedes says that the card was showing when the message was written.
	precedes bool
}

// answer reports whether the message was meant for a gate, and plans what follows.
//
// The gate is chosen by where the message stands among the cards, and never by
// what is open when it is read. So however late that is, it cannot reach a gate
// whose card its writer had not been shown.
func (r *reading) answer(ctx context.Context) (taken bool, err error) {
	cards, err := r.cards(ctx)
	if err != nil {
		return false, err
	}
	var open []events.Gate
	for _, c := range cards {
		switch {
		case c.gate == nil:
		case c.Message == "" && resembles(answers.Parse(r.m.Text, []events.Gate{*c.gate})):
			return false, errLater // it is being posted, and may be above this message or below
		case c.precedes:
			open = append(open, *c.gate)
		}
	}
	result := answers.Parse(r.m.Text, open)
	if !result.Meant() {
		if asked, ok := r.askedReason(); ok && slices.ContainsFunc(cards, func(c seen) bool { return c.gate != nil && c.Session == asked.Session && c.Gate == asked.Gate }) {
			r.j.Session, r.j.Answer = asked.Session, &events.Answer{Gate: asked.Gate, Verdict: events.Deny, Reason: events.Cut(r.m.Text, 4<<10)}
			return true, nil
		}
	}
	switch {
	case result.Problem != nil:
		return true, events.ErrInvalid.Wrap(result.Problem)
	case result.Answer != nil:
		return true, r.aim(*result.Answer, cards)
	case answers.Parse(r.m.Text, []events.Gate{{Kind: events.GatePermission}}).Answer != nil:
		if err := r.missed(cards); err != nil {
			return true, err
		}
	}
	r.j.say(literal(result.Hint))
	// Where no session lives, a near miss is surely not meant to start one.
	return result.Hint != "" && r.state == nil, nil
}

// resembles includes a near miss, which earns a hint.
func resembles(r answers.Result) bool { return r.Meant() || r.Hint != "" }

// cards lists the room's cards or, if the message is a reply to one, that card alone.
func (r *reading) cards(ctx context.Context) ([]seen, error) {
	recorded, replyTo := r.room.Cards, r.m.ReplyTo
	if p := r.m.Place; r.state == nil && p.Thread != "" && len(recorded) == 0 {
		// On some platforms, the way to reply to a card is a thread under it.
		parent, err := r.engine.room(ctx, Place{Chat: p.Chat})
		if err != nil {
			return nil, err
		}
		recorded, replyTo = slices.DeleteFunc(parent.Cards, func(c card) bool { return c.Message != p.Thread }), p.Thread
	}
	if i := slices.IndexFunc(recorded, func(c card) bool { return replyTo != "" && c.Message == replyTo }); i >= 0 {
		recorded = recorded[i : i+1]
	}
	var cards []seen
	for _, c := range recorded {
		s := seen{card: c, precedes: c.Message != "" && !r.m.Slash && before(c.Message, r.m.ID) && !r.m.Sent.Before(c.NotBefore)}
		if c.Closed.IsZero() {
			if err := r.look(ctx, &s); ignore(err, events.ErrNotFound) != nil {
				return nil, err
			}
		}
		cards = append(cards, s)
	}
	return cards, nil
}

// look asks the log whether a card's gate is open.
func (r *reading) look(ctx context.Context, c *seen) error {
	s, err := r.client.Session(ctx, c.Session)
	if err != nil {
		return err
	}
	state, err := s.State(ctx)
	if err != nil {
		return err
	}
	if gate, open := state.Gate(c.Gate); open {
		gate, err = client.Whole(ctx, s, gate)
		c.gate = &gate
		return err
	}
	settled, _ := verdictOn(state, c.Gate)
	c.Closed = cmp.Or(settled.At, time.Now())
	return nil
}

func verdictOn(state *events.State, gate string) (events.Resolution, bool) {
	if i := slices.IndexFunc(state.Settled, func(r events.Resolution) bool { return r.Gate == gate }); i >= 0 {
		return state.Settled[i], true
	}
	return events.Resolution{}, false
}

// aim plans an answer, unless it may have been meant for another card: one that
// came between, or was open too when the answer was written.
func (r *reading) aim(a events.Answer, cards []seen) error {
	at := slices.IndexFunc(cards, func(c seen) bool { return c.gate != nil && c.precedes && c.Gate == a.Gate })
	target, named := cards[at], strings.Contains(strings.ToLower(r.m.Text), strings.ToLower(a.Gate))
	for i, other := range cards {
		if i == at || !other.precedes {
			continue
		}
		rival := other.gate != nil || before(target.Message, other.Message) || other.Closed.After(r.m.Sent) && other.Closed.After(target.Opened)
		switch {
		case rival && other.Gate == a.Gate:
			return events.ErrAmbiguous.With("Two sessions here have a gate %s. Use the buttons on the card that you mean.", a.Gate)
		case rival && !named:
			return events.ErrAmbiguous.With("That may have been meant for %s, which is closed. To answer %s, write its id first, or use its buttons.", other.Gate, a.Gate)
		}
	}
	r.j.Session, r.j.Answer = target.Session, &a
	return nil
}

// missed explains a verdict that reaches no gate. It returns nil if no gate is
// near, since "yes" is then an ordinary thing to say to an agent.
func (r *reading) missed(cards []seen) error {
	var last *seen
	unseen := r.state != nil && len(r.state.Gates) > 0
	for i, c := range cards {
		if c.precedes && (last == nil || before(last.Message, c.Message)) {
			last = &cards[i]
		}
		unseen = unseen || !c.precedes && (c.gate != nil || c.Closed.After(r.m.Sent))
	}
	if last != nil && last.gate != nil {
		return events.ErrInvalid.With("That was not taken as an answer. %s", answers.Hint(*last.gate))
	}
	if last != nil && (last.Closed.After(r.m.Sent) || r.state == nil && r.m.Sent.Sub(last.Closed) < reasonWait ||
		r.state != nil && r.state.Running() && last.Opened.After(r.state.Turn.Started)) {
		why := "it is no longer open"
		if r.state != nil && r.state.ID == last.Session {
			if settled, ok := verdictOn(r.state, last.Gate); ok {
				why = "it was already " + settled.String()
			}
		}
		return events.ErrGateClosed.With("That answer was for %s, and did nothing: %v.", last.Gate, why)
	}
	if unseen {
		return events.ErrGateClosed.With("That was written before the request was shown here, so it answers nothing. Read the card, and answer again.")
	}
	return nil
}

// askedReason returns the gate that the sender was asked to give a reason for, before they wrote this.
func (r *reading) askedReason() (askedReason, bool) {
	asked, ok := r.room.Reasons[r.m.From.ID]
	since := r.m.Sent.Sub(asked.At)
	open := slices.ContainsFunc(r.room.Cards, func(c card) bool { return c.Session == asked.Session && c.Gate == asked.Gate && c.Closed.IsZero() })
	return asked, ok && open && since > -clockSlack && since < reasonWait
}
