package actors

import (
	"context"
	"time"

	"github.com/belay/belay/actors/internal/catchup"
	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// attendEvery is how often the holder asks whether a hand-over's sender is still there.
const attendEvery = time.Second

// attendance is what the holder knows of that. It starts afresh under each holder,
// so the time without one is never counted.
type attendance struct {
	asking bool
	next   time.Time
	// absentSince is zero if the sender was there when last asked.
	absentSince time.Time
}

// addRecordFacts reads the agent's own session, for a command that will be carried out.
// The actor waits for it. That holds up only commands, since no turn is running.
func (s *session) addRecordFacts(c events.Command, f *decide.Facts) error {
	state := s.state()
	if state.Deleted != nil {
		return nil
	}
	store, err := s.owner.sessionStore(state.Spec.Agent)
	if s.remote != nil {
		err = events.ErrUnsupported.With("the agent's own sessions are on the runner %s; open them there",
			s.remote.name)
	}
	if err == nil && state.Handle != "" {
		f.Record.ID = store.SessionID(state.Handle)
	}
	f.Record.Unsupported = err
	if !s.machine.Allows(s.now(), c, *f) {
		return nil
	}
	if err != nil {
		f.Record.Err = err // the agent was removed while the session was away
		return nil
	}
	if err := s.stopAgent(c.By.String() + " took the session outside Belay"); err != nil {
		return err
	}

	id := f.Record.ID
	workspace := state.Settings.Workspace
	if id == "" {
		id = c.Target
	}
	if c.Kind == events.KindImport && state.Worktree != nil && !s.hasRun() {
		workspace = state.Spec.Workspace // the agent's session is older than the worktree
	}
	var mark string
	if native := state.Native; native != nil {
		mark = native.Last
		s.owner.store.Recall(s.ctx, state.ID, native.ID)
	}
	var record []events.Turn
	err = s.owner.visitAgent(s.ctx, func(ctx context.Context) (err error) {
		record, err = store.ReadSession(ctx, workspace, id, s.owner.rules.MaxTurnOutput)
		return err
	})
	if err != nil {
		f.Record.Err = err
		return s.ctx.Err()
	}
	f.Record.Mark = catchup.Mark(record)
	missing, err := catchup.Missing(record, s.wholeContext, mark)
	if err != nil && !unreadable(err) {
		return err
	}
	if err == nil {
		err = s.noRoom(sizeOfTurns(missing))
	}
	f.Record.Err = err
	if err == nil {
		f.Record.Missing = missing
	}
	return nil
}

// hasRun reports whether the session's agent has ever had a turn from Belay.
func (s *session) hasRun() bool { return s.state().Agent.Name != "" }

func sizeOfTurns(turns []events.Turn) (size int) {
	for _, turn := range turns {
		size += events.Event{Body: events.TurnCopied{Turn: turn}}.Size()
	}
	return size
}

// stopAgent returns once the agent is dead, so that its own session has no other writer.
func (s *session) stopAgent(why string) error {
	if err := s.retireRunner(why); err != nil {
		return err
	}
	if err := s.commit(); err != nil {
		return err
	}
	return s.awaitQuit()
}

// wholeContext yields the turns of the agent's context, newest first. All must be committed.
func (s *session) wholeContext(yield func(events.Turn, error) bool) {
	store := s.owner.store
	for turn, err := range ownTurns(recovery.Context(s.ctx, store, s.at.Session, s.stored.Turn, s.state().Tip)) {
		if err == nil {
			turn, err = recall(s.ctx, store, s.at.Session, turn, recalledBytes)
		}
		if !yield(turn, err) {
			return
		}
	}
}

// attend looks after a session that is in its agent's terminal program, and returns
// when to do so again, or zero.
func (s *session) attend(now time.Time) time.Time {
	native := s.state().Native
	a := &s.attendance
	if native == nil {
		a.absentSince = time.Time{}
		return time.Time{}
	}
	if a.asking {
		return time.Time{}
	}
	if now.Before(a.next) {
		return a.next
	}
	a.asking = true
	s.background.Go(func() {
		absent := s.owner.store.Unattended(s.ctx, s.at.Session, native.ID)
		s.post(func() error { return s.noteAttendance(native.ID, absent) })
	})
	return time.Time{}
}

// noteAttendance takes the session back from a sender who has gone. After a restart
// of NATS they need time to connect again, so they get twice the grace of an owner.
func (s *session) noteAttendance(id string, absent bool) error {
	a := &s.attendance
	a.asking = false
	a.next = s.now().Add(attendEvery)
	native := s.state().Native
	switch {
	case !absent || native == nil || native.ID != id:
		a.absentSince = time.Time{}
		return nil
	case a.absentSince.IsZero():
		a.absentSince = time.Now()
		return nil
	case time.Since(a.absentSince) < 2*s.owner.cfg.TakeoverGrace:
		return nil
	}
	a.absentSince = time.Time{}
	c := events.Command{
		Kind:    events.KindReclaim,
		InputID: "reclaim:" + s.state().Head[:16], // new each time, so no sender's input can have taken it
		Target:  id,
		Reason:  "the command that had handed it over has gone",
		By:      events.Principal{User: events.Operator, Role: events.Admin, Via: "owner"},
		Sent:    s.now(),
	}
	c.Hash = c.ContentHash()
	if err := s.owner.store.Send(s.ctx, s.at, c); err != nil && s.ctx.Err() == nil {
		s.owner.cfg.Log.Warn("cannot take a session back yet", "session", s.at.Session, "error", err)
	}
	return nil
}
