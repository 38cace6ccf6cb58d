package actors

import (
	"context"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/streams"
)

const (
	// textInterval is the least time between commits that hold only text. The
	// first piece of a turn does not wait for it.
	textInterval = 80 * time.Millisecond
	// maxTextCommits bounds such commits in flight across the owner. Under load
	// text slows down and gathers into fewer commits, and other events pass it.
	maxTextCommits = 32
	// soloTextCommits is enough for an embedded server, which syncs commits one
	// at a time. More would only be a queue in front of other events.
	soloTextCommits = 6
	// largeOutput is enough to commit without waiting. The agent is not read
	// meanwhile, which bounds the memory that a flood can take.
	largeOutput = 256 << 10
)

func (s *session) commitIfLarge() error {
	if s.machine.Pending()+s.machine.Held() >= largeOutput || s.state().Deleted != nil {
		return s.commit()
	}
	return nil
}

func (s *session) commitIfDue(now time.Time) error {
	switch {
	case s.machine.Pending() > 0 || len(s.afterCommit) > 0:
	case s.machine.Held() == 0 || now.Before(s.nextText):
		return nil
	case !s.owner.textCommits.take(s.mailbox, false):
		return nil
	}
	return s.commit()
}

// commit stores all that the machine has decided, and only then acts on it.
// After an error the machine is ahead of the log, and the actor must end.
func (s *session) commit() error {
	if s.machine.Held() > 0 {
		s.nextText = s.now().Add(textInterval)
	}
	out := s.machine.Take()
	s.committing.Store(time.Now().UnixNano())
	err := s.store(out)
	s.committing.Store(0)
	s.owner.textCommits.leave(s.mailbox)
	if err != nil {
		return err
	}
	s.chores.unindexed = append(s.chores.unindexed, out.Evicted...)
	for _, r := range out.Evicted {
		s.evicted.add(streams.ReceiptKey(r.Admission))
	}
	for _, effect := range out.Effects {
		if err := s.perform(effect); err != nil {
			return err
		}
	}
	for _, do := range s.afterCommit {
		do()
	}
	s.afterCommit = nil
	return nil
}

func (s *session) store(out decide.Output) error {
	store := s.owner.store
	for _, blob := range out.Blobs {
		if _, err := store.PutBlob(s.ctx, s.at.Session, blob); err != nil {
			return err
		}
	}
	for i, batch := range out.Commits {
		// Only the last commit accounts for every command that has been read. After
		// a crash before it, they are read again and known by their ids.
		cursor := s.stored.Inbox
		if i == len(out.Commits)-1 {
			cursor = s.cursor
		}
		began := time.Now()
		record, err := store.Append(s.ctx, s.stored, cursor, s.machine.Commit(batch))
		if err != nil {
			return err
		}
		s.state().Seal(record.Commit)
		s.stored, s.active, s.checked, s.commitTook = record.Position, s.now(), began, time.Since(began)
		s.chores.committed(record)
		s.owner.cfg.OnCommit(record.Commit, s.commitTook)
	}
	return nil
}

func (s *session) perform(effect decide.Effect) error {
	switch e := effect.(type) {
	case decide.RunTurn:
		s.runTurn(e)
	case decide.StopTurn:
		s.agent.stopTurn()
	case decide.Deliver:
		s.agent.closeGate(e.Resolution.Gate, &e.Resolution)
	case decide.Withdraw:
		s.agent.closeGate(e.Gate, nil)
	case decide.ShareGrant:
		return s.owner.directory.Share(s.ctx, e.Grant, s.now())
	case decide.DropAgent:
		s.closeSeat()
	case decide.Erase:
		s.stopRing()
		s.dismissAgent()
		s.chores.running.Wait()
		if _, err := s.owner.mark(s.ctx, news{bindings: e.Bindings}, s.state()); err != nil {
			return err
		}
		s.removeWorktree(e.Worktree)
		return s.erase(*s.state().Deleted, s.stored)
	}
	return nil
}

func (s *session) removeWorktree(w *events.Worktree) {
	if w == nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
	defer cancel()
	if kept, err := workspace.RemoveWorktree(ctx, *w); kept != "" || err != nil {
		s.owner.cfg.Log.Warn("a deleted session's worktree was kept", "session", s.at.Session, "path", w.Path, "reason", kept, "error", err)
	}
}

// erase finishes a deletion and ends the actor. The inbox is emptied last, so
// that after a crash the sweep brings an owner back to do the rest.
func (s *session) erase(deleted events.SessionDeleted, tombstone streams.Position) error {
	store := s.owner.store
	_, listed, err := store.Entry(s.ctx, s.at.Session)
	if err == nil && listed && deleted.Receipt != nil {
		err = store.RecordAct(s.ctx, events.AdminAct{Act: "session.deleted", Subject: s.at.Session, Detail: deleted.Cause.Message, By: deleted.By})
	}
	if err == nil {
		err = store.Erase(s.ctx, s.at.Session, tombstone.Log)
	}
	if err != nil {
		return err
	}
	var last streams.Cursor
	for letter, err := range store.Inbox(s.ctx, s.at, last) {
		unread := letter.Stream != tombstone.Inbox.Stream || letter.Seq > tombstone.Inbox.Seq
		if to := letter.Command.ReplyTo; err == nil && to != nil && decide.ValidKind(to.Kind) && unread {
			err = s.owner.markRefusal(s.ctx, s.at.Session, letter.Command, deleted)
		}
		if err != nil {
			return err
		}
		last = letter.Cursor
	}
	if err := store.Trim(s.ctx, s.at, last, true); err != nil {
		return err
	}
	return errDone
}
