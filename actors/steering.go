package actors

import (
	"fmt"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
)

// announceSteer tells the runner that a steering message waits, once for each
// message, turn and connection. One that the agent has declined is offered again only
// when the queue has grown, so that it does not hold up the messages behind it.
func (s *session) announceSteer() {
	r := s.agent.runner
	next := s.machine.NextSteer()
	if r == nil || next == nil {
		return
	}
	state := s.state()
	newest := state.Queue[len(state.Queue)-1]
	if mark := fmt.Sprint(state.Generation, " ", next.ID, " ", newest.ID); mark != r.announced {
		r.announced = mark
		s.order(runner.Order{Steer: true})
	}
}

// offerSteer answers once the offer is stored.
func (s *session) offerSteer(answer func(any, error)) {
	var offer *events.Admission
	// If its sender's rights cannot be read, a new message stays queued.
	if s.state().Offered != "" || s.reauthoriseQueue() == nil {
		offer = s.machine.OfferSteer(s.now())
	}
	s.afterCommit = append(s.afterCommit, func() { answer(offer, nil) })
}
