package index

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/upkeep/audit"
	"github.com/belay/belay/streams"
)

const (
	// factBytes is the longest text that a fact holds.
	factBytes = 4 << 10
	// An audit that reads logs one by one holds its rows, to sort them. Past these
	// limits it reads the whole log instead.
	maxLogs     = 5000
	maxRowBytes = 32 << 20
	// factSlice is how many facts are scanned before other questions get the database.
	factSlice = 20_000
)

// fact is what the audit's filters look at in one of its rows.
type fact struct {
	time                             int64
	kind, user, agent, tool, verdict string
	// text is nil if it is too long to keep, and then any search may match it.
	text *string
}

// anyCase is the same for texts that [strings.EqualFold] takes for equal.
func anyCase(text string) string { return strings.ToLower(strings.ToUpper(text)) }

func newFact(row audit.Row, whole bool) fact {
	f := fact{
		time:    row.Time.UnixMicro(),
		kind:    row.Kind,
		user:    anyCase(row.User),
		agent:   anyCase(row.Agent),
		tool:    anyCase(row.Tool),
		verdict: anyCase(row.Verdict),
	}
	if whole && len(row.Detail)+len(row.Rule) <= factBytes {
		f.text = new(strings.ToLower(row.Detail + "\n" + row.Rule))
	}
	return f
}

func (d *database) putFacts(session int64, facts []fact) {
	for _, f := range facts {
		d.exec(`INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			session, f.time, f.kind, f.user, f.agent, f.tool, f.verdict, f.text)
	}
}

// tombstones remembers when each deleted session was deleted, which is the time of
// the one row that it has left.
type tombstones struct {
	mu      sync.Mutex
	history string
	deleted map[string]int64
}

// audit names the logs in which a row can pass a filter, or none if they are too many.
//
// It rules a log out only if it has read as many messages of it as the store has.
// So what it names is enough however far behind it is, and holds any log that is damaged.
func (ix *Index) audit(ctx context.Context, by events.Principal, q protocol.Audit) (a protocol.Answer, err error) {
	if by.Role != events.Admin {
		return a, events.ErrForbidden.With("an audit needs the admin role")
	}
	ctx, cancel := context.WithTimeout(ctx, protocol.AuditWait)
	defer cancel()
	if progress, err := ix.catchUp(ctx, by); err != nil || progress != nil && *progress < 0.5 {
		return a, err
	}
	sizes, err := ix.store.LogSizes(ctx, "")
	if err != nil {
		return a, err
	}
	// The counts are read before the facts, so the facts account for at least that many.
	source, read, err := ix.db.messageCounts()
	if err != nil {
		return a, err
	}
	logs, err := ix.db.logsWithFacts(ctx, source.ID, q)
	if err != nil || logs == nil {
		return a, err
	}

	var all, wanted uint64
	for id, size := range sizes {
		all += size
		count, indexed := read[id]
		if !indexed && size == 1 && id != streams.SystemLog {
			logs[id], err = ix.tombstoneMayPass(ctx, source.Source, id, q)
		} else if count != size {
			logs[id] = true
		}
		if err != nil {
			return a, err
		}
		if logs[id] && id != streams.SystemLog {
			wanted += size
			a.Logs = append(a.Logs, id)
		}
	}
	if len(a.Logs) > maxLogs || 2*wanted > all {
		return protocol.Answer{}, nil
	}
	a.Logs = append(a.Logs, streams.SystemLog)
	slices.Sort(a.Logs)
	return a, nil
}

// messageCounts says how many messages of each session's log have been read.
func (d *database) messageCounts() (source meta, counts map[string]uint64, err error) {
	counts = map[string]uint64{}
	err = d.read(func() {
		source = d.meta
		var id string
		var count uint64
		for range d.each(`SELECT id, messages FROM sessions`, nil, &id, &count) {
			counts[id] = count
		}
	})
	return source, counts, err
}

// logsWithFacts returns nil if the rows would be too many to hold.
func (d *database) logsWithFacts(ctx context.Context, database string, q protocol.Audit) (map[string]bool, error) {
	const query = `SELECT s.id, sum(512 + coalesce(length(f.text), 65536))
		FROM facts f CROSS JOIN sessions s ON s.n = f.session
		WHERE f.time >= :from AND f.time < :to
		AND :user IN ('', f.user) AND :agent IN ('', f.agent) AND :tool IN ('', f.tool) AND :verdict IN ('', f.verdict)
		AND (:kinds = '[]' OR f.kind IN (SELECT value FROM json_each(:kinds)))
		AND (f.text IS NULL OR instr(f.text, :search))
		GROUP BY s.id`
	filter := args{
		sql.Named("user", anyCase(q.User)), sql.Named("agent", anyCase(q.Agent)), sql.Named("tool", anyCase(q.Tool)),
		sql.Named("verdict", anyCase(q.Verdict)), sql.Named("search", q.Search),
		sql.Named("kinds", toJSON(append([]string{}, q.Kinds...))),
	}
	logs := map[string]bool{}
	total := 0
	from, until := timeRange(q)
	for from < until {
		rebuilt := false
		err := d.read(func() {
			rebuilt = d.meta.ID != database
			to := until
			d.get(`SELECT min(time, ?) FROM facts WHERE time > ? ORDER BY time LIMIT 1 OFFSET ?`,
				args{until, from, factSlice}, &to)
			var id string
			var bytes int
			for range d.each(query, slices.Concat(filter, args{sql.Named("from", from), sql.Named("to", to)}), &id, &bytes) {
				logs[id] = true
				total += bytes
			}
			from = to
		})
		if err != nil || rebuilt || ctx.Err() != nil || total > maxRowBytes || len(logs) > maxLogs {
			return nil, err
		}
	}
	return logs, nil
}

// timeRange holds every time that can pass: from the first, and before the second.
func timeRange(q protocol.Audit) (from, until int64) {
	if q.Until.IsZero() {
		return q.Since.UnixMicro(), math.MaxInt64
	}
	return q.Since.UnixMicro(), q.Until.UnixMicro() + 1
}

// tombstoneMayPass is for a log of one message that is not in the catalogue.
func (ix *Index) tombstoneMayPass(ctx context.Context, history, id string, q protocol.Audit) (bool, error) {
	t := &ix.tombstones
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.history != history {
		t.history = history
		t.deleted = map[string]int64{}
	}
	if _, known := t.deleted[id]; !known {
		head, err := ix.store.Head(ctx, id)
		if err != nil && !isDamage(err) {
			return false, err
		}
		if _, deleted := head.Tombstone(); !deleted {
			return true, nil
		}
		t.deleted[id] = head.First().Time.UnixMicro()
	}
	from, until := timeRange(q)
	inTime := t.deleted[id] >= from && t.deleted[id] < until
	isChange := len(q.Kinds) == 0 || slices.Contains(q.Kinds, "change")
	return inTime && isChange && q.Tool == "" && q.Verdict == "", nil
}
