package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

// Review is [Client.Session] for answering a gate. It also finds a session that is not
// shared with the client's user, if they are a reviewer in its pool.
//
// Such a session takes answers, and gives their receipts, [Session.Rights] and a [Session.State].
// That state has only the gates that are under review and, while there are any, the turn's prompt
// and prompter and the session's name, agent and folder. All else fails with [events.ErrForbidden].
func (c *Client) Review(ctx context.Context, idOrName string) (*Session, error) {
	s, err := c.Session(ctx, idOrName)
	if !isHidden(err) || !c.by.Role.AtLeast(events.Approver) {
		return s, err
	}
	reviewer, reviewErr := c.current(ctx)
	if reviewErr == nil {
		s, reviewErr = reviewer.session(c.transport.review(ctx, reviewer.by, idOrName))
	}
	if isHidden(reviewErr) {
		return nil, err
	}
	return s, reviewErr
}

func isHidden(err error) bool {
	return errors.Is(err, events.ErrForbidden) || errors.Is(err, events.ErrNotFound)
}

func (d *direct) review(ctx context.Context, by events.Principal, idOrName string) (link, error) {
	entry, found, err := d.findByID(ctx, idOrName)
	if err == nil && !found {
		entry, err = d.findAmong(ctx, idOrName, d.reviewed(ctx, by, func(s *events.State) int { return len(s.Gates) }))
	}
	if errors.Is(err, events.ErrNotFound) {
		// Whoever comes second is told who came first.
		entry, err = d.findAmong(ctx, idOrName, d.reviewed(ctx, by, func(s *events.State) int { return len(s.Closed) }))
	}
	if err != nil {
		return nil, err
	}
	l := &reviewLink{whole: d.newLink(by, entry)}
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	l.entry = state.Summary()
	return l, nil
}

// reviewed picks the sessions in which by is shown any of what count counts.
func (d *direct) reviewed(ctx context.Context, by events.Principal, count func(*events.State) int) filter {
	return func(entry events.Summary) (bool, error) {
		l := &reviewLink{whole: d.newLink(by, entry)}
		state, err := l.state(ctx)
		return err == nil && count(state) > 0, unlessUnreadable(ctx, err)
	}
}

func (r *remote) review(ctx context.Context, by events.Principal, idOrName string) (link, error) {
	l := &remoteLink{remote: r, by: by}
	query := url.Values{"session": {idOrName}, "review": {"true"}}
	err := r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/lookup", Query: query}, &l.entry)
	return remoteReviewLink{l}, err
}

// remoteReviewLink leaves it to the edge to refuse what a reviewer may not do.
type remoteReviewLink struct{ *remoteLink }

func (l remoteReviewLink) state(ctx context.Context) (*events.State, error) {
	state := new(events.State)
	if err := l.get(ctx, "/review", nil, state); err != nil {
		return nil, err
	}
	return state, nil
}
