package actors

import (
	"io"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// condense comes before an input that may end a large turn. The machine has only
// an outline of such a turn, so the blob that its ending names is made here, from
// the log. The input is rehearsed for that, since it closes calls and adds notices.
func (s *session) condense(f *decide.TurnFacts, input func(*decide.Machine)) error {
	// Closing its calls can double a turn's bytes, and so have it shortened.
	if s.state().Turn == nil || f.NoRoom || s.state().TurnBytes+s.machine.Held() < events.LargeTurn/2 {
		return nil
	}
	if err := s.commit(); err != nil {
		return err
	}
	turn, closing := s.machine.Rehearse(input)
	if turn.Omitted == 0 {
		return nil
	}

	store := s.owner.store
	source := recovery.LogSource(s.ctx, store, s.at.Session, s.stored.Log, closing)
	whole := recovery.Refill(turn, s.state().TurnStart, s.state().Seq+uint64(len(closing)), source)
	// A blob is stored under its hash, so it is written twice: first to learn that.
	preview, reply, err := whole.Abridge()
	if err == nil {
		err = s.putBlob(*preview.Whole, whole.Encode)
	}
	switch {
	case unreadable(err):
		s.owner.cfg.Log.Error("a large turn could not be read back", "session", s.at.Session, "error", err)
	case err != nil:
		return err
	default:
		f.Preview = &preview
		f.Reply = reply
	}
	return nil
}

func (s *session) putBlob(blob events.Blob, write func(io.Writer) error) error {
	defer s.writingSince.Store(0)
	return s.owner.store.PutBlobFrom(s.ctx, s.at.Session, blob, write, s.beginWrite)
}

// refillForResume reads what the state lacks of the running turn, for an agent
// that has no memory but the log. All must be committed.
func (s *session) refillForResume() error {
	state := s.state()
	s.agent.resumeParts = nil
	if state.Turn.Omitted == 0 {
		return nil
	}
	source := recovery.LogSource(s.ctx, s.owner.store, s.at.Session, s.stored.Log, nil)
	turn, err := recovery.Refill(*state.Turn, state.TurnStart, state.Seq, source).Whole()
	s.agent.resumeParts = turn.Parts
	return err
}
