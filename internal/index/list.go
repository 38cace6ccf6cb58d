package index

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

var errBuilding = events.ErrUnavailable.With("the index is being built")

func (ix *Index) list(ctx context.Context, by events.Principal, q protocol.List) (a protocol.Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, protocol.ListWait)
	defer cancel()
	r, err := ix.refresh(ctx)
	if err != nil {
		return a, err
	}
	listed := false
	err = ix.db.read(func() {
		// A later round may have begun to build it again.
		listed = r.listed && ix.db.meta.Horizon != 0
		a = ix.db.list(by, q, r.unread)
	})
	if err == nil && !listed {
		err = errBuilding
	}
	return a, err
}

const (
	listFilter = `CASE WHEN s.archived THEN :archived ELSE :current END
		AND (:workspace = '' OR :workspace IN (s.workspace, s.origin))
		AND (instr(s.label, :search) OR :idPart != '' AND instr(s.id, :idPart))`

	// A page costs what the one key's sessions do, however many others there are.
	listQuery = `SELECT a.updated, a.id, s.summary FROM audience a CROSS JOIN sessions s ON s.n = a.session
		WHERE a.who = :who AND (a.updated, a.id) < (:updated, :id) AND ` + listFilter + `
		ORDER BY a.updated DESC, a.id DESC LIMIT :limit`

	waitingQuery = `SELECT s.updated, s.id, s.summary FROM sessions s
		WHERE s.n IN (
			SELECT n FROM sessions WHERE waiting
			UNION ALL SELECT n FROM sessions WHERE id IN (SELECT value FROM json_each(:ids)))
		AND (s.updated, s.id) < (:updated, :id) AND ` + listFilter + ` AND ` + visible + `
		ORDER BY s.updated DESC, s.id DESC LIMIT :limit`
)

type listRow struct {
	at      protocol.Position
	summary string
}

// list takes a session whose log is unread for one that may be waiting.
func (d *database) list(by events.Principal, q protocol.List, unread []string) (a protocol.Answer) {
	limit := clamp(q.Limit, 500)
	after := listStart(q)
	values := args{
		sql.Named("updated", after.Updated), sql.Named("id", after.ID), sql.Named("limit", limit+1),
		sql.Named("current", q.Current), sql.Named("archived", q.Archived), sql.Named("workspace", q.Workspace),
		sql.Named("search", strings.ToLower(q.Search)), sql.Named("idPart", protocol.IDPart(q.Search)),
	}
	var rows []listRow
	collect := func(query string, more ...any) {
		var row listRow
		for range d.each(query, slices.Concat(values, more), &row.at.Updated, &row.at.ID, &row.summary) {
			rows = append(rows, row)
		}
	}
	if q.Waiting {
		collect(waitingQuery, keysOf(by), idsOf(unread))
	} else {
		for _, who := range keys(by) {
			collect(listQuery, sql.Named("who", who))
		}
	}
	slices.SortFunc(rows, func(a, b listRow) int { return a.at.Compare(b.at) })
	rows = slices.Compact(rows)

	size := 0
	for i, row := range rows {
		if i == limit || size > answerBytes {
			a.Next = rows[i-1].at.String()
			break
		}
		var s events.Summary
		d.fail(asJSON{&s}.Scan(row.summary))
		a.Sessions = append(a.Sessions, s)
		size += len(row.summary)
	}
	return a
}

// listStart is the position that a page comes after.
func listStart(q protocol.List) protocol.Position {
	start := protocol.Position{Updated: math.MaxInt64}
	if !q.Before.IsZero() {
		start.Updated = q.Before.UnixMicro() + 1
	}
	if q.After.ID != "" && q.After.Compare(start) > 0 {
		return q.After
	}
	return start
}
