package actors

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/streams"
)

// readRunner gives the machine the frames that have arrived. It stops after a
// commit's worth, so that a flood does not keep commands waiting.
func (s *session) readRunner() error {
	for read := 0; read < largeOutput; {
		r := s.agent.runner
		if r == nil || !s.isCurrent(r) {
			return nil
		}
		if s.remote != nil && s.calls.Load() > 0 {
			return nil // so a remote runner can have the owner hold only one blob at a time
		}
		frame, err := s.nextFrame(r)
		if err != nil {
			return s.onRunnerError(r, err)
		}
		if frame == nil {
			if why := s.gone(r); why != "" {
				return s.loseRunner(why)
			}
			return nil
		}
		if s.remote != nil {
			distrustFrame(frame)
		}
		s.owner.trace(beforeFrame)
		if err := s.onFrame(r, frame); err != nil {
			return err
		}
		s.noteCallBegun()
		s.owner.trace(afterFrame)
		read += frame.Size
	}
	s.mailbox.poke()
	return s.commitIfLarge()
}

// isCurrent is false from when the machine drops a runner, before that is stored.
func (s *session) isCurrent(r *runnerRef) bool { return s.machine.Frames().Runner == r.ID() }

func (s *session) onRunnerError(r *runnerRef, err error) error {
	switch {
	case errors.Is(err, runner.ErrSuperseded) && (s.remote == nil || s.fenced()):
		return streams.ErrFenced
	case s.remote != nil:
		return s.loseRemote(err, errors.Is(err, runner.ErrExited))
	case errors.Is(err, runner.ErrExited):
		return s.loseRunner("The process that ran this turn was stopped, or waited too long for an owner.")
	}
	s.owner.cfg.Log.Error("giving up a runner", "session", s.at.Session, "runner", r.ID(), "error", err)
	s.owner.cfg.Processes.Kill(r.ID())
	return s.loseRunner(fmt.Sprintf("The process that ran this turn failed: %v.", events.Cut(err.Error(), 512)))
}

func (s *session) onFrame(r *runnerRef, frame *runner.Frame) error {
	m := s.machine
	if err := s.holdToCap(frame); err != nil {
		return err
	}
	switch {
	case frame.Text != nil:
		now := time.Now()
		r.textInterval = s.owner.speakers.hear(now, r.lastText)
		r.lastText = now
		r.textFrame = frame.Number
		m.Output(s.now(), *frame.Text, s.noRoom(m.Held()+frame.Size))
	case frame.Emit != nil:
		if err := s.onEmit(frame); err != nil {
			return err
		}
	case frame.Ask != nil:
		if err := s.onAsk(r, frame); err != nil {
			return err
		}
	case frame.Withdraw != nil:
		m.Withdrawn(s.now(), decide.AskID(frame.Withdraw.Ask), frame.Withdraw.Reason)
	case frame.Delivered != nil:
		m.Delivered(s.now(), decide.AskID(*frame.Delivered))
	case frame.End != nil:
		if err := s.onEnd(r, frame); err != nil {
			return err
		}
	case frame.Welcome != nil:
		s.onWelcome(r, *frame.Welcome)
	case frame.Call != nil:
		s.onCall(r, *frame.Call)
	case frame.Wake != nil:
		r.wake = frame.Wake
	}
	if frame.Number > 0 && s.isCurrent(r) {
		s.agent.idleSince = s.now()
		m.Account(frame.Number)
	}
	for _, ask := range frame.Waiting {
		m.Remind(s.now(), decide.AskID(ask))
	}
	return s.followCharge()
}

func (s *session) onEmit(frame *runner.Frame) error {
	if report, ok := frame.Emit.Body.(events.UsageAdded); ok {
		return s.onUsage(report)
	}
	if background, _ := frame.Emit.Body.(events.BackgroundChanged); len(background.Tasks) > 0 {
		if err := s.keepInSweep(); err != nil {
			return err
		}
	}
	s.machine.Output(s.now(), frame.Emit.Body, s.noRoom(s.machine.Held()+frame.Size))
	return nil
}

// noRoom says why the store cannot take more of an agent's output, if it cannot.
func (s *session) noRoom(bytes int) error {
	return s.owner.store.CheckRoom(s.ctx, bytes, streams.RoomForOutput)
}

func (s *session) onAsk(r *runnerRef, frame *runner.Frame) error {
	ask := frame.Ask
	facts := decide.AskFacts{Paths: ask.Paths, Workspace: ask.Workspace}
	if ask.Tool != nil {
		// A grant that was revoked before the agent asked must not count.
		if err := s.drain(); err != nil {
			return err
		}
		if err := s.addGrantFacts(&facts); err != nil {
			return err
		}
	}
	if s.isCurrent(r) {
		facts.NoRoom = s.noRoom(s.machine.Held() + frame.Size)
		gate := events.Gate{Kind: ask.Kind, Tool: ask.Tool, Message: ask.Message, Questions: ask.Questions}
		s.machine.Ask(s.now(), decide.AskID(ask.ID), gate, facts)
	}
	return nil
}

func (s *session) onEnd(r *runnerRef, frame *runner.Frame) error {
	facts, err := s.turnFacts(s.state().Stopping != nil)
	if err != nil {
		return err
	}
	facts.Day = s.owner.tally.Day(s.now())
	var cause error
	if frame.End.Error != nil {
		cause = frame.End.Error
	}
	end := func(m *decide.Machine) { m.End(s.now(), frame.End.Generation, cause, facts) }
	if err := s.condense(&facts, end); err != nil {
		return err
	}
	end(s.machine)
	s.agent.resumeParts = nil
	r.hadTurn = true
	s.agent.closed = frame.End.AgentClosed
	if s.machine.Pending() < events.MaxInline && s.remote == nil { // a remote one is not idle until it has it
		r.lazyAck = frame.Number
	}
	return nil
}

// onWelcome follows each attachment. Orders sent before it may have been lost,
// so once all that has been decided is stored, those still due are sent again.
func (s *session) onWelcome(r *runnerRef, welcome runner.Welcome) {
	r.fingerprint = welcome.Fingerprint
	r.acked = 0
	r.wake = nil
	r.yielded = 0
	r.announced = ""
	s.machine.Excuse(s.now())
	if !s.state().Running() {
		return
	}
	s.afterCommit = append(s.afterCommit, func() {
		state := s.state()
		switch {
		case !state.Running() || s.agent.runner != r:
		case state.Stopping != nil:
			s.order(runner.Order{Stop: state.Generation})
		case state.Generation > welcome.Generation:
			s.sendStart()
		}
	})
}

// sendStart sends the running turn to its runner, which ignores a repeat.
func (s *session) sendStart() {
	state := s.state()
	start := runner.Start{
		Generation:   state.Generation,
		Kind:         kindForAgent(state.Turn.Admission),
		Prompt:       state.Turn.Admission.Prompt,
		Options:      state.Settings.Options,
		Workspace:    state.Settings.Workspace,
		Handle:       state.Handle,
		MCP:          state.Settings.MCP,
		OverBudget:   state.OverBudget(),
		Instructions: state.Instructions(),
		Plan:         state.Settings.Mode == events.ModePlan,
	}
	start.By = state.Turn.Admission.By
	start.Files = s.fileSettings()
	start.Worktree = state.Worktree
	if state.Worktree != nil && state.Worktree.Unnamed {
		start.Title = state.Settings.Title
	}
	if s.machine.Resumed() {
		start.Resume = runner.ResumeOf(state)
		start.Resume.Turn.Parts = slices.Concat(s.agent.resumeParts, state.Turn.Parts[len(s.agent.resumeParts):])
		start.OverBudget = false // the driver asks before each request
	}
	// When commits are slow, a short wait lets a quick turn's text share its last one.
	s.nextText = s.now().Add(min(s.commitTook/4, textInterval))
	s.order(runner.Order{Start: &start})
}

// kindForAgent keeps [events.KindContinue] for turns that follow a lost one, which is what drivers take it to mean.
func kindForAgent(a events.Admission) events.Kind {
	if a.AfterExpiry {
		return events.KindSubmit
	}
	return a.Kind
}
