package web

import (
	"cmp"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
	"github.com/belay/belay/internal/transport/wire"
)

const (
	// An overview is drawn from so many pages of the latest sessions, and lists so many of each kind.
	overviewPages    = 4
	overviewPageSize = 250
	overviewListed   = 50
)

func (c *call) unread(s events.Summary) (bool, error) {
	by := c.as.Principal()
	if !s.UnreadBy(by, 0, time.Now()) {
		return false, nil // no mark could make it unread
	}
	last, err := c.session.LastRead(c.ctx)
	return s.UnreadBy(by, last, time.Now()), err
}

func (c *call) lastRead() error {
	turn, err := c.session.LastRead(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(wire.Read{Turn: turn})
}

func (c *call) markRead() error {
	var in wire.Read
	if err := c.decode(&in); err != nil {
		return err
	}
	if err := c.session.MarkRead(c.ctx, in.Turn); err != nil {
		return err
	}
	return c.lastRead()
}

// overview is what has happened in the caller's own sessions, most recently active first.
type overview struct {
	// Unread have an ending that the caller has not read. Active are not at rest.
	Unread []events.Summary `json:"unread"`
	Active []events.Summary `json:"active"`
	// More says that there are unread ones that will be listed once these are read.
	More bool `json:"more,omitempty"`
}

func (o *overview) add(s events.Summary) {
	active := s.Activity != events.ActivityIdle || s.Background > 0
	switch {
	case s.Unread && len(o.Unread) == overviewListed:
		o.More = true
	case s.Unread:
		o.Unread = append(o.Unread, s)
	case active && len(o.Active) < overviewListed:
		o.Active = append(o.Active, s)
	}
}

func (c *call) overview() error {
	all := overview{Unread: []events.Summary{}, Active: []events.Summary{}}
	query := client.Query{Limit: overviewPageSize}
	seen := map[string]bool{} // a session may move from one page to another meanwhile
	for range overviewPages {
		page, err := c.as.List(c.ctx, query)
		if err != nil {
			return err
		}
		recent := false
		for _, s := range page.Sessions {
			recent = time.Since(s.Updated) < events.UnreadFor
			if !seen[s.ID] && s.Concerns(c.as.Principal()) {
				all.add(s)
			}
			seen[s.ID] = true
		}
		if page.Next == "" || all.More || !recent {
			break
		}
		query.Cursor = page.Next
	}
	return c.ok(all)
}

// endingView is the gist of the last turn that ended. It is empty if none has.
type endingView struct {
	Words   *partView    `json:"words,omitempty"`
	Changes *changesView `json:"changes,omitempty"`
	// Expired is the start of the last request that nobody answered.
	Expired string `json:"expired,omitempty"`
}

func (c *call) ending() error {
	history, err := c.session.Brief(true).History(c.ctx, "", 1)
	if err != nil {
		return err
	}
	var v endingView
	if len(history.Turns) == 0 {
		return c.ok(v)
	}
	turn := history.Turns[len(history.Turns)-1]
	v.Changes = drawChanges(turn)
	v.Expired = plain.Line(describe.Brief(lastExpired(turn), 200))
	if words := describe.LastWords(turn); words != "" {
		part := events.Part{Kind: events.PartText, Text: events.Cut(words, 1500)}
		v.Words = drawPart(describe.Nested{Part: part}, printed.IsReply(turn))
	}
	return c.ok(v)
}

func lastExpired(turn events.Turn) (request string) {
	calls := map[string]string{}
	for _, p := range turn.Parts {
		if p.Tool != nil {
			calls[p.ID] = cmp.Or(p.Tool.Command, describe.Tool(*p.Tool))
		}
		if p.Resolution != nil && p.Resolution.Expired {
			request = cmp.Or(p.Resolution.Request, calls[p.ID])
		}
	}
	return request
}
