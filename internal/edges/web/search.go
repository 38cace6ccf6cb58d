package web

import (
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/upkeep/audit"
)

func (c *call) search() error {
	limit, err := c.number("limit", 0)
	if err != nil {
		return err
	}
	result, err := c.as.Search(c.ctx, client.SearchQuery{Text: c.query("q"), Cursor: c.query("cursor"), Limit: limit})
	if err != nil {
		return err
	}
	return c.ok(result)
}

func (c *call) spending() (err error) {
	q := client.SpendingQuery{By: c.query("by")}
	q.Daily, err = c.flag("daily", false)
	if err != nil {
		return err
	}
	q.Zone, err = protocol.ParseZone(c.query("tz"))
	if since := c.query("since"); since != "" && err == nil {
		q.Since, err = audit.ParseTime(since, time.Now().In(q.Zone), false)
	}
	if err != nil {
		return err
	}
	spending, err := c.as.Spending(c.ctx, q)
	if err != nil {
		return err
	}
	return c.ok(spending)
}
