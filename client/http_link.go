package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
	"github.com/belay/belay/recovery"
)

const (
	// longPoll is within what proxies commonly let a request be silent for.
	longPoll = 25 * time.Second
	// pollMargin is how long before a caller's deadline a poll is told to answer,
	// so that the caller still gets a fresh receipt.
	pollMargin = 100 * time.Millisecond
	// sendGrace lets a request that stores a command and waits briefly finish, so
	// that a caller who gives up meanwhile is still told that the command is stored.
	sendGrace = 4 * recovery.Glance
)

// remoteLink is a link over HTTP.
type remoteLink struct {
	*remote
	by    events.Principal
	entry events.Summary
}

func (l *remoteLink) summary() events.Summary { return l.entry }

func (l *remoteLink) request(method, path string, query url.Values, body any) wire.Request {
	return wire.Request{
		Method: method,
		Path:   "/v1/sessions/" + l.entry.ID + path,
		Query:  query,
		Body:   body,
		Via:    l.by.Via,
	}
}

func (l *remoteLink) get(ctx context.Context, path string, query url.Values, out any) error {
	return l.call(ctx, l.by, l.request(http.MethodGet, path, query, nil), out)
}

// send waits only briefly in the request that stores the command. A longer wait
// is for the receipt, so losing the edge in it resends nothing.
func (l *remoteLink) send(ctx context.Context, c events.Command, goal recovery.Goal) (events.Receipt, error) {
	body, err := wire.CommandOf(c)
	if err != nil {
		return events.Receipt{}, err
	}
	if ctx.Err() != nil {
		return events.Receipt{}, context.Cause(ctx)
	}
	query := url.Values{"until": {wire.Stages[recovery.Stored]}}
	requestCtx := ctx
	deadline, bounded := ctx.Deadline()
	if goal.Hope != recovery.Stored && (!bounded || time.Until(deadline) > sendGrace) {
		query = url.Values{"until": {wire.Stages[goal.Hope]}, "wait": {recovery.Glance.String()}}
		var cancel func()
		requestCtx, cancel = withGrace(ctx, sendGrace)
		defer cancel()
	}
	var r events.Receipt
	err = l.conn.Do(requestCtx, l.request(http.MethodPost, "/commands", query, body), &r)
	if p, ok := errors.AsType[*wire.Problem](err); ok && p.Receipt != nil {
		return *p.Receipt, nil // a refusal or a conflict, which the receipt shows
	}
	if err != nil {
		return r, plainError(err)
	}
	return l.await(ctx, r, goal.Need)
}

// withGrace returns a context that ends some time after ctx, for the same cause.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, func()) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) })
	})
	return later, func() {
		stop()
		cancel(nil)
	}
}

func (l *remoteLink) receipt(ctx context.Context, input string, until recovery.Stage) (r events.Receipt, err error) {
	if err := l.get(ctx, "/receipts", url.Values{"input_id": {input}}, &r); err != nil {
		return r, err
	}
	return l.await(ctx, r, until)
}

func (l *remoteLink) await(ctx context.Context, last events.Receipt, until recovery.Stage) (events.Receipt, error) {
	for !until.Reached(last) {
		query := url.Values{"input_id": {last.InputID}, "until": {wire.Stages[until]}}
		req := l.request(http.MethodGet, "/receipts", query, nil)
		req.Wait = longPoll
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > 2*pollMargin {
			req.Wait = min(longPoll, time.Until(deadline)-pollMargin)
		}
		req.Query.Set("wait", req.Wait.String())
		var now events.Receipt
		if err := l.call(ctx, l.by, req, &now); err != nil {
			return last, err
		}
		last = now
	}
	return last, nil
}

func (l *remoteLink) fork(ctx context.Context, input, name string, turn uint64) (link, error) {
	return l.link(ctx, l.by, l.request(http.MethodPost, "/forks", nil, wire.Fork{InputID: input, Name: name, Turn: turn}))
}

func (l *remoteLink) state(ctx context.Context) (*events.State, error) {
	state := new(events.State)
	if err := l.get(ctx, "", url.Values{"brief": {"true"}}, state); err != nil {
		return nil, err
	}
	return state, nil
}

func (l *remoteLink) history(ctx context.Context, cursor string, limit int) (h History, err error) {
	query := url.Values{"cursor": {cursor}, "limit": {strconv.Itoa(limit)}, "brief": {"true"}}
	err = l.get(ctx, "/history", query, &h)
	return h, err
}

func (l *remoteLink) blob(ctx context.Context, b events.Blob) (data []byte, err error) {
	if err := l.get(ctx, "/blobs/"+url.PathEscape(b.SHA256), url.Values{"size": {strconv.Itoa(b.Size)}}, &data); err != nil {
		return nil, err
	}
	if events.BlobOf(data) != b {
		return nil, events.ErrCorrupt.With("blob %s does not match its hash", b.SHA256)
	}
	return data, nil
}

func (l *remoteLink) openBlob(ctx context.Context, b events.Blob) (io.ReadCloser, error) {
	query := url.Values{"size": {strconv.Itoa(b.Size)}}
	body, err := l.conn.Open(ctx, l.request(http.MethodGet, "/blobs/"+url.PathEscape(b.SHA256), query, nil))
	if err != nil {
		return nil, plainError(err)
	}
	return struct {
		io.Reader
		io.Closer
	}{b.Verify(body), body}, nil
}

func (l *remoteLink) upload(ctx context.Context, data []byte) (events.Blob, error) {
	var stored events.Attachment
	err := l.call(ctx, l.by, l.request(http.MethodPost, "/attachments", nil, data), &stored)
	return stored.Blob, err
}

// offerMCP keeps a request open, and the edge makes the offer for as long as it is.
func (l *remoteLink) offerMCP(server events.MCPServer) (stop func(), err error) {
	ctx, stop := context.WithCancel(l.ctx)
	s, err := l.conn.Stream(ctx, func() wire.Request { return l.request(http.MethodPost, "/mcp", nil, server) })
	if err != nil {
		stop()
		return nil, plainError(err)
	}
	go func() {
		defer s.Close()
		for {
			if _, _, err := s.Next(); err != nil && !errors.Is(err, events.ErrUnavailable) {
				return
			}
		}
	}()
	return stop, nil
}
