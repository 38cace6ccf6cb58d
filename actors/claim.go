package actors

import (
	"errors"
	"fmt"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// errHeld ends the actor of a session that another live owner has.
var errHeld = errors.New("another owner holds the session")

func (s *session) start() error {
	if err := s.claim(); err != nil {
		return err
	}
	s.claimed.Store(true)
	if err := s.copyFork(); err != nil {
		return err
	}
	stop, err := s.owner.store.OnRing(s.at, s.owner.answering, func(r streams.Ring) {
		if !s.mailbox.offer(r) {
			s.reread.Store(true)
			s.mailbox.poke()
		}
	})
	if err != nil {
		return err
	}
	s.stopRing = stop
	return s.drain()
}

// claim folds the log and appends to it. The fence makes the append fail unless
// the fold was complete, so success proves both the state and the ownership.
func (s *session) claim() error {
	o := s.owner
	if err := o.takeovers.Acquire(s.ctx, 1); err != nil {
		return err
	}
	defer o.takeovers.Release(1)
	if o.phase() != serving {
		return errHeld
	}

	// The head alone settles most cases, and is far cheaper than the state.
	head, err := o.store.Head(s.ctx, s.at.Session)
	if err != nil {
		return err
	}
	if _, deleted := head.Tombstone(); deleted {
		return s.resumeDeletion(head.Position)
	}
	if !head.Stray() && !released(head) && !o.peers.gone(head.Holder) {
		return errHeld
	}
	view := recovery.View{State: &events.State{ID: s.at.Session, Brief: true}}
	if head.Log != 0 {
		if view, err = recovery.Load(s.ctx, o.store, s.at.Session); err != nil {
			return err
		}
	}
	state := view.State
	switch {
	case state.Deleted != nil:
		return s.resumeDeletion(view.At)
	case state.Holder != "" && !o.peers.gone(state.Holder):
		return errHeld
	case state.MinWriter > events.WriterVersion:
		return events.ErrNewerFormat.With("the session needs writer version %d and this owner is %d; upgrade it",
			state.MinWriter, events.WriterVersion)
	case state.Seq > 0 && state.Spec.Pool != s.at.Pool:
		return fmt.Errorf("the session belongs to pool %s", state.Spec.Pool)
	}

	if err := s.countLastCharges(head, view.At); err != nil {
		return err
	}

	s.machine = decide.New(state, o.id, &s.rules)
	s.remote = remoteOf(state.Spec)
	s.stored = view.At
	s.cursor = view.At.Inbox
	s.maintenance.outbox.from = state.Seq
	s.maintenance.outbox.bindings = state.Bindings // one that the first commands remove must be told
	s.maintenance.tail = view.Tail
	s.maintenance.reindex = state.Evicted > 0
	if state.Seq == 0 {
		return s.create()
	}
	return s.takeOver()
}

func released(head streams.Record) bool {
	_, ok := head.Last().Body.(events.SessionReleased)
	return ok
}
