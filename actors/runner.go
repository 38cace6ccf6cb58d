package actors

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/runner"
)

const (
	// failoverTime is what a runner gets beyond the grace period. If its NATS node
	// has failed, it must miss two heartbeats and then move to another.
	failoverTime = 10 * time.Second
	// maxSpawns bounds the runners that are starting at once, across the owner.
	maxSpawns = 8
)

// runnerRef is the actor's hold on one runner.
type runnerRef struct {
	*runner.Client
	// inProcess is set for a runner that is part of this process.
	inProcess *runner.Runner
	// exited is set when a runner that this process started has ended.
	exited *atomic.Bool
	// adopted is set if another owner started it, so that nothing reports its end.
	adopted bool
	// hadTurn is set once the actor has seen it end a turn.
	hadTurn bool

	since       time.Time // when the actor got it
	fingerprint string
	// awaitedSince is when the actor began to need the runner, or zero if it does
	// not. Silence counts only from then, since an idle runner has little to say.
	awaitedSince time.Time

	// wake is the runner's latest request for a turn, and yielded the last turn that was
	// asked to make way. Each attachment brings the one again, and clears the other.
	wake    *runner.Wake
	yielded uint64
	// announced names the turn and the steering message that it was last told of.
	announced string
	// dismissal is why it was told to quit, until it has been found to be at work.
	dismissal string
	dismissed time.Time

	acked uint64
	// lazyAck is a frame whose acknowledgement can wait for the next order.
	lazyAck uint64
	// lastText is when it last sent text, in textFrame. textInterval is how often it may send more.
	lastText     time.Time
	textFrame    uint64
	textInterval time.Duration
}

func (s *session) term() runner.Term {
	term := runner.Term{Epoch: s.state().Epoch}
	if restored := s.owner.cfg.Restored; !restored.IsZero() {
		term.Restored = restored.UnixMilli()
	}
	return term
}

// attach connects to a runner. The session's claim must be stored first: only
// that proves the epoch which the runner will obey.
func (s *session) attach(dialer *runner.Dialer, id string, afterFrame uint64) *runnerRef {
	attach := runner.Attach{Term: s.term(), After: afterFrame, AdoptWithin: s.owner.cfg.AdoptWithin}
	if s.remote != nil {
		attach.AdoptWithin = math.MaxInt64 // it waits for as long as it has work
	}
	return &runnerRef{
		Client:       dialer.Attach(id, attach, s.mailbox.poke),
		exited:       new(atomic.Bool),
		since:        s.now(),
		awaitedSince: time.Now(),
		acked:        afterFrame,
	}
}

// startInProcess starts a runner that ends with the actor.
func (s *session) startInProcess(id string) error {
	o := s.owner
	driver, err := o.driver(s.state().Spec.Agent)
	if err != nil {
		return err
	}
	r, err := runner.New(runner.Config{ID: id, Session: s.at.Session, Driver: driver, Network: &o.channel})
	if err != nil {
		return err
	}
	s.agent.runner = s.attach(o.inProcess, id, 0)
	s.agent.runner.inProcess = r
	return nil
}

// startRunner gives the session a runner, now or when its process is ready. The
// runner is attached before a turn's start names it, so whichever owner finds
// that start in the log also finds the runner.
func (s *session) startRunner() {
	if s.remote != nil {
		s.launchRemote()
		return
	}
	o := s.owner
	agent := s.state().Spec.Agent
	if o.cfg.Processes.Fingerprint(agent) == "" {
		id := runner.NewID(runner.InProcess)
		s.agent.startErr = s.startInProcess(id)
		if s.agent.startErr == nil {
			s.machine.UseRunner(id)
		}
		s.mailbox.poke()
		return
	}

	if !o.spawns.acquireFor(s.party(), s.mailbox, false) {
		return
	}
	s.agent.starting = true
	exited := new(atomic.Bool)
	s.background.Go(func() {
		id, err := o.cfg.Processes.Start(s.ctx, o.id, s.at, agent, func() {
			exited.Store(true)
			s.mailbox.poke()
		})
		o.spawns.release(s.mailbox)
		// If the actor has ended, the runner gives up waiting for its first owner.
		s.post(func() error {
			s.agent.starting = false
			s.agent.startErr = err
			if err == nil {
				s.agent.runner = s.attach(o.overNATS, id, 0)
				s.agent.runner.exited = exited
				s.machine.UseRunner(id)
			}
			return nil
		})
	})
}

// order sends the runner an order, with any acknowledgement that is due.
func (s *session) order(order runner.Order) {
	r := s.agent.runner
	if r == nil {
		return
	}
	if stored := s.storedFrames; stored.Runner == r.ID() && stored.Frame > r.acked {
		order.Ack = stored.Frame
		order.TextInterval = r.textInterval
		r.acked = stored.Frame
	}
	s.owner.trace(beforeOrder)
	r.Send(order)
	s.owner.trace(afterOrder)
}

// acknowledge lets the runner forget the frames that need no replay: those that
// the log accounts for, and those after them that led to no event.
// It returns when to call it again, or zero.
func (s *session) acknowledge(now time.Time) time.Time {
	if s.machine.Pending() == 0 {
		s.storedFrames = s.machine.Frames()
	}
	r := s.agent.runner
	stored := s.storedFrames
	if r == nil || stored.Runner != r.ID() || stored.Frame <= max(r.acked, r.lazyAck) {
		return time.Time{}
	}
	// A runner that has been slowed wakes for the acknowledgement of its text, and sends the next.
	onlyText := stored.Frame == r.textFrame && stored.Frame == r.acked+1
	if wait := r.textInterval - time.Since(r.lastText); onlyText && wait > 0 {
		return now.Add(wait)
	}
	s.order(runner.Order{})
	return time.Time{}
}

// await says whether the actor needs to hear from the runner.
func (r *runnerRef) await(needed bool) {
	if needed == !r.awaitedSince.IsZero() {
		return
	}
	r.SetBusy(needed)
	r.awaitedSince = time.Time{}
	if needed {
		r.awaitedSince = time.Now()
	}
}

// answering reports whether the runner has been heard as lately as its heartbeat calls for.
func (r *runnerRef) answering() bool {
	return r.Attached() && time.Since(r.Heard()) <= runner.BusyHeartbeat*3/2
}

// gone says why a runner is given up, or nothing while it may yet answer. One
// that is merely silent is not taken for dead: it gets the grace period, counted
// only while this owner could have heard it.
func (s *session) gone(r *runnerRef) (why string) {
	o := s.owner
	if r.inProcess != nil {
		return ""
	}
	if s.remote != nil {
		// Only one that has been dismissed is given up. It is told again when it asks for its owner.
		if r == s.agent.quitting && (s.silence(r) >= offlineAfter || time.Since(r.dismissed) >= jobSilence) {
			return s.remote.offline()
		}
		return ""
	}
	suspect := !r.answering()
	if r.exited.Load() || suspect && o.cfg.Processes.Dead(r.ID()) {
		return "The process that ran this turn has died."
	}
	if !suspect || s.silence(r) < o.cfg.TakeoverGrace+failoverTime {
		return ""
	}
	o.cfg.Processes.Kill(r.ID())
	return "The process that ran this turn has stopped answering. It may be on a machine that is down or cut off."
}

// retireRunner is dismissRunner for a session that may have decided more than it has stored.
// The runner has the only other copy of its turn's end. If it quit before that was
// stored, and this owner then died, a turn that had finished would be lost.
func (s *session) retireRunner(why string) error {
	if s.agent.runner == nil {
		return nil
	}
	if err := s.commit(); err != nil {
		return err
	}
	s.dismissRunner(why)
	return nil
}

// dismissRunner tells the runner to quit. The session keeps its slot, and starts
// no other runner, until this one's agent is dead. why is a clause for people,
// who are told if that costs any work.
func (s *session) dismissRunner(why string) {
	r := s.agent.runner
	if r == nil {
		return
	}
	switch {
	case s.wantsTurn():
		s.machine.InterruptWake(s.now(), why)
		s.machine.UseRunner("")
	case s.isCurrent(r):
		r.dismissal = why
		s.machine.StopTasks(s.now(), why)
		s.machine.UseRunner("")
	}
	s.agent.runner = nil
	s.agent.quitting = r
	r.dismissed = time.Now()
	r.await(true)
	r.Send(runner.Order{Quit: true})
}

// pollQuitting lets go of a dismissed runner once it has ended.
func (s *session) pollQuitting() {
	r := s.agent.quitting
	if r == nil {
		return
	}
	frame, err := r.Next()
	for ; frame != nil && err == nil; frame, err = r.Next() {
		if frame.Welcome != nil {
			r.Send(runner.Order{Quit: true})
		}
		if frame.Wake != nil && r.dismissal != "" && s.state().Deleted == nil {
			s.machine.InterruptWake(s.now(), r.dismissal) // it crossed with the order
			r.dismissal = ""
		}
	}
	if err == nil && s.gone(r) == "" {
		return
	}
	if errors.Is(err, runner.ErrProtocol) {
		s.owner.cfg.Processes.Kill(r.ID())
	}
	r.close()
	s.agent.quitting = nil
}

// awaitQuit blocks the actor until a dismissed runner has ended.
func (s *session) awaitQuit() error {
	pause := retry.Backoff{First: time.Millisecond, Max: 100 * time.Millisecond}
	for s.pollQuitting(); s.agent.quitting != nil; s.pollQuitting() {
		if err := pause.Wait(s.ctx); err != nil {
			return err
		}
	}
	return nil
}

// close lets go of a runner. One in its own process goes on, for the next holder.
func (r *runnerRef) close() {
	if r == nil {
		return
	}
	r.Close()
	if r.inProcess != nil {
		r.inProcess.Close()
	}
}

// onRunnerRing answers a runner that has lost its owner.
func (s *session) onRunnerRing(id string) {
	a := &s.agent
	switch {
	case a.runner != nil && a.runner.ID() == id:
		a.runner.Ping()
	case a.quitting != nil && a.quitting.ID() == id:
		a.quitting.Ping()
	case !a.starting:
		// It has no turn: a runner that has one is let go only after a commit says so.
		s.dialer().Dismiss(id, s.term())
	}
}
