package actors

import (
	"errors"
	"slices"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

func (s *session) commandFacts(c events.Command) (f decide.Facts, err error) {
	f.Evicted, err = s.findEvicted(events.AdmissionID(s.at.Session, c.InputID))
	if err != nil {
		return f, err
	}
	f.Role, err = s.owner.directory.Role(s.ctx, c.By)
	if err != nil {
		return f, err
	}
	if s.machine.Spends(c) {
		f.Cap, err = s.reachedCap(c.By)
		if err != nil {
			return f, err
		}
	}
	if c.Change != nil && c.Change.Agent != "" && s.remote == nil {
		_, f.AgentErr = s.owner.driver(c.Change.Agent)
	}
	if err := s.addRemoteFacts(c, &f); err != nil {
		return f, err
	}
	switch {
	case c.Kind == events.KindAnswer:
		f.PrompterRole, err = s.prompterRole()
	case c.Kind == events.KindUndo:
		f.Context, err = s.latestTurns(min(c.Count, decide.MaxUndo))
		f.Damage = asDamage(err)
	case c.Kind == events.KindFork && c.Turn != 0:
		f.Context, err = s.turnsUpTo(c.Turn, 1)
		f.Damage = asDamage(err)
	case c.Kind == events.KindContinue && s.state().Turn == nil && !s.state().PausedUntil.IsZero():
		f.Context, err = s.turnToRetry() // a paused queue can go on without it
	case c.Kind == events.KindRetry, c.Kind == events.KindContinue && s.state().Turn == nil:
		f.Context, err = s.turnToRetry()
		f.Damage = asDamage(err)
	case c.Kind == events.KindDiscard, c.Kind == events.KindContinue:
		f.Turn, err = s.turnFacts(c.Kind == events.KindContinue)
		if err == nil {
			err = s.condense(&f.Turn, func(m *decide.Machine) { m.Command(s.now(), c, f) })
		}
	case c.Kind == events.KindImport, c.Kind == events.KindNative, c.Kind == events.KindReclaim:
		err = s.addRecordFacts(c, &f)
	case c.Kind == events.KindDelete:
		err = s.deleteCopies(c, &f)
	case c.Instructions > 0 && c.Prompt != nil && c.Prompt.Whole != nil:
		var whole events.Prompt
		whole, err = recovery.Whole(s.ctx, s.owner.store, s.at.Session, *c.Prompt)
		f.Prompt = &whole
	case c.Change != nil && c.Change.Workspace != "" && s.remote == nil:
		f.Workspace, f.WorkspaceErr = s.owner.cfg.Roots.Check(c.Change.Workspace, f.Role)
	}
	if unreadable(err) {
		f.Context = nil
		return f, nil // a missing blob must not hold up the inbox
	}
	return f, err
}

// asDamage returns nil unless err says that the store has lost something.
func asDamage(err error) *events.Error {
	if !errors.Is(err, events.ErrCorrupt) {
		return nil
	}
	return events.ErrCorrupt.Wrap(err)
}

// latestTurns reads the end of the agent's context, newest first.
func (s *session) latestTurns(count int) ([]events.Turn, error) {
	return s.turnsUpTo(s.state().Tip, count)
}

// turnsUpTo does the same for the context as it was after a turn.
func (s *session) turnsUpTo(tip uint64, count int) (turns []events.Turn, err error) {
	if err := s.commit(); err != nil {
		return nil, err
	}
	for turn, err := range ownTurns(recovery.Context(s.ctx, s.owner.store, s.at.Session, s.stored.Turn, tip)) {
		if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
		if len(turns) >= count {
			break
		}
	}
	return turns, nil
}

// turnToRetry reads the last turn of the context, with the prompt that it was
// really given. It returns none if that cannot be had.
func (s *session) turnToRetry() ([]events.Turn, error) {
	turns, err := s.latestTurns(1)
	if len(turns) == 0 {
		return nil, err
	}
	turn, err := s.outline(turns[0])
	if err != nil {
		return nil, err
	}
	cutShort := slices.ContainsFunc(turn.Parts, func(p events.Part) bool {
		return p.Kind == events.PartNotice && p.ID == events.ErrStoreFull.Code
	})
	if !cutShort {
		return []events.Turn{turn}, nil
	}
	// Some releases cut the prompt along with the rest of such a turn.
	for record, err := range s.owner.store.Log(s.ctx, s.at.Session, 0) {
		if err != nil {
			return nil, err
		}
		for _, e := range record.Events {
			if queued, ok := e.Body.(events.InputQueued); ok && queued.Admission.ID == turn.Admission.ID {
				turn.Admission = queued.Admission
				return []events.Turn{turn}, nil
			}
		}
	}
	return nil, nil
}

// turnFacts is for a turn that may end now, and withPrompt for one that may be continued.
func (s *session) turnFacts(withPrompt bool) (f decide.TurnFacts, err error) {
	turn := s.state().Turn
	if turn == nil {
		return f, nil
	}
	f.NoRoom = s.noRoom(s.machine.TurnSize()) != nil
	f.Prompt = turn.Admission.Prompt
	if !withPrompt {
		return f, nil
	}
	whole, err := recovery.Whole(s.ctx, s.owner.store, s.at.Session, f.Prompt)
	if unreadable(err) {
		f.Prompt = events.Prompt{Text: f.Prompt.Text + "\n\n[The rest of the request could not be read.]"}
		return f, nil
	}
	f.Prompt = whole
	return f, err
}

// addGrantFacts reads, as of now, all that could allow a tool without asking. A
// revoked grant or a demoted user therefore stops counting at once.
func (s *session) addGrantFacts(f *decide.AskFacts) error {
	if !s.state().Running() {
		return nil
	}
	standing, err := s.owner.directory.Standing(s.ctx, s.state(), s.now())
	f.Grants = s.grantsHere(standing.Grants)
	f.Demoted = standing.Demoted
	return err
}

// reauthoriseQueue refuses the queued inputs whose senders have since lost the
// right to send them, or reached a cap. It comes just before any is given to the agent.
func (s *session) reauthoriseQueue() error {
	directory := s.owner.directory.Cached()
	roles := map[string]events.Role{}
	for _, a := range s.machine.Waited() {
		role, err := directory.Role(s.ctx, a.By)
		if err != nil {
			return err
		}
		roles[a.ID] = role
	}
	s.machine.Reauthorise(s.now(), roles)
	if err := s.reauthoriseRemote(); err != nil {
		return err
	}
	return s.refuseCapped(s.machine.Waited())
}
