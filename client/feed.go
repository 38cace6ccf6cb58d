package client

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/transport/wire"
)

// FeedItem is a reset, a session as it is now, or a session that is gone.
type FeedItem struct {
	// Cursor resumes the feed after this item.
	Cursor string `json:"cursor"`
	// Reset says that the feed cannot tell all that has changed before here. List the
	// sessions again, and go on reading.
	Reset     bool   `json:"reset,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	// Session is nil if it has been deleted, or is no longer shared with the reader.
	Session *events.Summary `json:"session,omitempty"`
}

// Feed yields the sessions that the client may see as they change: when one is created,
// renamed, shared or deleted, when a turn or a gate begins or ends, and when the client's
// user marks it as read, on any device. Changes that come close together are one item, and an
// item may come twice.
//
// With no cursor it begins with a reset. It ends with an error: that of ctx,
// [events.ErrForbidden] if the user is removed, or [events.ErrUnavailable], after which the
// last cursor resumes it.
func (c *Client) Feed(ctx context.Context, cursor string) iter.Seq2[FeedItem, error] {
	return func(yield func(FeedItem, error) bool) {
		reader, err := c.current(ctx)
		if err == nil {
			_, err = protocol.ParseFeedCursor(cursor)
		}
		if err != nil {
			yield(FeedItem{}, err)
			return
		}
		c.transport.feed(ctx, reader.by, cursor, c.options.Patience)(yield)
	}
}

// feedPause comes between two questions, so that changes gather.
const feedPause = 100 * time.Millisecond

// errReaderLeft ends a feed whose reader wants no more.
var errReaderLeft = errors.New("the reader has left")

// directFeed is a feed over NATS.
type directFeed struct {
	*direct
	by       events.Principal
	cursor   string
	patience time.Duration
	// answered is when an index last did, or zero.
	answered time.Time
	yield    func(FeedItem, error) bool
	reads    recentReads
}

func (d *direct) feed(
	ctx context.Context, by events.Principal, cursor string, patience time.Duration,
) iter.Seq2[FeedItem, error] {
	return func(yield func(FeedItem, error) bool) {
		f := &directFeed{direct: d, by: by, cursor: cursor, patience: patience, yield: yield}
		stop, err := d.store.OnRead(by.Identity(), f.reads.add)
		if err != nil {
			yield(FeedItem{}, events.ErrUnavailable.Wrap(err))
			return
		}
		defer stop()
		for err == nil {
			err = f.poll(ctx)
			if err == nil {
				err = retry.Sleep(ctx, feedPause)
			}
		}
		if !errors.Is(err, errReaderLeft) {
			yield(FeedItem{}, err)
		}
	}
}

// poll waits for one answer, and passes it on.
func (f *directFeed) poll(ctx context.Context) error {
	by, err := f.directory.Current(ctx, f.by)
	if err != nil {
		return err
	}
	untilRead, cancel := f.reads.until(ctx)
	defer cancel()
	question := protocol.Question{By: by, Feed: &protocol.Feed{Cursor: f.cursor}}
	answer, err := f.ask(untilRead, protocol.FeedWait, question)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case untilRead.Err() != nil:
		return f.passOnReads(ctx, by) // the next poll asks the same question
	case err != nil && time.Since(f.answered) < f.patience:
		return nil // its process may be restarting
	case err != nil:
		return events.ErrUnavailable.Wrap(err)
	case answer.Error != nil:
		return answer.Error
	}
	for _, change := range answer.Changes {
		item, err := f.check(ctx, by, FeedItem(change))
		if err == nil && item.Session != nil {
			err = f.setUnread(ctx, by, item.Session)
		}
		if err != nil {
			return err
		}
		// The next poll says what has become of a reader whose rights have changed.
		now, err := f.changes.current().directory.Current(ctx, f.by)
		if err != nil || now.Role != by.Role {
			return nil
		}
		if !f.yield(item, nil) {
			return errReaderLeft
		}
		f.cursor = item.Cursor
	}
	f.cursor = answer.Next
	f.answered = time.Now()
	return nil
}

// check asks the log whether a session that was shared with the reader still is.
func (f *directFeed) check(ctx context.Context, by events.Principal, item FeedItem) (FeedItem, error) {
	if item.Session == nil || (events.Summary{Spec: item.Session.Spec}).OpenTo(by) {
		return item, nil
	}
	err := f.refresh(ctx, item.Session)
	if !item.Session.OpenTo(by) {
		item.Session = nil
	}
	return item, err
}

func (r *remote) feed(
	ctx context.Context, by events.Principal, cursor string, _ time.Duration,
) iter.Seq2[FeedItem, error] {
	return func(yield func(FeedItem, error) bool) {
		if err := r.readFeed(ctx, by, cursor, yield); err != nil {
			yield(FeedItem{}, plainError(err))
		}
	}
}

func (r *remote) readFeed(
	ctx context.Context, by events.Principal, cursor string, yield func(FeedItem, error) bool,
) error {
	if err := r.checkPrincipal(by); err != nil {
		return err
	}
	stream, err := r.conn.Stream(ctx, func() wire.Request {
		query := url.Values{"cursor": {cursor}}
		return wire.Request{Method: http.MethodGet, Path: "/v1/feed", Query: query, Via: by.Via}
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		_, data, err := stream.Next()
		if err != nil {
			return err
		}
		if data == nil {
			continue // a heartbeat
		}
		var item FeedItem
		if err := json.Unmarshal(data, &item); err != nil {
			return err
		}
		cursor = item.Cursor
		if !yield(item, nil) {
			return nil
		}
	}
}
