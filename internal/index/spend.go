package index

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

// groupings has the column that each kind of total is by. Every zone's days begin
// on a quarter of an hour.
var groupings = map[string]string{
	"user":  "t.user",
	"agent": "t.agent",
	"route": "t.route",
	"day":   "strftime('%Y-%m-%dT%H:%M:%SZ', t.started / 900000000 * 900, 'unixepoch')",
}

func (ix *Index) spend(ctx context.Context, by events.Principal, q protocol.Spend) (a protocol.Answer, err error) {
	if groupings[q.By] == "" {
		return a, events.ErrInvalid.With("spending is not totalled by %q; choose user, agent, route or day",
			events.Cut(q.By, 64))
	}
	zone, err := protocol.ParseZone(q.Zone)
	if err != nil {
		return a, err
	}
	a.Progress, err = ix.catchUp(ctx, by)
	if err != nil {
		return a, err
	}
	err = ix.db.read(func() { a.Totals = ix.db.totals(by, q, zone) })
	if errors.Is(err, errClosed) && a.Progress != nil {
		return a, nil
	}
	return a, err
}

// totals has a row for each key, currency and, if asked, day. Days are in order, and the rest by cost.
func (d *database) totals(by events.Principal, q protocol.Spend, zone *time.Location) []protocol.Total {
	day := "''"
	if q.Daily {
		day = groupings["day"]
	}
	query := `SELECT ` + groupings[q.By] + `, ` + day + `, t.currency,
		count(*), sum(input), sum(output), sum(cached), sum(cost)
		FROM turns t CROSS JOIN sessions s ON s.n = t.session
		WHERE t.id >= :first AND t.started >= :since AND NOT t.copied AND (:admin OR t.identity = :identity)
		GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`
	values := args{
		sql.Named("first", max(q.Since.UnixMilli(), 0)<<8), sql.Named("since", q.Since.UnixMicro()),
		sql.Named("admin", by.Role == events.Admin), sql.Named("identity", by.Identity()),
	}
	sums := map[[3]string]protocol.Total{}
	var row protocol.Total
	for range d.each(query, values, &row.Key, &row.Day, &row.Currency,
		&row.Turns, &row.InputTokens, &row.OutputTokens, &row.CachedTokens, &row.Cost) {
		if q.By == "day" {
			row.Key = dateOf(row.Key, zone)
		}
		if q.Daily {
			row.Day = dateOf(row.Day, zone)
		}
		group := [3]string{row.Key, row.Day, row.Currency}
		sums[group] = plus(row, sums[group])
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b protocol.Total) int {
		byName := cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Currency, b.Currency))
		if q.By == "day" {
			return byName
		}
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(b.Cost, a.Cost), byName)
	})
}

func dateOf(quarter string, zone *time.Location) string {
	start, _ := time.Parse(time.RFC3339, quarter) // SQLite has written it so
	return start.In(zone).Format(time.DateOnly)
}

func plus(t, more protocol.Total) protocol.Total {
	t.Turns += more.Turns
	t.InputTokens += more.InputTokens
	t.OutputTokens += more.OutputTokens
	t.CachedTokens += more.CachedTokens
	t.Cost += more.Cost
	return t
}
