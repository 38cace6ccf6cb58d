package web

import (
	"bufio"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/upkeep/audit"
)

const spreadsheet media = "text/csv; charset=utf-8"

// auditFilters are the parameters that pick audit rows.
var auditFilters = []string{"user", "in", "agent", "tool", "verdict", "kind", "search", "since", "until", "tz"}

// These name the bodies in the OpenAPI document.
type (
	auditPage audit.Page
	auditRow  audit.Row
)

func (c *call) auditFilter() (audit.Filter, error) {
	filter, err := audit.Query{
		User:    c.query("user"),
		Agent:   c.query("agent"),
		Tool:    c.query("tool"),
		Verdict: c.query("verdict"),
		Kinds:   strings.Split(c.query("kind"), ","),
		Search:  c.query("search"),
		Since:   c.query("since"),
		Until:   c.query("until"),
		Zone:    c.query("tz"),
	}.Filter(time.Now())
	if err != nil {
		return filter, err
	}
	filter.Index = c.Index
	filter.Sessions, err = audit.FindSessions(c.ctx, c.as, c.query("in"))
	return filter, err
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
	page, err := audit.Latest(c.ctx, c.as, filter, c.query("cursor"), min(max(limit, 1), 500))
	if err != nil {
		return err
	}
	for i := range page.Rows {
		page.Rows[i].Detail = plain.Text(page.Rows[i].Detail)
	}
	return c.ok(auditPage(page))
}

func (c *call) auditRow() error {
	row, err := audit.Find(c.ctx, c.as, c.query("id"))
	if err != nil {
		return err
	}
	row.Detail = plain.Text(row.Detail)
	return c.ok(auditRow(row))
}

func (c *call) auditCSV() error {
	filter, err := c.auditFilter()
	if err != nil {
		return err
	}
	file := &csvDownload{w: c.w}
	buffer := bufio.NewWriterSize(file, piece)
	err = audit.WriteCSV(buffer, audit.Read(c.ctx, c.as, filter, nil))
	if err == nil {
		err = buffer.Flush()
	}
	if err != nil && file.begun {
		// CSV cannot say that it is incomplete, so the download itself must fail.
		c.Log.Warn("a download of the audit was cut short", "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}

// csvDownload sends its headers with its first bytes. Until then, an error can still be the answer.
type csvDownload struct {
	w     http.ResponseWriter
	begun bool
}

func (d *csvDownload) Write(data []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", string(spreadsheet))
		d.w.Header().Set("Content-Disposition", `attachment; filename="belay-audit.csv"`)
	}
	if err := send(d.w, data); err != nil {
		return 0, err
	}
	return len(data), nil
}
