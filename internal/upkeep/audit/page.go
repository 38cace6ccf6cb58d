package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// pageDetail is how many bytes of a row's detail a page has.
const pageDetail = 2000

// Page is some of the rows that pass a filter, oldest first.
type Page struct {
	Rows []PageRow `json:"rows"`
	// Total counts the rows that passed, those left out included, and Newer those after this page.
	Total int `json:"total"`
	Newer int `json:"newer"`
	// Older is the cursor of the page before this one, or empty.
	Older string `json:"older,omitempty"`
}

// PageRow is a row that may have only the start of its detail.
type PageRow struct {
	Row
	ID string `json:"id"`
	// Cut says that [Find] has more of the detail.
	Cut bool `json:"cut,omitempty"`
}

// position orders rows, and as text is a row's id and a page's cursor. It is made
// only of what events hold, so it outlasts new rows, deletions and restores.
type position struct {
	micros  int64
	session string
	seq     uint64
	nth     int
}

func (r Row) position() position { return position{r.Time.UnixMicro(), r.Session, r.Seq, r.nth} }

func (p position) compare(q position) int {
	return cmp.Or(
		cmp.Compare(p.micros, q.micros),
		cmp.Compare(p.session, q.session),
		cmp.Compare(p.seq, q.seq),
		cmp.Compare(p.nth, q.nth),
	)
}

func (p position) String() string {
	return fmt.Sprintf("%d_%s_%d_%d", p.micros, p.session, p.seq, p.nth)
}

var positionPattern = lazy.Regexp(`^(-?\d{1,18})_([0-9A-Za-z]{0,64})_(\d{1,18})_(\d{1,9})$`)

func parsePosition(text string) (position, error) {
	m := positionPattern().FindStringSubmatch(text)
	if m == nil {
		return position{}, invalid(text, "a cursor or a row's id from an earlier page")
	}
	// The pattern has checked the numbers.
	micros, _ := strconv.ParseInt(m[1], 10, 64)
	seq, _ := strconv.ParseUint(m[3], 10, 64)
	nth, _ := strconv.Atoi(m[4])
	return position{micros, m[2], seq, nth}, nil
}

// Latest returns the last limit rows that pass a filter or, with a cursor, the last before it.
func Latest(ctx context.Context, c *client.Client, f Filter, cursor string, limit int) (page Page, err error) {
	var before position
	if cursor != "" {
		before, err = parsePosition(cursor)
		if err != nil {
			return Page{}, err
		}
	}
	reader := newReader(ctx, c)
	page.Rows = []PageRow{}
	for row, err := range reader.matching(f, nil) {
		if err != nil {
			return Page{}, err
		}
		page.Total++
		if cursor != "" && row.position().compare(before) >= 0 {
			page.Newer++
		} else {
			page.keep(row, limit)
		}
	}
	for i := range page.Rows {
		row := &page.Rows[i]
		row.ID = row.position().String()
		if err := reader.addTitle(&row.Row); err != nil {
			return Page{}, err
		}
	}
	if page.Newer+len(page.Rows) < page.Total {
		page.Older = page.Rows[0].ID
	}
	return page, nil
}

// keep puts a row in its place, and drops the oldest if there are then too many.
func (p *Page) keep(row Row, limit int) {
	kept := PageRow{Row: row, Cut: row.wholeDetail != nil || len(row.Detail) > pageDetail}
	kept.Detail = events.Cut(row.Detail, pageDetail)
	// Rows come nearly in order, so their place is at the end or close to it.
	at := len(p.Rows)
	for at > 0 && p.Rows[at-1].position().compare(row.position()) > 0 {
		at--
	}
	p.Rows = slices.Insert(p.Rows, at, kept)
	if len(p.Rows) > limit {
		p.Rows = p.Rows[1:]
	}
}

// Find returns the whole of the row that has an id.
func Find(ctx context.Context, c *client.Client, id string) (Row, error) {
	wanted, err := parsePosition(id)
	if err != nil {
		return Row{}, err
	}
	reader := newReader(ctx, c)
	for row, err := range reader.all(cmp.Or(wanted.session, client.SystemLog), nil) {
		if err != nil {
			return Row{}, err
		}
		if row.position() == wanted {
			err = cmp.Or(reader.expand(&row), reader.addTitle(&row))
			return row, err
		}
	}
	return Row{}, events.ErrNotFound.With("the log has no such row; its session may have been deleted")
}
