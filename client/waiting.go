package client

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/transport/wire"
)

// Waiting is what one session needs of a user: answers to its gates or, with none, a word on its lost turn.
type Waiting struct {
	Session events.Summary `json:"session"`
	// Input is the turn's. A long prompt is cut.
	Input events.Admission `json:"input"`
	// Gates are those that the user may allow or answer, whole.
	Gates  []events.Gate `json:"gates"`
	Rights Rights        `json:"rights"`
	// Leftovers is what a lost turn may have left half done.
	Leftovers *events.Leftovers `json:"leftovers,omitempty"`
	// Review says that the session is not shared with the user, who has it as [Client.Review] gives it.
	Review bool `json:"review,omitempty"`
}

// WaitingPage is some of what waits for a user.
type WaitingPage struct {
	Sessions []Waiting `json:"sessions"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Waiting lists what the client's user can settle in up to limit of their sessions, at most and
// by default 500. The first page begins with their [Client.Reviews], which do not count towards that.
func (c *Client) Waiting(ctx context.Context, cursor string, limit int) (WaitingPage, error) {
	if limit <= 0 || limit > maxPage {
		limit = maxPage
	}
	waiting := WaitingPage{Sessions: []Waiting{}, Next: cursor}
	if !c.by.Role.AtLeast(events.Driver) {
		return WaitingPage{Sessions: waiting.Sessions}, nil
	}
	if cursor == "" {
		reviews, err := c.Reviews(ctx)
		if err != nil {
			return WaitingPage{}, err
		}
		waiting.Sessions = append(waiting.Sessions, reviews...)
	}
	// Not all that waits is the user's to settle, so filling a page may take several.
	for more := true; more; more = waiting.Next != "" && limit > 0 {
		page, err := c.List(ctx, Query{Waiting: true, Archived: true, Cursor: waiting.Next, Limit: limit})
		if err != nil {
			return WaitingPage{}, err
		}
		found, err := waitingInAll(ctx, page.Sessions, func(ctx context.Context, entry events.Summary) (*Session, error) {
			return c.Session(ctx, entry.ID)
		})
		if err != nil {
			return WaitingPage{}, err
		}
		waiting.Sessions = append(waiting.Sessions, found...)
		waiting.Next = page.Next
		limit -= len(found)
	}
	return waiting, nil
}

// Reviews lists the gates that wait for the client's user as a reviewer, in
// sessions that are not shared with them: in up to 500, the most recently active first.
func (c *Client) Reviews(ctx context.Context) ([]Waiting, error) {
	if !c.by.Role.AtLeast(events.Approver) {
		return nil, nil
	}
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	return c.transport.reviews(ctx, c)
}

func (d *direct) reviews(ctx context.Context, c *Client) ([]Waiting, error) {
	if c.by.Role == events.Admin {
		return nil, nil // every session is open to them
	}
	pools, err := d.directory.Pools(ctx)
	reviewsIn := func(pool access.Pool) bool { return pool.HasReviewer(c.by) }
	if err != nil || !slices.ContainsFunc(slices.Collect(maps.Values(pools)), reviewsIn) {
		return nil, err
	}
	var reviews []Waiting
	q := Query{Waiting: true, Archived: true, Limit: maxPage}
	for more := true; more; more = q.Cursor != "" && len(reviews) < maxPage {
		page, err := d.list(ctx, belay, q)
		if err != nil {
			return nil, err
		}
		others := slices.DeleteFunc(page.Sessions, func(s events.Summary) bool {
			return s.OpenTo(c.by) || !reviewsIn(pools.Get(s.Pool))
		})
		found, err := waitingInAll(ctx, others, func(_ context.Context, entry events.Summary) (*Session, error) {
			return c.session(&reviewLink{whole: d.newLink(c.by, entry)}, nil)
		})
		if err != nil {
			return nil, err
		}
		reviews = append(reviews, found...)
		q.Cursor = page.Next
	}
	for i := range reviews {
		reviews[i].Review = true
	}
	return reviews[:min(len(reviews), maxPage)], nil
}

func (r *remote) reviews(ctx context.Context, c *Client) ([]Waiting, error) {
	var page WaitingPage
	err := r.call(ctx, c.by, wire.Request{Method: http.MethodGet, Path: "/v1/reviews"}, &page)
	if errors.Is(err, events.ErrNotFound) {
		return nil, nil // an earlier release's edge has no such route
	}
	return page.Sessions, err
}

// waitingInAll leaves out the sessions that have nothing for the user.
func waitingInAll(
	ctx context.Context, entries []events.Summary, open func(context.Context, events.Summary) (*Session, error),
) ([]Waiting, error) {
	found := make([]Waiting, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, entry := range entries {
		group.Go(func() error {
			s, err := open(ctx, entry)
			if err == nil {
				found[i], err = s.waiting(ctx)
			}
			return unlessUnreadable(ctx, err)
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(found, func(w Waiting) bool { return w.Session.ID == "" }), err
}

// waiting returns the zero value if nothing in the session is the user's to settle.
func (s *Session) waiting(ctx context.Context) (Waiting, error) {
	state, err := s.Brief(true).State(ctx)
	if err != nil || state.Turn == nil {
		return Waiting{}, err
	}
	w := Waiting{Session: state.Summary(), Input: state.Turn.Admission, Gates: []events.Gate{}}
	w.Input.Prompt = events.Prompt{Text: w.Input.Prompt.Text}
	w.Leftovers = state.Turn.Leftovers
	w.Rights, err = s.Rights(ctx)
	if err != nil {
		return Waiting{}, err
	}
	for _, gate := range state.Gates {
		if !w.Rights.At(gate).Allow {
			continue
		}
		gate, err := Whole(ctx, s, gate)
		if err != nil {
			return Waiting{}, err
		}
		w.Gates = append(w.Gates, gate)
	}
	if len(w.Gates) == 0 && !state.Lost {
		return Waiting{}, nil
	}
	return w, nil
}
