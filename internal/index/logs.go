package index

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/audit"
	"github.com/belay/belay/recovery"
)

const (
	// A batch of logs is read at once and written in one transaction.
	batchSessions = 64
	// Each log of a batch is read for sessionBytes, and further while the batch has
	// read less than batchBytes. That bounds memory, whatever the size of a turn.
	sessionBytes = 16 << 10
	batchBytes   = 512 << 10
)

// reading is one session's part in a batch.
type reading struct {
	old session
	// projection is nil if the log had nothing new.
	*projection
	log      uint64
	messages uint64
	atEnd    bool
	// damage is why the rest of the log cannot be read.
	damage error
}

// readLogs reads each log to its end, and returns those that there was no time for.
func (f *follower) readLogs(ctx context.Context, ids []string, deadline time.Time) (unread []string, err error) {
	for len(ids) > 0 {
		n := min(len(ids), batchSessions)
		unfinished, err := f.readBatch(ctx, ids[:n], false)
		if err != nil {
			return nil, err
		}
		ids = slices.Concat(ids[n:], unfinished)
		if time.Now().After(deadline) {
			break
		}
	}
	return ids, nil
}

// readBehind reads the logs of sessions at rest, the latest first, and reports
// whether any are left.
func (f *follower) readBehind(ctx context.Context, atWork []string, deadline time.Time) (more bool, err error) {
	const query = `SELECT id FROM sessions WHERE behind AND id NOT IN (SELECT value FROM json_each(:ids))
		ORDER BY updated DESC`
	for batches := 0; ; batches++ {
		var ids []string
		err := f.db.read(func() {
			var id string
			for range f.db.each(query, args{idsOf(atWork)}, &id) {
				ids = append(ids, id)
				if len(ids) == batchSessions {
					break
				}
			}
		})
		if err != nil || len(ids) == 0 || batches > 0 && time.Now().After(deadline) {
			return len(ids) > 0, err
		}
		if _, err := f.readBatch(ctx, ids, true); err != nil {
			return false, err
		}
	}
}

// readBatch returns the sessions whose logs have more. The log of a session at rest
// ends where its entry says, which saves a read.
func (f *follower) readBatch(ctx context.Context, ids []string, atRest bool) (unfinished []string, err error) {
	var batch []*reading
	err = f.db.read(func() {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if s := f.db.session(id); s.n != 0 {
				batch = append(batch, &reading{old: s, log: s.log, messages: s.messages})
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var spent atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, r := range batch {
		group.Go(func() error { return f.read(groupCtx, r, atRest, &spent) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, r := range batch {
		f.warnOfDamage(r)
		if !r.atEnd {
			unfinished = append(unfinished, r.old.summary.ID)
		}
	}
	batch = slices.DeleteFunc(batch, func(r *reading) bool { return r.projection == nil && !r.old.behind })
	if len(batch) == 0 {
		return unfinished, nil
	}
	return unfinished, f.db.write(func() { f.db.putBatch(batch) })
}

func (f *follower) read(ctx context.Context, r *reading, atRest bool, spent *atomic.Int64) error {
	id := r.old.summary.ID
	own := 0
	for record, err := range f.store.Log(ctx, id, r.log) {
		if err == nil && r.projection == nil {
			r.projection, err = f.resume(ctx, r.old)
		}
		if err == nil && !record.Stray() {
			err = r.fold(record.Commit)
		}
		if isDamage(err) {
			r.damage = err
			break
		}
		if err != nil {
			return err
		}
		r.log = record.Log
		r.messages++
		if atRest && r.State.Seq >= r.old.listed {
			break
		}
		size := record.Size + r.takeLoaded()
		own += size
		if spent.Add(int64(size)) > batchBytes && own > sessionBytes {
			return nil
		}
	}
	r.atEnd = true
	return nil
}

// resume returns the projection as the last batch left it.
func (f *follower) resume(ctx context.Context, s session) (*projection, error) {
	id := s.summary.ID
	p := &projection{State: &events.State{ID: id}, Audit: audit.Log{ID: id}}
	p.blob = func(b events.Blob) ([]byte, error) { return f.store.Blob(ctx, id, b) }
	p.readTurn = func(t events.Turn) *events.TurnReader { return recovery.ReadTurn(ctx, f.store, id, t) }
	p.flush = func(t *turn) error {
		return f.db.write(func() { f.db.putPassages(t.takePassages(s, f.db.putTurn(s, t))) })
	}
	if s.log == 0 {
		return p, nil
	}
	return p, f.db.read(func() {
		f.db.get(`SELECT value FROM cursors WHERE session = ?`, args{s.n}, asJSON{p})
		if p.Turn != nil && p.Turn.Open {
			f.db.get(`SELECT text FROM drafts WHERE session = ?`, args{s.n}, &p.Turn.draft)
		}
	})
}

func (f *follower) warnOfDamage(r *reading) {
	id := r.old.summary.ID
	if r.damage == nil || f.damaged[id] {
		return
	}
	if f.damaged == nil {
		f.damaged = map[string]bool{}
	}
	f.damaged[id] = true
	f.log.Warn("the rest of a session's log cannot be indexed; run `belay verify`", "session", id, "error", r.damage)
}

func (d *database) putBatch(batch []*reading) {
	var passages []passage
	for _, r := range batch {
		s := r.old
		s.behind = s.behind && !r.atEnd
		switch {
		case r.projection == nil:
		case r.State.Deleted != nil:
			d.removeSession(r.State.ID)
			continue
		default:
			s.log = r.log
			s.messages = r.messages
			s.seq = r.State.Seq
			s.behind = s.behind && s.seq < s.listed
			// After a restore, an entry may be ahead of its log for good.
			if s.seq > 0 && (s.seq >= s.listed || r.atEnd && r.damage == nil) {
				s.summary = r.State.Summary()
				s.gates = gateIDs(r.State)
			}
			d.exec(`INSERT OR REPLACE INTO cursors VALUES (?, ?)`, s.n, toJSON(r.projection))
			d.putFacts(s.n, r.facts)
			passages = append(passages, d.putTurns(s, r.projection)...)
		}
		d.putSession(r.old, s)
	}
	d.putPassages(passages)
}

func gateIDs(state *events.State) string {
	var ids []string
	for _, gate := range state.Gates {
		ids = append(ids, gate.ID)
	}
	return strings.Join(ids, " ")
}
