package actors

import (
	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// finishDeletion follows the commit of a tombstone, and ends the actor.
func (s *session) finishDeletion(e decide.Erase) error {
	s.stopRing()
	s.dismissRunner("the session was deleted")
	if err := s.awaitQuit(); err != nil {
		return err
	}
	s.maintenance.running.Wait()
	return s.erase(s.state(), e, s.stored)
}

// resumeDeletion is for a tombstone whose writer may have died before it had
// erased the rest. The log goes only after the session's threads have been told
// and its worktree removed, so what is left of it says whether those are due.
func (s *session) resumeDeletion(tombstone streams.Position) error {
	state := &events.State{ID: s.at.Session, Brief: true}
	var left decide.Erase
	for record, err := range s.owner.store.Log(s.ctx, s.at.Session, 0) {
		if err != nil {
			return err
		}
		if _, deleted := record.Tombstone(); deleted {
			left = decide.Erase{Bindings: state.Bindings, Worktree: state.Worktree}
			s.remote = remoteOf(state.Spec)
		}
		for _, e := range record.Events {
			state.Apply(e)
		}
	}
	if state.Deleted == nil {
		return errHeld // the read lagged, and the sweep will come back
	}
	return s.erase(state, left, tombstone)
}

// erase removes what a deleted session had. The inbox is emptied last, so that
// after a crash the sweep brings an owner back to do the rest. And it is emptied
// only of what was there before the erasure: a later command may stand for a blob
// that came too late for it, and must bring an owner back too.
func (s *session) erase(state *events.State, left decide.Erase, tombstone streams.Position) error {
	store := s.owner.store
	deleted := *state.Deleted
	if _, err := s.owner.mark(s.ctx, outboxState{bindings: left.Bindings}, state); err != nil {
		return err
	}
	if err := s.clearFiles(left.Worktree); err != nil {
		return err
	}

	_, listed, err := store.Entry(s.ctx, s.at.Session)
	if err != nil {
		return err
	}
	if listed && deleted.Receipt != nil {
		act := events.AdminAct{
			Act:     "session.deleted",
			Subject: s.at.Session,
			Detail:  deleted.Cause.Message,
			By:      deleted.By,
		}
		if err := store.RecordAct(s.ctx, act); err != nil {
			return err
		}
	}
	last, err := s.refuseInbox(deleted, tombstone.Inbox)
	if err != nil {
		return err
	}
	if err := store.Erase(s.ctx, s.at.Session, tombstone.Log); err != nil {
		return err
	}
	if err := store.Trim(s.ctx, s.at, last, true); err != nil {
		return err
	}
	return errDone
}

// refuseInbox tells the reply targets of the commands that came to a deleted
// session after read, and returns where its inbox ends.
func (s *session) refuseInbox(deleted events.SessionDeleted, read streams.Cursor) (last streams.Cursor, _ error) {
	for letter, err := range s.owner.store.Inbox(s.ctx, s.at, last) {
		if err != nil {
			return last, err
		}
		last = letter.Cursor
		unread := letter.Stream != read.Stream || letter.Seq > read.Seq
		to := letter.Command.ReplyTo
		if !unread || to == nil || !decide.ValidKind(to.Kind) {
			continue
		}
		if err := s.owner.markRefusal(s.ctx, s.at.Session, letter.Command, deleted); err != nil {
			return last, err
		}
	}
	return last, nil
}
