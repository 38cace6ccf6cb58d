package tui

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/typed"
)

// seen knows which cards a person could have had in mind when they began to type.
type seen struct {
	// gone are the cards that have lately left the screen, unless they were closed from it.
	gone []goneCard
	// gates were on screen, or had only just left it, at begun.
	gates []events.Gate
	begun time.Time
}

type goneCard struct {
	gate events.Gate
	at   time.Time
}

// redraw notes which of the cards that were showing have gone in a new state.
func (s *seen) redraw(showing []events.Gate, now *events.State, me events.Principal) {
	for _, gate := range showing {
		_, open := now.Gate(gate.ID)
		own := slices.ContainsFunc(now.Closed, func(c events.ClosedGate) bool {
			return c.Gate.ID == gate.ID && typed.ClosedBy(c, me)
		})
		if !open && !own {
			s.gone = append(s.gone, goneCard{gate, time.Now()})
		}
	}
}

// begin is called at the first key of some text.
func (s *seen) begin(showing []events.Gate) {
	s.begun = time.Now()
	s.gone = slices.DeleteFunc(s.gone, func(c goneCard) bool { return s.begun.Sub(c.at) > typed.Reaction })
	s.gates = slices.Clone(showing)
	for _, c := range s.gone {
		s.gates = append(s.gates, c.gate)
	}
}
