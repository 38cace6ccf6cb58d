package web

import (
	"cmp"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/upkeep/audit"
)

type auditPage struct {
	Rows []audit.Row `json:"rows"`
	// Total counts the rows that passed, those left out included.
	Total int `json:"total"`
}

func (c *call) audit() error {
	filter, err := c.auditFilter()
	if err != nil {
		return err
	}
	limit, err := c.number("limit", 200)
	if err != nil {
		return err
	}
	page := auditPage{Rows: []audit.Row{}}
	for row, err := range audit.Read(c.ctx, c.as, filter, nil) {
		if err != nil {
			return err
		}
		row.Detail = plain.Text(events.Cut(row.Detail, 2000))
		if page.Total, page.Rows = page.Total+1, append(page.Rows, row); len(page.Rows) > min(max(limit, 1), 500) {
			page.Rows = page.Rows[1:]
		}
	}
	return c.ok(page)
}

func (c *call) auditFilter() (f audit.Filter, err error) {
	f = audit.Filter{User: c.query("user"), Agent: c.query("agent"), Tool: c.query("tool"), Verdict: c.query("verdict")}
	f.Kinds = strings.FieldsFunc(c.query("kind"), func(r rune) bool { return r == ',' })
	if text := c.query("since"); text != "" {
		f.Since, err = audit.ParseTime(text, time.Now(), false)
	}
	if text := c.query("until"); text != "" && err == nil {
		f.Until, err = audit.ParseTime(text, time.Now(), true)
	}
	if name := c.query("in"); name != "" && err == nil {
		var s *client.Session
		if s, err = c.as.Session(c.ctx, name); err == nil {
			f.Session = s.ID()
		}
	}
	return f, cmp.Or(err, f.Check())
}
