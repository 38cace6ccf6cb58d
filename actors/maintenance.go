package actors

import (
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

const (
	// snapshotEvery is in commits.
	snapshotEvery = 48
	// A purge costs several appends, so a busy inbox is trimmed only once it
	// holds trimEvery commands, and a quiet one after quietAfter.
	trimEvery  = 256
	quietAfter = 2 * time.Second
	// relistEvery is how often activity alone moves a session up the catalogue.
	relistEvery = 10 * time.Second
	// retryMaintenanceAfter follows a round that failed.
	retryMaintenanceAfter = 10 * time.Second
)

// maintenance is the work that follows commits but is off the turn's path: the
// outbox, the receipt index, the snapshot, the catalogue and the trim. Each is
// safe to do late, twice or never. One round at a time runs beside the actor.
type maintenance struct {
	running sync.WaitGroup
	busy    bool
	retryAt time.Time

	outbox outboxState
	// noBindingsUntil is set when a round has found nobody to deliver to, so that
	// such a session's turns do not each cost a look-up.
	noBindingsUntil time.Time

	// unindexed are the receipts that stored commits have evicted, oldest first.
	unindexed []events.Receipt
	// reindex is set while an earlier holder may have left the index behind.
	reindex bool

	// tail and tailBytes measure the log since the last snapshot.
	tail, tailBytes int
	snapshotBytes   int
	// longTurnEnded calls for a snapshot, so that no reader folds that turn to get past it.
	longTurnEnded bool

	listed   events.Summary // as last written to the catalogue
	listedAt time.Time

	inInbox        uint64         // how many commands the inbox is thought to hold
	trimmedThrough streams.Cursor // where the inbox was last emptied
}

func (m *maintenance) committed(r streams.Record) {
	m.tail++
	m.tailBytes += r.Size
	for _, e := range r.Events {
		if ended, ok := e.Body.(events.TurnEnded); ok && ended.Turn.Whole != nil {
			m.longTurnEnded = true
		}
	}
}

// begin starts a round if anything is due. It returns when to ask again, or zero.
func (m *maintenance) begin(s *session, now time.Time) time.Time {
	if m.busy {
		return time.Time{}
	}
	if now.Before(m.retryAt) {
		return m.retryAt
	}
	state := s.state()
	untrimmed := !state.HasWork() && m.trimmedThrough != s.stored.Inbox
	untidy := !state.Busy() && (untrimmed || m.listed.Seq != state.Seq)
	quiet := untidy && now.Sub(s.lastCommit) >= quietAfter
	r := round{
		// A long turn makes a large state, which is rewritten only as often as
		// the log's own growth pays for.
		snapshot: m.longTurnEnded || m.tail >= snapshotEvery && 2*m.tailBytes >= m.snapshotBytes,
		list:     quiet || m.listingStale(state, now),
		trim:     quiet || m.inInbox >= trimEvery,
	}
	unmarked := m.outbox.stale(state)
	r.mark = unmarked && (r.trim || len(state.Bindings) > 0 || !now.Before(m.noBindingsUntil))

	switch {
	case r.mark || r.snapshot || r.list || r.trim || m.reindex || len(m.unindexed) > 0:
		m.start(s, m.fill(s, r))
	case unmarked:
		return m.noBindingsUntil
	case untidy:
		return s.lastCommit.Add(quietAfter)
	}
	return time.Time{}
}

func (m *maintenance) start(s *session, r round) {
	m.busy = true
	m.running.Go(func() {
		done := r.do(s.ctx, s.owner, s.at)
		// The actor may be waiting for this goroutine, so another waits for the mailbox.
		go s.post(func() error {
			m.finish(s, done)
			return nil
		})
	})
}

// listingStale reports whether the catalogue is wrong about who may list the
// session, or has long missed its activity.
func (m *maintenance) listingStale(state *events.State, now time.Time) bool {
	old := m.listed
	settings := state.Settings
	return old.ID == "" ||
		old.Archived != settings.Archived ||
		old.Workspace != settings.Workspace ||
		old.Agent != state.Spec.Agent ||
		!slices.Equal(old.Members, settings.Members) ||
		old.Turns != state.Generation && now.Sub(m.listedAt) >= relistEvery
}

// fill takes a round's data from the state, which between commits is the log's.
func (m *maintenance) fill(s *session, r round) round {
	r.state = s.state().Clone()
	r.at = s.stored
	r.index = slices.Clone(m.unindexed)
	r.reindex = m.reindex
	r.outbox = m.outbox
	r.trimmed = m.inInbox
	if r.state.HasWork() {
		r.trimmed = max(m.inInbox, 1) - 1 // the last command stays, for the sweep to find
	}
	if r.snapshot {
		m.tail = 0
		m.tailBytes = 0
		m.longTurnEnded = false
	}
	return r
}

func (m *maintenance) finish(s *session, done roundResult) {
	m.busy = false
	if done.err != nil {
		s.owner.cfg.Log.Warn("could not tidy up after a session", "session", s.at.Session, "error", done.err)
		m.retryAt = s.now().Add(retryMaintenanceAfter)
		return
	}
	r := done.round
	m.unindexed = slices.Clone(m.unindexed[len(r.index):])
	m.reindex = false
	if r.mark {
		m.outbox = m.outbox.after(r.state)
	}
	if r.mark && done.marked == 0 {
		m.noBindingsUntil = s.now().Add(quietAfter)
	}
	if r.snapshot {
		m.snapshotBytes = done.snapshotBytes
	}
	if r.list {
		m.listed = r.state.Summary()
		m.listedAt = s.now()
	}
	if r.trim {
		m.inInbox -= r.trimmed
	}
	if r.trim && !r.state.HasWork() {
		m.trimmedThrough = r.at.Inbox
	}
}

// last does everything, for a session that has been released.
func (m *maintenance) last(s *session) {
	m.running.Wait()
	r := m.fill(s, round{mark: true, snapshot: true, list: true, trim: m.trimmedThrough != s.stored.Inbox})
	if err := r.do(s.ctx, s.owner, s.at).err; err != nil && s.ctx.Err() == nil {
		s.owner.cfg.Log.Warn("could not tidy up after a session", "session", s.at.Session, "error", err)
	}
}
