package repair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// survey is what the store says of its sessions, outside their logs.
type survey struct {
	ids      map[string]bool           // of every session that anything names
	entries  map[string]events.Summary // in the catalogue
	named    map[string]events.Summary // the first entries of those with a name or key
	inboxes  map[string]streams.Address
	cursors  map[string][]streams.Progress
	restored time.Time
}

func takeSurvey(ctx context.Context, store *streams.Store) (survey, error) {
	s := survey{
		ids:     map[string]bool{},
		entries: map[string]events.Summary{},
		inboxes: map[string]streams.Address{},
		cursors: map[string][]streams.Progress{},
	}
	logs, err := store.LogSizes(ctx, "")
	if err != nil {
		return s, err
	}
	for id := range logs {
		s.ids[id] = true
	}
	for e, err := range store.Catalog(ctx, 0) {
		if err != nil {
			return s, err
		}
		s.ids[e.Value.ID] = true
		s.entries[e.Value.ID] = e.Value
	}
	backlog, err := store.Backlog(ctx, "")
	if err != nil {
		return s, err
	}
	for at := range backlog {
		s.ids[at.Session] = true
		s.inboxes[at.Session] = at
	}
	for e, err := range store.Cursors().All(ctx) {
		if err != nil {
			return s, err
		}
		s.cursors[e.Value.Session] = append(s.cursors[e.Value.Session], e.Value)
	}
	s.named, err = store.FirstEntries(ctx)
	if err != nil {
		return s, err
	}
	for id := range s.named {
		s.ids[id] = true
	}
	s.restored, err = store.RestoredAt(ctx)
	return s, err
}

// session is all that is left of one session.
type session struct {
	id  string
	log streams.Stream
	// stored has the exact bytes of its log's commits, as they lie.
	stored [][]byte
	// commits are those that can be read, by their first event and each once.
	commits  []commit
	deleted  *events.SessionDeleted
	entry    *events.Summary
	snapshot *events.State
	inbox    streams.Address
	commands []events.Command
	// read counts those of them that the last surviving commit accounts for.
	read int
}

type commit struct {
	events.Commit
	data []byte
}

func (r *run) readSession(ctx context.Context, id string) (*session, error) {
	log, err := r.store.LogOf(ctx, id)
	if err != nil {
		return nil, err
	}
	s := &session{id: id, log: log, inbox: r.inboxes[id]}
	for stored, err := range r.store.Survey(ctx, id, func(float64) {}) {
		if err != nil {
			return nil, err
		}
		s.stored = append(s.stored, stored.Data)
		c, err := events.DecodeCommit(stored.Data)
		if errors.Is(err, events.ErrNewerFormat) {
			return nil, err
		}
		if err != nil || c.Session != id {
			continue
		}
		s.commits = append(s.commits, commit{Commit: c, data: stored.Data})
		if deleted, ok := c.Tombstone(); ok {
			s.deleted = &deleted
		}
	}
	// A rewriting that was cut short leaves a second copy of some.
	slices.SortStableFunc(s.commits, func(a, b commit) int { return cmp.Compare(a.First().Seq, b.First().Seq) })
	s.commits = slices.CompactFunc(s.commits, func(a, b commit) bool { return a.First().Seq == b.First().Seq })

	if entry, listed := r.entries[id]; listed {
		s.entry = &entry
	}
	snapshot, err := r.store.Snapshot(ctx, id)
	if err != nil {
		return nil, err
	}
	s.snapshot = snapshot.State
	if s.inbox.Pool == "" {
		return s, nil
	}
	head, err := r.store.LastCommit(ctx, id)
	if err != nil && !errors.Is(err, events.ErrCorrupt) {
		return nil, err
	}
	for letter, err := range r.store.Inbox(ctx, s.inbox, streams.Cursor{}) {
		if err != nil {
			return nil, err
		}
		s.commands = append(s.commands, letter.Command)
		if letter.Stream == head.Inbox.Stream && letter.Seq <= head.Inbox.Seq {
			s.read++
		}
	}
	return s, nil
}

// reach is the furthest that a session is known to have come.
type reach struct {
	seq, epoch, generation uint64
}

func (r *run) reachOf(s *session) reach {
	var known reach
	// A backup copies the catalogue after the log, so a restored entry may be ahead.
	if s.entry != nil && s.entry.Updated.After(r.restored) {
		known = reach{seq: s.entry.Seq, generation: s.entry.Turns}
	}
	if s.snapshot != nil {
		known.seq = max(known.seq, s.snapshot.Seq)
		known.epoch = s.snapshot.Epoch
		known.generation = max(known.generation, s.snapshot.Generation)
	}
	for _, cursor := range r.cursors[s.id] {
		known.seq = max(known.seq, cursor.Seq)
	}
	return known
}

// creation stands in for a first event that was lost.
func (r *run) creation(s *session) events.SessionCreated {
	created := events.SessionCreated{
		Spec:     events.Spec{Pool: cmp.Or(s.inbox.Pool, "default"), Creator: r.By},
		Settings: events.Settings{Revision: 1, Mode: events.ModeDefault, Budget: r.Budget},
	}
	entry, found := r.named[s.id]
	if s.entry != nil {
		entry = *s.entry
		found = true
	}
	switch {
	case s.snapshot != nil:
		created.Spec = s.snapshot.Spec
		created.Worktree = s.snapshot.Worktree
		created.Settings.Workspace = s.snapshot.Settings.Workspace
		created.Settings.Title = s.snapshot.Settings.Title
		created.Settings.Budget = s.snapshot.Settings.Budget
	case found:
		created.Spec = entry.Spec
		created.Settings.Workspace = entry.Workspace
		created.Settings.Title = entry.Title
	}
	created.Spec.Fork = nil // or an owner would copy the parent's turns again
	return created
}
