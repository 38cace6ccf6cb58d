package inbound

import (
	"cmp"
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/typed"
)

const (
	// reasonWait is how long after "Deny with a reason" a person's next message is the reason.
	reasonWait = 5 * time.Minute
	// A chat does not say when a message was begun, so that is judged by its length.
	timePerLetter = 300 * time.Millisecond
	longestTyping = time.Minute
)

// card is a stored card, and what the log says of its gate now.
type card struct {
	store.Card
	// One of open and closed is set.
	open   *events.Gate
	closed *typed.Closed
	// known says that the sender knows it to be closed.
	known bool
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
	for _, c := range cards {
		if c.open != nil && c.Message == "" && resembles(r.msg.Text, *c.open) {
			return false, errLater // it is being posted, and may be above this message or below
		}
	}
	result := typed.Read(r.text(), r.isCommand, r.sort(cards))
	switch {
	case result.Problem != nil:
		return true, events.ErrInvalid.Wrap(result.Problem)
	case result.Answer != nil:
		return true, r.aim(*result.Answer, cards)
	}
	if taken, err := r.takeReason(ctx, cards); taken || err != nil {
		return true, err
	}
	r.job.say(words.Hint(result.Hint))
	// Where no session lives, a near miss is surely not meant to start one.
	return result.Hint != "" && r.state == nil, nil
}

// resembles includes a near miss, which earns a hint.
func resembles(text string, gate events.Gate) bool {
	r := answers.Parse(text, []events.Gate{gate})
	return r.Meant() || r.Hint != ""
}

// cards lists the conversation's cards or, if the message is a reply to one, that card alone.
func (r *reading) cards(ctx context.Context) ([]card, error) {
	stored := r.conv.Cards
	replyTo := r.msg.ReplyTo
	if p := r.msg.Place; r.state == nil && p.Thread != "" && len(stored) == 0 {
		// On some platforms, the way to reply to a card is a thread under it.
		parent, err := r.store.Conversation(ctx, chat.Place{Chat: p.Chat})
		if err != nil {
			return nil, err
		}
		stored = slices.DeleteFunc(parent.Cards, func(c store.Card) bool { return c.Message != p.Thread })
		replyTo = p.Thread
	}
	repliedTo := slices.IndexFunc(stored, func(c store.Card) bool { return replyTo != "" && c.Message == replyTo })
	if repliedTo >= 0 {
		stored = stored[repliedTo : repliedTo+1]
	}
	states := map[string]*events.State{}
	var cards []card
	for _, s := range stored {
		// Where a session lives, another one's notification is soon forgotten.
		elsewhere := r.state != nil && s.Session != r.state.ID
		if elsewhere && repliedTo < 0 && !s.Closed.IsZero() && r.msg.Sent.Sub(s.Closed) > reasonWait {
			continue
		}
		c, err := r.lookUp(ctx, s, states)
		if err != nil {
			return nil, err
		}
		if c.closed != nil && repliedTo >= 0 {
			c.closed.Claim = typed.Showing
		}
		cards = append(cards, c)
	}
	return cards, nil
}

// lookUp asks the log about a card's gate. states has the sessions that have been read already.
func (r *reading) lookUp(ctx context.Context, stored store.Card, states map[string]*events.State) (card, error) {
	c := card{Card: stored}
	c.precedes = c.Message != "" && !r.msg.Slash && store.Before(c.Message, r.msg.ID) && !r.msg.Sent.Before(c.NotBefore)
	state, err := r.stateOf(ctx, c.Session, states)
	if err != nil {
		return c, err
	}
	if gate, open := state.Gate(c.Gate); open {
		s, err := r.store.Client.Session(ctx, c.Session)
		if err == nil {
			gate, err = client.Whole(ctx, s, gate)
		}
		c.open = &gate
		return c, err
	}
	gate := events.ClosedGate{
		Gate:   events.Gate{ID: c.Gate, Kind: events.GatePermission},
		At:     cmp.Or(c.Closed, time.Now()),
		Reason: "its turn is over",
	}
	if i := slices.IndexFunc(state.Closed, func(g events.ClosedGate) bool { return g.Gate.ID == c.Gate }); i >= 0 {
		gate = state.Closed[i]
	}
	c.known = typed.Knows(r.job.By, gate, state)
	c.closed = new(typed.Judge(gate, state, r.job.By, r.begun()))
	return c, nil
}

// stateOf returns an empty state for a session that has gone.
func (r *reading) stateOf(ctx context.Context, id string, states map[string]*events.State) (*events.State, error) {
	if r.state != nil && r.state.ID == id {
		return r.state, nil
	}
	if state, ok := states[id]; ok {
		return state, nil
	}
	s, err := r.store.Client.Session(ctx, id)
	if err == nil {
		states[id], err = s.State(ctx)
	}
	if store.Refusal(err) != nil {
		return &events.State{}, nil
	}
	return states[id], err
}

// begun is about when the sender began to write.
func (r *reading) begun() time.Time {
	typing := time.Duration(utf8.RuneCountInString(r.msg.Text)) * timePerLetter
	return r.msg.Sent.Add(-min(typing, longestTyping))
}

// sort puts cards in the terms of package typed.
func (r *reading) sort(cards []card) (sorted typed.Cards) {
	for _, c := range cards {
		switch {
		case c.open != nil && c.precedes:
			sorted.Open = append(sorted.Open, *c.open)
		case c.open != nil:
			sorted.Unseen = append(sorted.Unseen, *c.open)
		case c.precedes:
			c.closed.Claim = max(c.closed.Claim, r.claim(c, cards))
			sorted.Closed = append(sorted.Closed, *c.closed)
		case c.closed.At.After(r.msg.Sent):
			sorted.Unseen = append(sorted.Unseen, c.closed.Gate)
		}
	}
	if r.state != nil {
		sorted.Unseen = append(sorted.Unseen, r.state.Gates...) // some may have no card yet
		sorted.Unseen = slices.DeleteFunc(sorted.Unseen, func(g events.Gate) bool {
			return slices.ContainsFunc(sorted.Open, func(open events.Gate) bool { return open.ID == g.ID })
		})
	}
	return sorted
}

// claim is what the look of the conversation adds to a closed card's claim.
func (r *reading) claim(c card, all []card) typed.Claim {
	if !c.known && c.LookedOpenUntil().After(r.begun().Add(-typed.Reaction)) {
		return typed.Showing
	}
	closedSince := c.closed.At.After(r.msg.Sent)
	for _, other := range all {
		if other.open == nil || !other.precedes || typed.TakesAnyWords(c.closed.Gate) {
			continue
		}
		nearer := store.Before(other.Message, c.Message)
		openTogether := closedSince && c.closed.At.After(other.Opened)
		if nearer || openTogether {
			return typed.Showing
		}
	}
	if r.state == nil {
		return typed.Likely // there is no agent here to say "yes" to
	}
	return typed.Named
}

// aim plans an answer, unless two sessions here have a gate of its id.
func (r *reading) aim(a events.Answer, cards []card) error {
	var sessions []string
	for _, c := range cards {
		if c.precedes && c.Gate == a.Gate && (c.open != nil || c.closed.Claim == typed.Showing) {
			sessions = append(sessions, c.Session)
		}
	}
	if len(sessions) > 1 {
		return events.ErrAmbiguous.With("Two sessions here have a gate %s. Use the buttons on the card that you mean.", a.Gate)
	}
	r.job.Session = sessions[0]
	r.job.Answer = &a
	return nil
}

// askedReason returns the gate that the sender was asked to give a reason for, if this is their next message.
func (r *reading) askedReason() (store.AskedReason, bool) {
	asked, ok := r.conv.Reasons[r.msg.From.ID]
	since := r.msg.Sent.Sub(asked.At)
	next := asked.Message == "" || asked.Message == r.msg.ID
	return asked, ok && next && since > -send.ClockSlack && since < reasonWait
}

// takeReason takes the message as the reason for a denial, if one was asked for.
// If someone else has closed the gate since, the reason is refused like any late answer.
func (r *reading) takeReason(ctx context.Context, cards []card) (taken bool, err error) {
	asked, ok := r.askedReason()
	i := slices.IndexFunc(cards, func(c card) bool { return c.Is(asked.Session, asked.Gate) })
	if !ok || i < 0 || cards[i].closed != nil && typed.ClosedBy(cards[i].closed.ClosedGate, r.job.By) {
		return false, nil
	}
	asked.Message = r.msg.ID
	err = r.store.Edit(ctx, r.msg.Place, func(c *store.Conversation) bool {
		current := c.Reasons[r.msg.From.ID].At.Equal(asked.At)
		if current {
			c.Reasons[r.msg.From.ID] = asked
		}
		return current
	})
	if err != nil {
		return false, err
	}
	if closed := cards[i].closed; closed != nil {
		return true, events.ErrGateClosed.With("That was your reason for denying %s, and did nothing: it was %s.",
			asked.Gate, describe.Closure(closed.ClosedGate))
	}
	r.job.Session = asked.Session
	r.job.Answer = &events.Answer{Gate: asked.Gate, Verdict: events.Deny, Reason: events.Cut(r.msg.Text, 4<<10)}
	return true, nil
}
