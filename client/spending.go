package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/transport/wire"
)

// SpendingQuery says which turns to total, and how.
type SpendingQuery struct {
	// By is "user", the default, "agent", "route" or "day".
	By string
	// Since, if set, leaves out the turns that started before it.
	Since time.Time
	// Zone is the one that days are in. The default is UTC.
	Zone *time.Location
	// Daily splits each total by the day that its turns started on.
	Daily bool
}

// Spending has a total for each key and currency: days in order, and otherwise by cost.
type Spending struct {
	Totals []Total `json:"totals"`
	// Indexing is as in [SearchResult].
	Indexing *float64 `json:"indexing,omitempty"`
}

// Total is what some turns have consumed, as their agents reported it or their prices give it.
type Total struct {
	// Key is the user, the agent, the date, or "route:NAME" or "schedule:NAME". By route,
	// it is empty for the turns that people prompted.
	Key          string  `json:"key"`
	Turns        int64   `json:"turns"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	CachedTokens int64   `json:"cached_tokens"`
	Cost         float64 `json:"cost"`
	Currency     string  `json:"currency,omitempty"`
	// Day is the date, if the query is Daily.
	Day string `json:"day,omitempty"`
}

// Spending totals the turns that the client's user has prompted or, for an admin,
// everyone's. Those of deleted sessions are not counted. Like [Client.Search], it needs an index.
func (c *Client) Spending(ctx context.Context, q SpendingQuery) (Spending, error) {
	q.By = cmp.Or(q.By, "user")
	q.Zone = cmp.Or(q.Zone, time.UTC)
	c, err := c.current(ctx)
	if err != nil {
		return Spending{}, err
	}
	return c.transport.spending(ctx, c.by, q, c.options.Patience)
}

func (d *direct) spending(
	ctx context.Context, by events.Principal, q SpendingQuery, patience time.Duration,
) (Spending, error) {
	spend := protocol.Spend{By: events.Cut(q.By, 64), Since: q.Since, Zone: protocol.ZoneName(q.Zone), Daily: q.Daily}
	answer, err := d.askPatiently(ctx, protocol.Question{By: by, Spend: &spend}, patience)
	if err != nil {
		return Spending{}, err
	}
	spending := Spending{Totals: []Total{}, Indexing: answer.Progress}
	for _, total := range answer.Totals {
		spending.Totals = append(spending.Totals, Total(total))
	}
	return spending, nil
}

func (r *remote) spending(
	ctx context.Context, by events.Principal, q SpendingQuery, _ time.Duration,
) (spending Spending, err error) {
	query := url.Values{"by": {q.By}, "tz": {protocol.ZoneName(q.Zone)}}
	if q.Daily {
		query.Set("daily", "true")
	}
	if !q.Since.IsZero() {
		query.Set("since", q.Since.UTC().Format(time.RFC3339Nano))
	}
	err = r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/spending", Query: query}, &spending)
	return spending, err
}
