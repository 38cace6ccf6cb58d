package actors

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// headCheck is how long a turn may go without a commit before the holder looks
// at its log, to learn whether it has been fenced.
const headCheck = 3 * time.Second

// handle is the part of a session's actor that other goroutines touch. It
// outlives a restart of the receiver.
type handle struct {
	at      streams.Address
	mailbox *mailbox
	// reread is set when a ring found the mailbox full.
	reread atomic.Bool
	// committing is when the commit in flight began, in Unix nanoseconds, or zero.
	committing atomic.Int64
	// claimed is set once the session is held, and not merely being considered.
	claimed atomic.Bool
}

// swept tells a holder how many commands the sweep saw in its inbox.
type swept struct{ count uint64 }

// session is the actor: it feeds a machine, stores what the machine decides
// and then acts on it. Only the mailbox's goroutine touches it.
type session struct {
	*handle
	owner  *Owner
	ctx    context.Context // ends with the receiver
	cancel context.CancelFunc

	machine  *decide.Machine
	stored   streams.Position // after the last commit
	cursor   streams.Cursor   // the last command given to the machine
	stopRing func()
	// afterCommit holds what to do once the next commit is stored.
	afterCommit []func()
	active      time.Time // the last commit
	commitTook  time.Duration
	checked     time.Time // the last proof of not being fenced
	nextText    time.Time // the earliest that text may be committed alone
	timer       *time.Timer
	alarm       time.Time // when timer fires

	agent   agentState
	chores  chores
	evicted evictedKeys
}

func (o *Owner) newSession(h *handle) *session {
	s := &session{handle: h, owner: o, stopRing: func() {}}
	s.ctx, s.cancel = context.WithCancel(o.ctx)
	return s
}

func (s *session) now() time.Time       { return s.owner.cfg.Now() }
func (s *session) state() *events.State { return s.machine.State }

func (s *session) receive(message any) error {
	var err error
	switch m := message.(type) {
	case started:
		return s.start()
	case stopped:
		s.stop()
		return nil
	case caughtUp:
		return s.catchUp()
	case streams.Ring:
		err = s.onRing(m)
	case swept:
		err = s.onSweep(m.count)
	case fromAgent:
		err = s.onAgent(m)
	case choresDone:
		s.chores.finish(s, m)
	}
	if err == nil {
		err = s.commitIfLarge()
	}
	return err
}

// catchUp does all that has become due. Whatever was decided in one batch of
// messages shares a commit.
func (s *session) catchUp() error {
	if s.ctx.Err() != nil {
		return errDone
	}
	now := s.now()
	due := s.machine.Deadline()
	overdue := !due.IsZero() && !now.Before(due)
	if s.reread.Swap(false) || overdue {
		if err := s.drain(); err != nil {
			return err
		}
	}
	if overdue {
		s.machine.Tick(now)
	}
	if s.owner.overdue.Load() {
		s.machine.Stop(now, events.ErrShutdown)
	}
	s.advance(now)
	if err := s.commitIfDue(now); err != nil {
		return err
	}

	state := s.state()
	idle := !state.HasWork() && s.agent.seat == nil
	if !state.Running() && (s.owner.draining.Load() || idle && now.Sub(s.active) >= s.owner.cfg.ReleaseAfter) {
		return s.release()
	}
	wake := earliest(s.machine.Deadline(), s.chores.begin(s, now), s.agent.retryAt)
	switch {
	case s.machine.Held() > 0 && now.Before(s.nextText):
		wake = earliest(wake, s.nextText)
	case idle:
		wake = earliest(wake, s.active.Add(s.owner.cfg.ReleaseAfter))
	case !state.Running() && s.agent.seat != nil:
		wake = earliest(wake, s.agent.idleSince.Add(s.owner.cfg.AgentIdle))
	}
	s.wakeAt(wake)
	return nil
}

// wakeAt makes sure of a poke no later than at. An early one does no harm.
func (s *session) wakeAt(at time.Time) {
	now := s.now()
	switch {
	case at.IsZero() || s.alarm.After(now) && !at.Before(s.alarm):
		return
	case s.timer == nil:
		s.timer = time.AfterFunc(at.Sub(now), s.mailbox.poke)
	default:
		s.timer.Reset(at.Sub(now))
	}
	s.alarm = at
}

// earliest ignores zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func (s *session) onSweep(count uint64) error {
	if s.state().Running() && time.Since(s.checked) > headCheck {
		// If NATS is away there is nothing to learn, and the agent must be heard.
		ctx, cancel := context.WithTimeout(s.ctx, time.Second)
		defer cancel()
		head, _ := s.owner.store.Head(ctx, s.at.Session)
		if !head.Stray() && head.Log > s.stored.Log {
			return streams.ErrFenced
		}
		s.checked = time.Now()
	}
	if count != s.chores.inInbox {
		return s.drain()
	}
	return nil
}

// release gives the session up, with whatever is queued.
func (s *session) release() error {
	s.dismissAgent()
	s.stopRing()
	s.machine.Release(s.now())
	if err := s.commit(); err != nil {
		return err
	}
	s.chores.last(s)
	return errDone
}

// stop runs however the actor ends. If it was fenced, this is what kills its agent.
func (s *session) stop() {
	s.cancel()
	s.stopRing()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.dismissAgent()
	s.leaveFolder()
	s.owner.textCommits.leave(s.mailbox)
	s.chores.running.Wait()
	s.committing.Store(0)
}
