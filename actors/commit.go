package actors

import (
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/streams"
)

const (
	// textInterval is the least time between commits that hold only text. Runners
	// pace their text themselves, so it seldom holds any back.
	textInterval = runner.TextInterval / 2
	// maxTextCommits bounds such commits in flight across the owner. Under load
	// text slows down and gathers into fewer commits, and other events pass it.
	maxTextCommits = 32
	// soloTextCommits is for an embedded server. Its commits share a sync only if
	// many wait, and this many make a batch that holds up other events for little longer.
	soloTextCommits = 64
	// largeOutput is enough to commit without waiting. The runner is not read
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
	case s.machine.HasOutput() || len(s.afterCommit) > 0:
	case s.machine.Held() == 0 || now.Before(s.nextText):
		return nil
	case !s.owner.textCommits.acquire(s.mailbox, false):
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
	err := s.store(out)
	s.writingSince.Store(0)
	s.owner.textCommits.release(s.mailbox)
	if err != nil {
		return err
	}
	s.storedFrames = s.machine.Frames()
	s.maintenance.unindexed = append(s.maintenance.unindexed, out.Evicted...)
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

// beginWrite is called for each message, so that a large turn on a slow link is
// not taken for a write that is stuck.
func (s *session) beginWrite() { s.writingSince.Store(time.Now().UnixNano()) }

func (s *session) store(out decide.Output) error {
	for _, blob := range out.Blobs {
		if _, err := s.owner.store.PutBlobInSteps(s.ctx, s.at.Session, blob, s.beginWrite); err != nil {
			return err
		}
	}
	for i, batch := range out.Commits {
		// Only the last commit accounts for every command that has been read. After
		// a crash before it, they are read again and known by their ids.
		inbox := s.stored.Inbox
		if i == len(out.Commits)-1 {
			inbox = s.cursor
		}
		if err := s.append(batch, inbox); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) append(batch decide.Batch, inbox streams.Cursor) error {
	s.owner.trace(beforeCommit)
	began := time.Now()
	s.beginWrite()
	at := s.stored
	at.Runner = streams.RunnerCursor{ID: batch.Frames.Runner, Frame: batch.Frames.Frame}
	record, err := s.owner.store.Append(s.ctx, at, inbox, s.machine.Commit(batch))
	if err != nil {
		return err
	}
	s.owner.trace(afterCommit)
	s.state().Seal(record.Commit)
	s.stored = record.Position
	s.lastCommit = s.now()
	s.fenceProven = began
	s.commitTook = time.Since(began)
	s.maintenance.committed(record)
	s.owner.cfg.OnCommit(record.Commit, s.commitTook)
	if onTrace := s.owner.cfg.OnTrace; onTrace != nil {
		onTrace(record, s.state())
	}
	s.reportUsage(record.Commit)
	return s.countCharges(record.Commit)
}

func (s *session) perform(effect decide.Effect) error {
	switch e := effect.(type) {
	case decide.RunTurn:
		// A turn that was stopped in the commit that started it never reaches the agent.
		if s.state().Running() && s.state().Stopping == nil {
			s.sendStart()
		}
	case decide.StopTurn:
		s.order(runner.Order{Stop: e.Generation})
	case decide.Deliver:
		s.order(runner.Order{Verdict: &runner.Verdict{Ask: runner.AskID(e.Ask), Resolution: &e.Resolution}})
	case decide.Withdraw:
		s.order(runner.Order{Verdict: &runner.Verdict{Ask: runner.AskID(e.Ask)}})
	case decide.ShareGrant:
		return s.owner.directory.Share(s.ctx, e.Grant, s.now())
	case decide.DropRunner:
		s.dismissRunner("")
		s.mailbox.poke()
	case decide.Capped:
		s.owner.cfg.OnCap(e.Standing)
	case decide.Erase:
		return s.finishDeletion(e)
	}
	return nil
}
