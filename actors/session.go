package actors

import (
	"container/list"
	"context"
	"sync"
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
	// writingSince is when the write in flight began, in Unix nanoseconds, or zero.
	writingSince atomic.Int64
	// pinnedSince is since when the running turn could not outlive this process, or zero.
	pinnedSince atomic.Int64
	// beginningCall is set while the actor takes a frame that may pin the turn. It is set
	// before callsHeld is read, and AwaitUnpinned does the reverse, so one sees the other.
	beginningCall atomic.Bool
	// claimed is set once the session is held, and not merely being considered.
	claimed atomic.Bool
	// leaving is set while the owner wants the session released, to make room for another.
	leaving atomic.Bool
	// idlePlace is the session's in the owner's idle list, or nil. The owner's lock guards it.
	idlePlace *list.Element
	// listedIdle is what the actor last told the owner. Only the mailbox's goroutine uses it.
	listedIdle bool
}

// swept tells a holder how many commands the sweep saw in its inbox.
type swept struct{ count uint64 }

// task is work for the actor's goroutine, from another.
type task struct {
	session *session
	do      func() error
}

// session is the actor: it feeds a machine, stores what the machine decides
// and then acts on it.
type session struct {
	// Any goroutine may use these.
	*handle
	owner      *Owner
	ctx        context.Context // ends with the receiver
	cancel     context.CancelFunc
	background sync.WaitGroup
	calls      atomic.Int32 // the runner's, in flight
	mcp        mcpServers

	// The rest belong to the mailbox's goroutine.
	machine *decide.Machine
	// rules are the owner's, with a remote runner's own paths. remote is nil unless the session is on one.
	rules  decide.Rules
	remote *remote

	stored streams.Position // after the last commit
	cursor streams.Cursor   // the last command given to the machine
	// storedFrames are the runner's frames that need no replay.
	storedFrames decide.FrameCursor
	stopRing     func()
	// afterCommit holds what to do once all that has been decided is stored.
	afterCommit []func()
	lastCommit  time.Time
	commitTook  time.Duration
	fenceProven time.Time // the last proof of not being fenced
	nextText    time.Time // the earliest that text may be committed alone
	adopting    bool      // a turn was taken over, and its runner has yet to answer
	alarm       alarm

	agent       agentState
	attendance  attendance
	maintenance maintenance
	evicted     evictedKeys
}

func (o *Owner) newSession(h *handle) *session {
	s := &session{handle: h, owner: o, stopRing: func() {}, rules: o.rules}
	s.ctx, s.cancel = context.WithCancel(o.ctx)
	return s
}

func (s *session) now() time.Time       { return s.owner.cfg.Now() }
func (s *session) state() *events.State { return s.machine.State }

// post waits until the mailbox has taken a task, or the actor has ended.
func (s *session) post(do func() error) {
	_ = s.mailbox.send(s.ctx, task{s, do})
}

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
		if m.count != s.maintenance.inInbox {
			err = s.drain()
		}
	case task:
		if m.session == s { // and not an earlier one, from before a restart
			err = m.do()
		}
	}
	if err != nil {
		return err
	}
	return s.commitIfLarge()
}

// catchUp does all that has become due. Whatever was decided in one batch of
// messages shares a commit.
func (s *session) catchUp() error {
	if s.ctx.Err() != nil {
		return errDone
	}
	if err := s.readRunner(); err != nil {
		return err
	}
	now := s.now()
	if err := s.tick(now); err != nil {
		return err
	}
	if err := s.watchRemote(now); err != nil {
		return err
	}
	if err := s.advance(now); err != nil {
		return err
	}
	if err := s.commitIfDue(now); err != nil {
		return err
	}
	s.yieldToQueue()
	s.announceSteer()
	ackDue := s.acknowledge(now)
	s.reportAdoption()
	s.notePinned()
	if err := s.checkFence(); err != nil {
		return err
	}
	if err := s.windDown(now); err != nil {
		return err
	}
	s.noteIdle()
	if s.idle() && (s.leaving.Load() || now.Sub(s.lastCommit) >= s.owner.cfg.ReleaseAfter) {
		return s.release()
	}
	s.alarm.set(now, earliest(ackDue, s.nextWake(now)), s.mailbox.poke)
	return nil
}

func (s *session) idle() bool { return !s.state().HasWork() && !s.agent.hasRunner() }

// tick expires gates and times out a silent agent.
func (s *session) tick(now time.Time) error {
	due := s.machine.Deadline()
	overdue := !due.IsZero() && !now.Before(due)
	if s.reread.Swap(false) || overdue {
		// An answer that was stored in time must be read before its gate expires.
		if err := s.drain(); err != nil {
			return err
		}
	}
	if !overdue {
		return nil
	}
	if woke, ok := s.owner.awake.sinceSleep(); ok {
		s.machine.Excuse(now.Add(-woke))
	}
	if r := s.agent.runner; r != nil && r.inProcess == nil && !r.answering() {
		s.machine.Excuse(now)
	}
	s.machine.Tick(now)
	return nil
}

func (s *session) untilFenceCheck() time.Duration {
	if s.machine.Held() > 0 {
		return headCheck // the text's commit will test the fence, and a read would only delay it
	}
	return headCheck - time.Since(s.fenceProven)
}

// checkFence ends an actor that has been superseded during a silent turn, when
// no commit would tell it so.
func (s *session) checkFence() error {
	if !s.state().Running() || s.untilFenceCheck() > 0 {
		return nil
	}
	if s.fenced() {
		return streams.ErrFenced
	}
	s.fenceProven = time.Now()
	return nil
}

// fenced reports whether the log is known to have a later commit than this actor's.
func (s *session) fenced() bool {
	// If NATS is away there is nothing to learn, and the agent must be heard.
	ctx, cancel := context.WithTimeout(s.ctx, time.Second)
	defer cancel()
	head, _ := s.owner.store.Head(ctx, s.at.Session)
	return !head.Stray() && head.Log > s.stored.Log
}

// nextWake is when catchUp next has something to do unasked, or zero.
func (s *session) nextWake(now time.Time) time.Time {
	a := &s.agent
	state := s.state()
	wake := earliest(s.machine.Deadline(), s.maintenance.begin(s, now), s.attend(now), a.retryAt)
	if s.machine.Held() > 0 && now.Before(s.nextText) {
		wake = earliest(wake, s.nextText)
	}
	if a.runner != nil {
		a.runner.await(state.HasWork() || !a.runner.Attached())
	}
	switch {
	case state.Running() && s.remote != nil:
		return earliest(wake, now.Add(time.Second)) // to tell people soon if it goes offline
	case state.Running():
		return earliest(wake, now.Add(s.untilFenceCheck()))
	case a.quitting != nil, a.runner != nil && !a.runner.awaitedSince.IsZero():
		return earliest(wake, now.Add(time.Second))
	case a.runner != nil:
		return earliest(wake, s.idleUntil())
	case s.idle():
		return earliest(wake, s.lastCommit.Add(s.owner.cfg.ReleaseAfter))
	}
	return wake
}

// stop runs however the actor ends. It orders nothing, since it may have been fenced.
func (s *session) stop() {
	s.cancel()
	s.stopRing()
	s.alarm.stop()
	s.agent.runner.close()
	s.agent.quitting.close()
	s.background.Wait()
	s.releaseSlot()
	s.leaveFolder()
	s.owner.textCommits.release(s.mailbox)
	s.maintenance.running.Wait()
	s.writingSince.Store(0)
	s.pinnedSince.Store(0)
	s.beginningCall.Store(false)
}
