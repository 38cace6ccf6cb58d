package index

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
)

const (
	// clockSkew is how far apart the clocks of two indexes may be. A feed that moves
	// from one to the other is told again of the changes of that long.
	clockSkew = 30 * time.Second
	// feedPage bounds the changes in one answer.
	feedPage = 200
)

// feed answers as soon as it has a change to tell, and otherwise after a while.
func (ix *Index) feed(ctx context.Context, by events.Principal, cursor string) (protocol.Answer, error) {
	a := protocol.Answer{Next: cursor}
	at, err := protocol.ParseFeedCursor(cursor)
	if err != nil {
		return a, err
	}
	ctx, cancel := context.WithTimeout(ctx, protocol.FeedWait)
	defer cancel()
	r, watched := ix.watch()
	if !watched || cursor == "" || r == nil || r.err != nil {
		r, err = ix.refresh(ctx)
	}
	for err == nil {
		upcoming := ix.upcoming()
		if r.listed {
			err = ix.db.read(func() { a.Changes, at = ix.db.changes(by, at, r.complete) })
		}
		if at.Database != "" {
			a.Next = at.String()
		}
		if err != nil || len(a.Changes) > 0 {
			break
		}
		r, err = ix.await(ctx, upcoming)
	}
	if ctx.Err() != nil && errors.Is(err, errSlow) {
		return a, nil
	}
	return a, err
}

// watch has rounds come often for a while. It returns the last one, and whether they already did.
func (ix *Index) watch() (last *round, watched bool) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	watched = time.Now().Before(ix.watchedUntil)
	ix.watchedUntil = time.Now().Add(2 * protocol.FeedWait)
	return ix.last, watched
}

// changes returns a page of them, and the cursor after it.
func (d *database) changes(
	by events.Principal, at protocol.FeedCursor, complete time.Time,
) ([]protocol.Change, protocol.FeedCursor) {
	if d.meta.Horizon == 0 {
		return nil, at
	}
	end := protocol.FeedCursor{
		Database: d.meta.ID,
		Stamp:    d.meta.Stamp,
		Complete: max(complete.UnixMicro(), 0),
		Admin:    by.Role == events.Admin,
	}
	if at.Database == "" || at.Admin != end.Admin {
		return []protocol.Change{{Cursor: end.String(), Reset: true}}, end
	}
	var changes []protocol.Change
	// A stamp beyond the last is from before a power cut.
	if at.Database != end.Database || at.Stamp > end.Stamp {
		at.Database = end.Database
		at.Stamp = min(at.Complete-clockSkew.Microseconds(), end.Stamp)
	}
	if at.Stamp < d.meta.Horizon {
		changes = append(changes, protocol.Change{Cursor: at.String(), Reset: true})
	}
	if at.Stamp == end.Stamp {
		return changes, end
	}

	query := `SELECT changed, id, summary FROM sessions s WHERE changed > :after AND ` + visible + `
		UNION ALL
		SELECT DISTINCT changed, id, 'null' FROM departures d
		WHERE changed > :after AND who IN (SELECT value FROM json_each(:keys))
			AND NOT EXISTS (SELECT 1 FROM sessions s WHERE s.id = d.id AND ` + visible + `)
		ORDER BY changed`
	var stamp int64
	var id, summary string
	size := 0
	for range d.each(query, args{sql.Named("after", at.Stamp), keysOf(by)}, &stamp, &id, &summary) {
		if len(changes) >= feedPage || size > answerBytes {
			// The reset stands for the rest of what came before the horizon.
			at.Stamp = max(at.Stamp, d.meta.Horizon)
			return changes, at
		}
		at.Stamp = stamp
		change := protocol.Change{Cursor: at.String(), SessionID: id}
		d.fail(asJSON{&change.Session}.Scan(summary))
		changes = append(changes, change)
		size += len(summary)
	}
	if len(changes) > 0 {
		changes[len(changes)-1].Cursor = end.String()
	}
	return changes, end
}
