package store

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
)

const (
	keptClosedCards = 8
	keptCards       = 256
)

// Card is a gate that was shown in a place.
//
// The outbound half records a card before it posts it, and again with its
// message's id. So the inbound half, reading an answer, knows of every card that
// its writer could have seen, and waits for the id of one that is being posted.
type Card struct {
	Session string `json:"session"`
	Gate    string `json:"gate"`
	// Message is empty until the card is known to be showing.
	Message string `json:"message,omitempty"`
	// NotBefore is set if the message was there for a while before it became the card.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Opened and Closed are the log's times for the gate.
	Opened time.Time `json:"opened"`
	Closed time.Time `json:"closed,omitzero"`
	// Shown and Retired are when the place first showed the card, and first showed it as closed.
	Shown   time.Time `json:"shown,omitzero"`
	Retired time.Time `json:"retired,omitzero"`
}

// longestRetiring bounds how long a closed card is taken to look open, when
// nothing says that it was edited. An older release does not say.
const longestRetiring = 10 * time.Minute

// LookedOpenUntil is the last moment at which people here may have seen the card with its buttons.
func (c Card) LookedOpenUntil() time.Time {
	switch {
	case !c.Retired.IsZero():
		return c.Retired
	case !c.Closed.IsZero() && time.Since(c.Closed) > longestRetiring:
		return c.Closed
	}
	return time.Now()
}

// Is reports whether the card is for a gate of a session.
func (c Card) Is(session, gate string) bool { return c.Session == session && c.Gate == gate }

// PutCard adds a card to a place, or replaces it.
func (s *Store) PutCard(ctx context.Context, p chat.Place, card Card) error {
	return s.Edit(ctx, p, func(c *Conversation) bool {
		c.Cards = slices.DeleteFunc(c.Cards, func(old Card) bool { return old.Is(card.Session, card.Gate) })
		c.Cards = pruneCards(append(c.Cards, card))
		return true
	})
}

// pruneCards forgets the oldest closed cards. One is kept for as long as it may
// be mistaken for a card that is open, which is if both were open together.
func pruneCards(cards []Card) []Card {
	closed := 0
	for i, old := range slices.Backward(cards) {
		if old.Closed.IsZero() {
			continue
		}
		closed++
		overlaps := slices.ContainsFunc(cards, func(open Card) bool {
			return open.Closed.IsZero() && old.Closed.After(open.Opened)
		})
		if closed > keptClosedCards && !overlaps {
			cards = slices.Delete(cards, i, i+1)
		}
	}
	return cards[max(len(cards)-keptCards, 0):]
}
