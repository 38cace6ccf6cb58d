package actors

import (
	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/recovery"
)

// takeOver claims a session that has a log, and carries on whatever its last
// holder left: it adopts the runner, or resumes the turn, or marks it lost.
func (s *session) takeOver() error {
	o := s.owner
	gates, err := s.wholeGates()
	if err != nil {
		return err
	}
	if err := s.lookUpRemote(); err != nil {
		return err
	}
	left := decide.FrameCursor{Runner: s.stored.Runner.ID, Frame: s.stored.Runner.Frame}
	made, place := runner.ParseID(left.Runner)
	if !made.After(o.cfg.Restored) {
		// It knows of events that the log no longer has. It is dismissed when it rings.
		left = decide.FrameCursor{}
	}
	s.machine.Claim(s.now(), left, gates)
	if s.state().Running() {
		s.enterFolder()
	}

	switch {
	case left.Runner == "":
		return s.replaceRunner("The owner that ran this turn has gone, and its agent with it.", false, false)
	case place == runner.InProcess:
		return s.replaceRunner("The owner that ran this turn stopped while the agent was at work.", true, false)
	case s.dead(left.Runner):
		return s.replaceRunner("The process that ran this turn has ended: it was stopped, or no owner came within owner.adopt_within.", true, false)
	}
	if err := s.commit(); err != nil {
		return err
	}
	s.agent.runner = s.attach(s.dialer(), left.Runner, left.Frame)
	s.agent.runner.adopted = true
	s.agent.idleSince = s.now()
	s.keepSlot()
	s.adopting = s.state().Running()
	return nil
}

// reportAdoption tells of a turn that has gone on under this owner, once its runner has answered.
func (s *session) reportAdoption() {
	if r := s.agent.runner; s.adopting && r != nil && r.Attached() {
		s.adopting = false
		s.owner.adoptions.Add(1)
		s.owner.cfg.OnAdopt(s.state().Summary())
	}
}

// wholeGates reads the open gates that the log holds only previews of.
func (s *session) wholeGates() ([]events.Gate, error) {
	var gates []events.Gate
	for _, gate := range s.state().Gates {
		whole, err := recovery.Whole(s.ctx, s.owner.store, s.at.Session, gate)
		if err != nil && !unreadable(err) {
			return nil, err
		}
		if err != nil {
			whole = gate
		}
		gates = append(gates, whole)
	}
	return gates, nil
}

// loseRunner gives up the session's runner, which has died or does not answer.
func (s *session) loseRunner(why string) error {
	s.agent.runner.close()
	s.agent.runner = nil
	watched := !s.adopting && s.remote == nil
	s.adopting = false
	return s.replaceRunner(why, true, watched)
}

// replaceRunner goes on without a runner. If mayResume is set and the agent can
// carry a running turn on from the log, a new runner does; otherwise the turn is
// lost, and why says so. watched says that this owner had heard from the runner.
func (s *session) replaceRunner(why string, mayResume, watched bool) error {
	m := s.machine
	m.StopTasks(s.now(), "the agent's process had ended")
	m.UseRunner("")
	if mayResume && s.resumable() && m.CanResume() {
		id := runner.NewID(runner.InProcess)
		m.Resume(s.now(), id)
		if err := s.commit(); err != nil {
			return err
		}
		if err := s.refillForResume(); err != nil {
			return err
		}
		s.adopting = true
		return s.startInProcess(id)
	}

	facts, err := s.turnFacts(true)
	if err != nil {
		return err
	}
	lose := func(m *decide.Machine) { m.ResolveLost(s.now(), facts) }
	if s.state().Running() {
		if err := s.recordLostTurn(!watched); err != nil {
			return err
		}
		lose = func(m *decide.Machine) { m.Lose(s.now(), why, facts) }
	}
	if err := s.condense(&facts, lose); err != nil {
		return err
	}
	lose(m)
	return s.commit()
}
