package actors

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/runner"
)

const (
	// stopGrace is how long a shutdown waits for the next session to be released.
	stopGrace = 15 * time.Second
	// reloadWithin is the least time that runners wait for a suspended owner's successor.
	reloadWithin = time.Minute
	// suspendStall is how long a suspension waits for the next session to end.
	suspendStall = time.Second
)

// phase is how far an owner is from serving. In any but the first it claims
// nothing and starts no turn.
type phase int32

const (
	serving phase = iota
	draining
	stopping
	suspending
)

func (o *Owner) phase() phase { return phase(o.currentPhase.Load()) }

// Drain lets running turns finish and releases every session with its queue. A
// turn that waits at a gate is handed over at once, and the rest when ctx ends:
// their agents go on, for another owner or the next to adopt. So does an agent
// that has background work.
func (o *Owner) Drain(ctx context.Context) error { return o.shutDown(ctx, draining) }

// HandedOver counts the turns that a drain has left running, and the background
// tasks that it has left running apart from any turn.
func (o *Owner) HandedOver() (turns, tasks int) {
	return int(o.handedOver.Load()), int(o.tasksHandedOver.Load())
}

// Stop is [Owner.Drain], but stops the agents in place of handing them over. A
// turn that it cuts short is marked lost, and so holds its queue.
func (o *Owner) Stop(ctx context.Context) error { return o.shutDown(ctx, stopping) }

// Suspend ends the owner at once for a successor that knows its id, and so needs
// no grace period. Nothing is released or stopped. It waits, until ctx ends, only
// for the tool calls of agents that run inside the owner.
func (o *Owner) Suspend(ctx context.Context) error { return o.shutDown(ctx, suspending) }

func (o *Owner) shutDown(ctx context.Context, p phase) error {
	defer o.Kill()
	o.mu.Lock()
	o.currentPhase.Store(int32(p))
	o.mu.Unlock()
	o.leavePool()
	o.store.Beat(o.Status())
	o.pokeAll()

	ended := make(chan struct{})
	go func() {
		o.actors.Wait()
		close(ended)
	}()
	var stalls <-chan time.Time
	if p == suspending {
		stalls = time.Tick(suspendStall)
	}
	for left := -1; ctx.Err() == nil; {
		select {
		case <-ended:
			return nil
		case <-ctx.Done():
		case <-stalls:
			if o.load() == left && o.pinnedSession() == "" {
				return nil // they wait for the store, and the successor can do that as well
			}
			left = o.load()
		}
	}
	o.overdue.Store(true)
	o.pokeAll()
	// Releasing many sessions takes a while; give up only once it makes no progress.
	for left := o.load(); ; {
		select {
		case <-ended:
			return nil
		case <-time.After(stopGrace):
		}
		if o.load() == left {
			return errors.New("some sessions could not be released; another owner will take them over")
		}
		left = o.load()
	}
}

// Kill stops the owner without storing anything, as a crash would. Runners in
// processes of their own go on.
func (o *Owner) Kill() {
	o.mu.Lock()
	o.cancel()
	o.mu.Unlock()
	o.leavePool()
	o.stopBeats()
	o.pokeAll()
	o.actors.Wait()
	o.loops.Wait()
	o.overNATS.Close()
	o.overRelays.Close()
}

// canHandOver reports whether another owner, or the next, could carry the running turn on.
func (s *session) canHandOver() bool {
	o := s.owner
	outlives := s.agent.runner.inProcess != nil || o.cfg.AdoptWithin > 0
	older, current := o.peers.releases()
	return outlives && !s.pinned() && (older == 0 || current > 0)
}

// canHandOverTasks is canHandOver for an agent that works on between turns.
func (s *session) canHandOverTasks() bool {
	r := s.agent.runner
	return r != nil && r.inProcess == nil && s.worksOn() && s.canHandOver()
}

// windDown takes the session's next step in a shutdown. It returns errDone at the last.
func (s *session) windDown(now time.Time) error {
	o := s.owner
	state := s.state()
	overdue := o.overdue.Load()
	atGate := len(state.Gates) > 0
	switch {
	case o.phase() == serving:
		return nil
	case o.phase() == suspending && !s.pinned():
		s.detach(max(o.cfg.AdoptWithin, reloadWithin))
		return errDone
	case s.remote != nil && s.agent.runner != nil && (state.Running() || s.worksOn()):
		return s.handOver() // the agent is not this owner's to stop, and waits for the next
	case !state.Running() && o.phase() == draining && s.canHandOverTasks():
		return s.handOver()
	case !state.Running() && s.agent.hasRunner():
		return nil // advance has dismissed it, or will once it has started
	case !state.Running():
		return s.release()
	case state.Stopping != nil:
		return nil
	case o.phase() == draining && (overdue || atGate) && s.canHandOver():
		return s.handOver()
	case overdue, o.phase() == stopping && atGate:
		s.machine.Shutdown(now)
		return s.commit()
	}
	return nil
}

func (s *session) handOver() error {
	older, _ := s.owner.peers.releases()
	s.machine.HandOver(s.now(), older > 0)
	s.stopRing()
	if err := s.commit(); err != nil {
		return err
	}
	s.detach(s.owner.cfg.AdoptWithin)
	if state := s.state(); state.Running() {
		s.owner.handedOver.Add(1)
	} else {
		s.owner.tasksHandedOver.Add(int64(max(len(state.Background), 1)))
	}
	if successor := s.owner.peers.successor(s.at.Session); successor != "" {
		s.owner.store.RingOwner(successor, s.at)
	}
	s.maintenance.last(s)
	return errDone
}

func (s *session) detach(adoptWithin time.Duration) {
	if r := s.agent.runner; r != nil && r.inProcess == nil {
		s.order(runner.Order{Detach: &adoptWithin})
	}
}

// release gives up a session that has no runner, with whatever is queued.
func (s *session) release() error {
	s.releaseSlot()
	s.stopRing()
	s.machine.Release(s.now())
	if err := s.commit(); err != nil {
		return err
	}
	s.maintenance.last(s)
	return errDone
}
