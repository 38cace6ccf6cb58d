package repair

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/backup"
	"github.com/belay/belay/internal/upkeep/export"
	"github.com/belay/belay/streams"
)

// examine notes what a session has lost, and changes nothing.
func (r *run) examine(_ context.Context, s *session) error {
	if s.deleted != nil || r.wasDeleted(s) {
		return nil
	}
	losses := r.rebuild(s, nil).losses(s.log)
	if s.entry == nil && len(s.commits) > 0 && s.id != streams.SystemLog {
		losses = append(losses, streams.EntryLoss(s.id))
	}
	r.note(func(report *Report) { report.Losses = append(report.Losses, losses...) })
	return nil
}

// wasDeleted reports whether the session was deleted and has lost its tombstone.
// Its commits may be back, with the record of their removal gone too. But all the
// streams that are sound have forgotten it, which only a deletion does.
func (r *run) wasDeleted(s *session) bool {
	_, named := r.named[s.id]
	forgotten := s.entry == nil && s.snapshot == nil && !named && s.id != streams.SystemLog
	return forgotten && r.damage.Has(streams.Logs) && !r.damage.Has(streams.Entries)
}

func (r *run) mend(ctx context.Context, s *session) error {
	first, named := r.named[s.id]
	switch {
	case s.deleted != nil:
		return r.eraseAgain(ctx, s)
	case r.wasDeleted(s):
		return r.writeTombstone(ctx, s, events.ErrDeleted, "It had been deleted, and stays so.")
	case s.id == streams.SystemLog:
		return r.storeChain(ctx, s, r.rebuild(s, nil))
	case len(s.commits) > 0 || r.reachOf(s).seq > 0:
		return r.mendLog(ctx, s)
	case s.entry == nil && !named:
		cause := events.ErrCorrupt.With("the session was lost when the store was damaged")
		return r.writeTombstone(ctx, s, cause, "Nothing is left of it but commands, which will be refused.")
	}
	// No owner has had it yet, as far as anything shows.
	if s.entry != nil {
		first = *s.entry
	}
	if _, err := r.store.Create(ctx, first); err != nil {
		return err
	}
	return r.hold(ctx, s, first.Pool, len(s.commands) > 0)
}

func (r *run) mendLog(ctx context.Context, s *session) error {
	missing, err := r.missingBlobs(ctx, s)
	if err != nil {
		return err
	}
	c := r.rebuild(s, missing)
	delivered := c.state.Seq
	pending := len(c.state.Queue) > 0 || promptsNotIn(c, s) > 0
	if r.damage.Has(streams.Buckets) {
		if err := r.endSharedGrants(ctx, c.state.Grants); err != nil {
			return err
		}
	}
	notice := r.close(c, s, len(missing))
	if err := r.storeChain(ctx, s, c); err != nil {
		return err
	}
	if err := r.relist(ctx, s, c.state, notice != ""); err != nil {
		return err
	}
	if r.damage.Has(streams.Buckets) {
		if err := r.moveCursors(ctx, c.state, delivered); err != nil {
			return err
		}
	}
	if notice != "" {
		r.note(func(report *Report) {
			report.Sessions = append(report.Sessions, Session{ID: s.id, Name: c.state.Spec.Name, Notice: notice})
		})
	}
	// A command also brings an owner, which has the notice delivered. Commands that
	// seem done get a hold too: read again, one whose receipt was lost is new.
	if pending || notice != "" || len(s.commands) > 0 {
		return r.hold(ctx, s, c.state.Spec.Pool, pending)
	}
	return nil
}

func (r *run) hold(ctx context.Context, s *session, pool string, pending bool) error {
	if pending {
		r.note(func(report *Report) { report.Held++ })
	}
	at := streams.Address{Pool: pool, Session: s.id}
	return backup.Hold(ctx, r.store, at, r.By, "it was pending when the store was damaged, and may have run already")
}

// storeChain keeps a copy of the log before it changes any of it.
func (r *run) storeChain(ctx context.Context, s *session, c *chain) error {
	for _, blob := range c.blobs {
		if _, err := r.store.PutBlob(ctx, s.id, blob); err != nil {
			return err
		}
	}
	commits := c.commits[c.same:]
	if c.rewritten() {
		if err := r.keepLog(s); err != nil {
			return err
		}
		commits = c.commits
	}
	if len(commits) > 0 || c.rewritten() {
		if err := r.store.MendLog(ctx, s.id, commits, c.rewritten()); err != nil {
			return err
		}
	}
	if len(commits) == 0 && (s.snapshot == nil || c.has(s.snapshot)) {
		return nil
	}
	return r.store.DropCaches(ctx, s.id)
}

// has reports whether the state is that after one of the chain's commits.
func (c *chain) has(state *events.State) bool {
	for _, data := range c.commits {
		if events.Digest(data) == state.Head {
			return true
		}
	}
	return false
}

// relist gives a session its entry and its name again.
func (r *run) relist(ctx context.Context, s *session, state *events.State, changed bool) error {
	if changed || s.entry == nil || s.entry.Seq < state.Seq && r.damage.Has(streams.Entries) {
		if err := r.store.PutEntry(ctx, state.Summary()); err != nil {
			return err
		}
	}
	if _, named := r.named[s.id]; named {
		return nil
	}
	_, err := r.store.Create(ctx, state.Summary())
	return err
}

// moveCursors puts every delivery at the end, since an older cursor may have come back.
func (r *run) moveCursors(ctx context.Context, state *events.State, end uint64) error {
	outlets := map[streams.Outlet]bool{}
	for _, cursor := range r.cursors[state.ID] {
		outlets[cursor.Outlet] = !cursor.Ended
	}
	for _, b := range state.Bindings {
		outlets[streams.Outlet{Kind: b.Kind, Session: state.ID, Binding: b.ID}] = true
	}
	for outlet, live := range outlets {
		if !live {
			continue
		}
		err := r.store.Cursors().Update(ctx, outlet.Key(), func(streams.Entry[streams.Progress]) (streams.Progress, error) {
			return streams.Progress{Outlet: outlet, Seq: end}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) missingBlobs(ctx context.Context, s *session) (map[events.Blob]bool, error) {
	if !r.damage.Has(streams.Blobs) {
		return nil, nil
	}
	named := map[events.Blob]bool{}
	for _, c := range s.commits {
		export.NamedBlobs(c.data, named)
	}
	missing := map[events.Blob]bool{}
	for blob := range named {
		_, err := r.store.Blob(ctx, s.id, blob)
		if errors.Is(err, events.ErrNotFound) || errors.Is(err, events.ErrCorrupt) {
			missing[blob] = true
		} else if err != nil && !errors.Is(err, events.ErrInvalid) {
			return nil, err
		}
	}
	return missing, nil
}

// eraseAgain removes whatever of a deleted session the damage has brought back.
func (r *run) eraseAgain(ctx context.Context, s *session) error {
	head, err := r.store.LastCommit(ctx, s.id)
	if err != nil {
		return err
	}
	return r.store.EraseAgain(ctx, streams.Address{Pool: s.inbox.Pool, Session: s.id}, head.Log)
}

// writeTombstone gives a session a tombstone. An owner refuses its commands with cause.
func (r *run) writeTombstone(ctx context.Context, s *session, cause *events.Error, notice string) error {
	if err := r.keepLog(s); err != nil {
		return err
	}
	c := r.rebuild(s, nil)
	pool := cmp.Or(c.state.Spec.Pool, s.inbox.Pool)
	c.write(c.state.Epoch+1, r.now, []events.Body{events.SessionDeleted{Pool: pool, Cause: *cause, By: r.By}})
	if err := r.store.MendLog(ctx, s.id, c.commits[len(c.commits)-1:], true); err != nil {
		return err
	}
	r.note(func(report *Report) { report.Sessions = append(report.Sessions, Session{ID: s.id, Notice: notice}) })
	err := r.store.RecordAct(ctx, events.AdminAct{Act: "session.deleted", Subject: s.id, Detail: notice, By: r.By})
	if err != nil {
		return err
	}
	head, err := r.store.Head(ctx, s.id)
	if err != nil {
		return err
	}
	return r.store.Erase(ctx, s.id, head.Log)
}

// keepLog copies a log's commits, one a line.
func (r *run) keepLog(s *session) error {
	if len(s.stored) == 0 {
		return nil
	}
	return r.keep(s.id+".jsonl", append(bytes.Join(s.stored, []byte("\n")), '\n'))
}

func (r *run) keep(name string, data []byte) error {
	if err := os.MkdirAll(r.KeepDir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(r.KeepDir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Sync(), file.Close())
}
