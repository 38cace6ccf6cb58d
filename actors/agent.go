package actors

import (
	"fmt"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/streams"
)

const (
	// fairShare is how long a session with more turns queued keeps its agent while
	// others wait for one. Starting an agent takes seconds, so it is not per turn,
	// unless a user or route that has no agent at all is waiting.
	fairShare = 30 * time.Second
	// linger is how long a runner with no agent process waits for another turn.
	linger = 2 * time.Second
	// maxCommandRunners bounds the runner processes of agents that max_agents does
	// not count, such as the shell. Each takes a few megabytes.
	maxCommandRunners = 1024
)

// agentState is the actor's side of its agent.
type agentState struct {
	// runner is the session's, and quitting one that has been dismissed and has
	// not yet ended. At most one of them is set, or else starting.
	runner, quitting *runnerRef
	starting         bool
	// startErr is why the last runner did not start. The next turn fails with it.
	startErr error

	idleSince time.Time
	closed    bool      // the runner's agent is dead, after a stop or a failure
	retryAt   time.Time // when to see again whether the next turn can start

	// resumeParts are the whole of those that the running turn had when it was resumed, if it is large.
	resumeParts []events.Part

	// reportedCost is that of the frame being read.
	reportedCost float64

	folder         string // of the running turn
	warnedOfFolder bool
}

func (a *agentState) hasRunner() bool { return a.runner != nil || a.quitting != nil || a.starting }

// slots is the quota that the session's runner counts against, or nil.
func (s *session) slots() *quota {
	o := s.owner
	name := s.state().Spec.Agent
	switch driver := o.cfg.Drivers[name]; {
	case driver == nil, s.remote != nil:
		return nil
	case driver.Resident():
		return o.agents
	case o.cfg.Processes.Fingerprint(name) != "":
		return o.commandRunners
	}
	return nil
}

// party is the user or route whose share the session's agent counts against.
func (s *session) party() string {
	switch state := s.state(); {
	case state.Running():
		return state.Turn.Admission.By.Identity()
	case len(state.Queue) > 0:
		return state.Queue[0].By.Identity()
	default:
		return state.Spec.Creator.Identity()
	}
}

// keepSlot counts an agent that is running already.
func (s *session) keepSlot() {
	if slots := s.slots(); slots != nil {
		slots.force(s.party(), s.mailbox)
	}
}

func (s *session) releaseSlot() {
	s.owner.spawns.release(s.mailbox)
	s.owner.agents.release(s.mailbox)
	s.owner.commandRunners.release(s.mailbox)
}

// idleUntil is when an unused runner is dismissed.
func (s *session) idleUntil() time.Time {
	a := &s.agent
	if (s.slots() == s.owner.agents || s.remote != nil) && !a.closed {
		return a.idleSince.Add(s.owner.cfg.AgentIdle)
	}
	return a.idleSince.Add(min(linger, s.owner.cfg.AgentIdle))
}

// advance starts the next turn if it can, and gives up a runner that is not needed.
func (s *session) advance(now time.Time) error {
	a := &s.agent
	a.retryAt = time.Time{}
	if s.state().Running() {
		return nil
	}
	s.leaveFolder()
	if state := s.state(); state.Native != nil && len(state.Queue) > 0 {
		s.machine.Wait(now, s.machine.NativeWait())
	}
	next := s.machine.CanStart() && s.owner.phase() == serving && !s.waitsForReset(now)
	if a.runner != nil && s.isCurrent(a.runner) {
		if why := s.whyDismiss(now, next); why != "" {
			if err := s.retireRunner(why); err != nil {
				return err
			}
		}
	}
	if s.wantsTurn() && s.owner.phase() == serving && !s.machine.PromptGoesFirst() {
		return s.wake(now)
	}
	if a.quitting != nil || !next && !a.hasRunner() {
		s.pollQuitting()
		if a.quitting != nil {
			return nil
		}
		s.releaseSlot()
	}
	if !next {
		return nil
	}
	if s.owner.store.CheckRoom(s.ctx, 0, streams.RoomForOutput) != nil {
		return s.waitForRoom(now)
	}
	if !s.hasSlot(now) {
		return nil
	}
	ready, err := s.readyRemote(now)
	if ready {
		s.startTurn(now)
	}
	return err
}

// whyDismiss is the reason to give up the runner between turns, or empty to keep it.
func (s *session) whyDismiss(now time.Time, next bool) string {
	r := s.agent.runner
	phase := s.owner.phase()
	working := s.worksOn()
	switch {
	case phase == suspending, phase == draining && s.canHandOverTasks(), working && s.remote != nil:
		return ""
	case phase != serving:
		return "Belay was shut down"
	case working:
	case !next && s.leaving.Load():
		return fmt.Sprintf("another session needed this one's place, and max_sessions is %d", s.owner.cfg.MaxSessions)
	case !next && !now.Before(s.idleUntil()):
		return "the agent had been idle for too long"
	case s.remote != nil:
	case next && r.Attached() && r.fingerprint != s.owner.cfg.Processes.Fingerprint(s.state().Spec.Agent):
		return "the agent's program or settings had changed"
	}
	slots := s.slots()
	if slots == nil {
		return ""
	}
	shareLeft := next && now.Sub(r.since) < fairShare && (!r.hadTurn || !slots.starves())
	if shareLeft || !slots.mustYield(s.mailbox, working) {
		return ""
	}
	return fmt.Sprintf("another session needed the agent's place, and max_agents is %d", slots.size)
}

// waitsForReset reports whether the queue is paused at a usage limit, and says so in the log.
func (s *session) waitsForReset(now time.Time) bool {
	if !s.machine.Paused(now) {
		return false
	}
	until := s.state().PausedUntil
	at := until.Local().Format("15:04 MST on Mon 2 Jan")
	s.machine.Wait(now, "the agent has reached a usage limit; the queue goes on at "+at+", or at once with /continue or /agent")
	// Timers stand still while a laptop sleeps, so look at the clock each minute.
	s.agent.retryAt = earliest(until, now.Add(time.Minute))
	return true
}

func (s *session) waitForRoom(now time.Time) error {
	s.machine.Wait(now, "the store is full")
	s.agent.retryAt = now.Add(2 * time.Second)
	if err := s.retireRunner("the store is full"); err != nil {
		return err
	}
	if !s.agent.hasRunner() {
		s.releaseSlot()
	}
	return nil
}

func (s *session) hasSlot(now time.Time) bool {
	if slots := s.slots(); slots != nil && !slots.acquireFor(s.party(), s.mailbox, true) {
		s.machine.Wait(now, fmt.Sprintf("all %d of the owner's agents are in use", slots.size))
		return false
	}
	return true
}

// startTurn takes the next step towards the turn at the head of the queue.
func (s *session) startTurn(now time.Time) {
	a := &s.agent
	switch {
	case a.startErr != nil:
		s.machine.Fail(now, a.startErr)
		a.startErr = nil
		s.mailbox.poke()
	case a.starting:
	case a.runner == nil:
		a.idleSince = now
		s.startRunner()
	case !s.isCurrent(a.runner) || !a.runner.Attached():
	case a.runner.inProcess == nil && time.Since(a.runner.Heard()) > runner.BusyHeartbeat:
		// A turn that is given to a dead runner is lost, so make sure first.
		a.runner.Ping()
	case s.remote != nil && !s.remote.confirmAlive(a.runner):
	case a.runner.adopted && s.dead(a.runner.ID()):
		a.runner.exited.Store(true)
		s.mailbox.poke()
	default:
		s.startIfAuthorised(now)
	}
}

func (s *session) startIfAuthorised(now time.Time) {
	head := s.state().Queue[0].ID
	if err := s.reauthoriseQueue(); err != nil {
		s.machine.Wait(now, "its sender's rights cannot be read")
		s.agent.retryAt = now.Add(2 * time.Second)
		return
	}
	if !s.machine.CanStart() || s.state().Queue[0].ID != head {
		s.mailbox.poke()
		return
	}
	s.machine.Start(now)
	s.warnOfSharedFolder(now, s.enterFolder())
}

// enterFolder reports whether another session's turn is running in the same folder.
func (s *session) enterFolder() (shared bool) {
	folder := events.Digest([]byte(decide.OnRunner(s.state().Spec, s.state().Settings.Workspace)))[:12]
	s.agent.folder = folder
	return s.owner.folders.enter(folder) || s.owner.peers.workingIn(folder)
}

func (s *session) warnOfSharedFolder(now time.Time, shared bool) {
	if !shared || s.agent.warnedOfFolder {
		return
	}
	s.agent.warnedOfFolder = true
	text := fmt.Sprintf(`Another session is working in %s. Set isolation = "worktree" to give each session its own copy.`,
		s.state().Settings.Workspace)
	s.machine.Output(now, events.Notice{Code: "shared_workspace", Text: text}, nil)
}

func (s *session) leaveFolder() {
	if s.agent.folder != "" {
		s.owner.folders.leave(s.agent.folder)
		s.agent.folder = ""
	}
}

// resumable reports whether the session's agent needs no memory but the log.
func (s *session) resumable() bool {
	_, ok := s.owner.cfg.Drivers[s.state().Spec.Agent].(agents.Resumer)
	return ok && s.remote == nil
}
