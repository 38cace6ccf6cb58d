package typed

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/surface/describe"
)

const (
	// Reaction is how long after a card has gone someone may still begin to answer it.
	Reaction = 2 * time.Second
	// lately is how long after someone else closed a card a "yes" is taken to be for it.
	lately = 30 * time.Second
)

// Cards are the gates that some text may be about.
type Cards struct {
	// Open are open, and were showing when the text was begun. They are whole.
	Open []events.Gate
	// Unseen are open too, but were shown later or not at all.
	Unseen []events.Gate
	// Closed is oldest first.
	Closed []Closed
}

// Closed is a card that can no longer be answered.
type Closed struct {
	events.ClosedGate
	Claim Claim
}

// Claim says which text is taken to be a late answer to a closed card. "yes" is
// also an ordinary thing to say to an agent, so a claim weakens with time.
type Claim int

// Each claim includes those before it.
const (
	// Named takes only an answer that gives the gate's id.
	Named Claim = iota
	// Keywords takes words that nobody says to an agent, such as "allow" and "deny: wait".
	Keywords
	// Likely takes "yes", "no" and the card's choices too.
	Likely
	// Showing is for a card that may have looked open to the writer. It takes free
	// text too, and stops an answer that fits it from settling any other card.
	Showing
)

// Judge gives a closed gate the claim that the log alone supports, for text that
// by began at a time. A surface that knows the card was showing raises it to [Showing].
func Judge(gate events.ClosedGate, state *events.State, by events.Principal, begun time.Time) Closed {
	closed := Closed{ClosedGate: gate}
	inLatestTurn := gate.Gate.Generation == state.Generation
	switch {
	case !Knows(by, gate, state) && begun.Sub(gate.At) < lately:
		closed.Claim = Likely
	case inLatestTurn && !completed(state):
		closed.Claim = Likely // the agent has not had a last word that "yes" could reply to
	case inLatestTurn:
		closed.Claim = Keywords
	}
	return closed
}

// ClosedBy reports whether a gate was closed by someone from where they are now, so that they know it.
func ClosedBy(gate events.ClosedGate, p events.Principal) bool {
	return gate.By != nil && gate.By.User == p.User && gate.By.Via == p.Via && gate.By.Place == p.Place
}

// Knows reports whether someone has shown that they know a gate to be closed: they closed it, or a later one.
func Knows(p events.Principal, gate events.ClosedGate, state *events.State) bool {
	return slices.ContainsFunc(state.Closed, func(c events.ClosedGate) bool {
		return !c.At.Before(gate.At) && ClosedBy(c, p)
	})
}

func completed(state *events.State) bool {
	return slices.ContainsFunc(state.Receipts, func(r events.Receipt) bool {
		return r.Generation == state.Generation && r.Outcome == events.Completed
	})
}

// OnScreen returns the cards of a surface that shows one session. shown has the
// gates, whole, that were showing when by began the text, or up to [Reaction] before.
func OnScreen(state *events.State, shown []events.Gate, by events.Principal, begun time.Time) Cards {
	var cards Cards
	wasShown := func(id string) bool {
		return slices.ContainsFunc(shown, func(g events.Gate) bool { return g.ID == id })
	}
	for _, gate := range state.Closed {
		closed := Judge(gate, state, by, begun)
		if wasShown(gate.Gate.ID) {
			closed.Claim = Showing
		}
		cards.Closed = append(cards.Closed, closed)
	}
	// One that the state has forgotten counts as open, and the session's owner refuses its answer.
	cards.Open = slices.DeleteFunc(slices.Clone(shown), func(g events.Gate) bool {
		return slices.ContainsFunc(cards.Closed, func(c Closed) bool { return c.Gate.ID == g.ID })
	})
	cards.Unseen = slices.DeleteFunc(slices.Clone(state.Gates), func(g events.Gate) bool { return wasShown(g.ID) })
	return cards
}

// claims reports whether words that name no gate are taken to be for this card.
func (c Closed) claims(words string) bool {
	switch {
	case c.Claim == Named || !fits(words, c.Gate):
		return false
	case c.Claim == Showing:
		return true
	case c.Claim == Likely && !TakesAnyWords(c.Gate):
		return true
	}
	return answers.HasKeyword(words)
}

func (c Closed) refusal(advice string) error {
	code := events.ErrGateClosed
	if c.Resolution != nil {
		code = events.ErrGateSettled
	}
	err := code.With("That answer was for %s, and did nothing: it was %s.%s",
		c.Gate.ID, describe.Closure(c.ClosedGate), advice)
	err.Winner = c.Resolution
	return err
}
