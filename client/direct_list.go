package client

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// list has the index find the page, or the catalogue if no index answers. The logs
// then say what is true of it now.
func (d *direct) list(ctx context.Context, by events.Principal, q Query) (Page, error) {
	at, err := parseListCursor(q.Cursor)
	if err != nil {
		return Page{}, err
	}
	page, found := d.listByIndex(ctx, by, q, at)
	if !found {
		page, err = d.listByCatalog(ctx, by, q, at)
	}
	if err == nil {
		err = d.refreshAll(ctx, page.Sessions)
	}
	if err != nil {
		return Page{}, err
	}
	page.Sessions = slices.DeleteFunc(page.Sessions, func(s events.Summary) bool {
		return !s.OpenTo(by) || !q.matches(s)
	})
	slices.SortStableFunc(page.Sessions, func(a, b events.Summary) int { return b.Updated.Compare(a.Updated) })
	return page, nil
}

// listCursor is where a list goes on. An index gives a position, and the catalogue a
// revision. A list that has lost its index on the way has both.
type listCursor struct {
	revision uint64
	after    protocol.Position
}

func (c listCursor) String() string {
	revision := strconv.FormatUint(c.revision, 10)
	if c.after.ID == "" {
		return revision
	}
	return c.after.String() + "." + revision
}

func parseListCursor(cursor string) (c listCursor, err error) {
	fields := strings.SplitN(cursor, ".", 3)
	if len(fields) == 1 {
		c.revision, err = parseCursor(cursor)
		return c, err
	}
	c.after.ID = fields[1]
	c.after.Updated, err = strconv.ParseInt(fields[0], 10, 64)
	if err == nil && len(fields) == 3 {
		c.revision, err = parseCursor(fields[2])
	}
	if err != nil || c.after.ID == "" || len(c.after.ID) > 64 {
		return c, protocol.BadCursor(cursor)
	}
	return c, nil
}

func (d *direct) listByIndex(ctx context.Context, by events.Principal, q Query, at listCursor) (_ Page, found bool) {
	if at.revision != 0 {
		return Page{}, false
	}
	answer, err := d.ask(ctx, protocol.ListWait, protocol.Question{By: by, List: &protocol.List{
		After:     at.after,
		Limit:     q.Limit,
		Current:   !q.OnlyArchived,
		Archived:  q.Archived || q.OnlyArchived,
		Workspace: q.Workspace,
		Search:    q.Search,
		Before:    q.Before,
		Waiting:   q.Waiting,
	}})
	page := Page{Sessions: append([]events.Summary{}, answer.Sessions...), Next: answer.Next}
	return page, err == nil && answer.Error == nil
}

// listByCatalog may have to read the whole catalogue.
func (d *direct) listByCatalog(ctx context.Context, by events.Principal, q Query, at listCursor) (Page, error) {
	// A session has a backlog until the catalogue shows it at rest, so reading
	// in this order misses none that waits or has just changed.
	backlog, err := d.store.Backlog(ctx, "")
	if err != nil {
		return Page{}, err
	}
	page := Page{Sessions: []events.Summary{}}
	for e, err := range d.store.Catalog(ctx, at.revision) {
		if err != nil {
			return Page{}, err
		}
		s := e.Value
		if !s.OpenTo(by) || at.after.ID != "" && protocol.PositionOf(s).Compare(at.after) <= 0 {
			continue
		}
		if !q.matches(s) && backlog[streams.Address{Pool: s.Pool, Session: s.ID}] > 0 {
			if err := d.refresh(ctx, &s); err != nil {
				return Page{}, err
			}
		}
		if !q.matches(s) {
			continue
		}
		if len(page.Sessions) == q.Limit {
			page.Next = listCursor{revision: e.Revision + 1, after: at.after}.String()
			break
		}
		page.Sessions = append(page.Sessions, s)
	}
	return page, nil
}

// refreshAll brings summaries up to date with their logs.
func (d *direct) refreshAll(ctx context.Context, entries []events.Summary) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range entries {
		group.Go(func() error { return d.refresh(ctx, &entries[i]) })
	}
	return group.Wait()
}

// refresh leaves the entry as it is if its log cannot be folded, so that one
// damaged session does not hide the others.
func (d *direct) refresh(ctx context.Context, entry *events.Summary) error {
	head, err := d.store.Head(ctx, entry.ID)
	if err == nil && (head.Stray() || head.Last().Seq == entry.Seq) {
		return nil
	}
	v, err := recovery.Load(ctx, d.store, entry.ID)
	switch {
	case err == nil && v.State.Seq > 0:
		*entry = v.State.Summary()
	case errors.Is(err, events.ErrUnavailable) || ctx.Err() != nil:
		return err
	}
	return nil
}
