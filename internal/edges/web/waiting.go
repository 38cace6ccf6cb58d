package web

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
)

// reviewsEvery is the least time between two looks at what waits for a reviewer whose feed is open.
const reviewsEvery = 2 * time.Second

type waitingList struct {
	Sessions []waitingSession `json:"sessions"`
	// More says that there may be others, which the cursor Next leads to.
	More bool   `json:"more,omitempty"`
	Next string `json:"next,omitempty"`
}

type waitingSession struct {
	Session events.Summary `json:"session"`
	Input   inputView      `json:"input"`
	Gates   []gateView     `json:"gates"`
	Rights  client.Rights  `json:"rights"`
	// Leftovers is what a lost turn may have left half done.
	Leftovers string `json:"leftovers,omitempty"`
	// Review says that the caller has these gates as a reviewer, and cannot open the session.
	Review bool `json:"review,omitempty"`
}

func (c *call) waiting() error {
	limit, err := c.number("limit", 0)
	if err != nil {
		return err
	}
	page, err := c.as.Waiting(c.ctx, c.query("cursor"), limit)
	if err != nil {
		return err
	}
	list := waitingList{Sessions: []waitingSession{}, More: page.Next != "", Next: page.Next}
	for _, w := range page.Sessions {
		list.Sessions = append(list.Sessions, drawWaiting(w))
	}
	return c.ok(list)
}

func drawWaiting(w client.Waiting) waitingSession {
	if !w.Review { // a reviewer has nowhere else to read the rest
		w.Input.Prompt.Text = events.Cut(w.Input.Prompt.Text, 400)
	}
	v := waitingSession{
		Session: w.Session,
		Input:   drawInput(w.Input),
		Gates:   []gateView{},
		Rights:  w.Rights,
		Review:  w.Review,
	}
	for _, gate := range w.Gates {
		v.Gates = append(v.Gates, drawGate(gate))
	}
	if w.Session.Activity == events.ActivityLost {
		v.Leftovers = plain.Text(describe.Leftovers(w.Leftovers))
	}
	return v
}

func (c *call) reviews() error {
	reviews, err := c.as.Reviews(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(client.WaitingPage{Sessions: append([]client.Waiting{}, reviews...)})
}

func (c *call) review() error {
	state, err := c.session.Brief(true).State(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(state)
}

func (c *call) rights() error {
	rights, err := c.session.Rights(c.ctx)
	if err != nil {
		return err
	}
	return c.ok(rights)
}

// watchReviews calls changed whenever the gates that wait for a reviewer have, until ctx ends. The
// feed cannot tell of those, since it has only the caller's own sessions, and since they also change
// with the list of reviewers and with prompters' roles. Looking takes at most a tenth of the time.
func watchReviews(ctx context.Context, reviewer *client.Client, changed func()) {
	var known []string
	for {
		began := time.Now()
		reviews, err := reviewer.Reviews(ctx)
		gates := gateKeys(reviews)
		if err == nil && !slices.Equal(gates, known) { // the feed itself reports an outage
			known = gates
			changed()
		}
		if retry.Sleep(ctx, max(reviewsEvery, min(9*time.Since(began), time.Minute))) != nil {
			return
		}
	}
}

func gateKeys(all []client.Waiting) (keys []string) {
	for _, w := range all {
		for _, gate := range w.Gates {
			keys = append(keys, w.Session.ID+" "+gate.ID)
		}
	}
	slices.Sort(keys)
	return keys
}
