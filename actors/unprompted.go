package actors

import (
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
)

// wantsTurn reports whether the agent is at work with no turn, and held until it has one.
func (s *session) wantsTurn() bool {
	r := s.agent.runner
	return r != nil && s.isCurrent(r) && r.wake != nil && r.wake.After == s.state().Generation && s.state().Turn == nil
}

// worksOn reports whether stopping the agent between turns would cost anything.
func (s *session) worksOn() bool { return len(s.state().Background) > 0 || s.wantsTurn() }

// wake gives the agent the turn that it wants, if its last prompter still may have one.
func (s *session) wake(now time.Time) error {
	if err := s.keepInSweep(); err != nil {
		return err
	}
	turns, err := s.latestTurns(1)
	if err != nil || !s.wantsTurn() {
		return err
	}
	var facts decide.WakeFacts
	if len(turns) > 0 {
		last, err := s.outline(turns[0])
		if unreadable(err) {
			last = turns[0]
		} else if err != nil {
			return err
		}
		facts.Last = &last
		facts.Role, err = s.owner.directory.Role(s.ctx, last.Admission.By)
		if err != nil {
			return err
		}
		facts.Cap, err = s.reachedCap(last.Admission.By)
		if err != nil {
			return err
		}
	}
	s.machine.Wake(now, facts)
	if s.state().Running() {
		s.keepSlot()
		s.enterFolder()
	}
	return nil
}

// keepInSweep comes before work that no command has led to. The sweep finds only
// sessions with something in their inbox, and it must find this one if both its
// owner and its runner die, or the work would read as running for ever.
func (s *session) keepInSweep() error {
	state := s.state()
	if state.HasWork() {
		return nil
	}
	c := events.Command{
		Kind:    events.KindOpen,
		InputID: fmt.Sprintf("wake:%d:%s", state.Seq, state.Head[:16]),
		By:      events.Principal{User: events.Operator, Role: events.Admin, Via: "owner"},
		Sent:    s.now(),
	}
	c.Hash = c.ContentHash()
	err := s.owner.store.Send(s.ctx, s.at, c)
	if errors.Is(err, events.ErrStoreFull) {
		return nil // the work is refused too, as soon as it has any output
	}
	return err
}

// yieldToQueue tells an unprompted turn, once for each connection, that a prompt is waiting.
func (s *session) yieldToQueue() {
	r := s.agent.runner
	generation := s.state().Generation
	if r != nil && r.yielded != generation && s.machine.ShouldYield() {
		r.yielded = generation
		s.order(runner.Order{Yield: generation})
	}
}
