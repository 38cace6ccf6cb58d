package client

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

// LastRead is the latest turn whose ending the client's user has read, on any
// device, or zero. [events.Summary.UnreadBy] says whether that leaves any news.
func (s *Session) LastRead(ctx context.Context) (turn uint64, err error) { return s.link.lastRead(ctx) }

// MarkRead records that the client's user has read up to the ending of a turn, or
// with zero the latest ending. It never marks a turn that has yet to end, and needs no owner.
func (s *Session) MarkRead(ctx context.Context, turn uint64) error { return s.link.markRead(ctx, turn) }

func (l *directLink) lastRead(ctx context.Context) (uint64, error) {
	if err := l.checkAccess(ctx, l.directory); err != nil {
		return 0, err
	}
	return l.store.LastRead(ctx, l.at.Session, l.by.Identity())
}

func (l *directLink) markRead(ctx context.Context, turn uint64) error {
	state, err := l.state(ctx)
	if err != nil {
		return err
	}
	if state.Deleted != nil {
		return &state.Deleted.Cause
	}
	ended := state.Generation
	if state.Turn != nil {
		ended--
	}
	if turn == 0 || turn > ended {
		turn = ended
	}
	return l.store.MarkRead(ctx, l.at.Session, l.by.Identity(), turn)
}

func (l *remoteLink) lastRead(ctx context.Context) (uint64, error) {
	var mark wire.Read
	err := l.get(ctx, "/read", nil, &mark)
	return mark.Turn, err
}

func (l *remoteLink) markRead(ctx context.Context, turn uint64) error {
	return l.call(ctx, l.by, l.request(http.MethodPost, "/read", nil, wire.Read{Turn: turn}), new(wire.Read))
}

// addUnread fills in Unread on a page of the client's. Over HTTP the edge has done so.
func (c *Client) addUnread(ctx context.Context, sessions []events.Summary) error {
	d, ok := c.transport.(*direct)
	if !ok {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range sessions {
		group.Go(func() error { return d.setUnread(ctx, c.by, &sessions[i]) })
	}
	return group.Wait()
}

func (d *direct) setUnread(ctx context.Context, by events.Principal, s *events.Summary) error {
	now := time.Now()
	if !s.UnreadBy(by, 0, now) {
		return nil // no mark could make it unread
	}
	last, err := d.store.LastRead(ctx, s.ID, by.Identity())
	s.Unread = s.UnreadBy(by, last, now)
	return err
}
