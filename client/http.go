package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

// Remote connects to a web edge, as a token's user. Calls are sent again
// through a restart of the edge, which is safe because each has an input id.
//
// The pool and limits default to the edge's. What needs NATS fails with
// [events.ErrUnsupported]: pools, buckets, bindings, checking tokens and acting as
// someone else.
func Remote(ctx context.Context, address, token string, options Options) (*Client, error) {
	// A wrong address should be reported at once, so the first call has little patience.
	probe, err := wire.NewConn(address, token, cmp.Or(options.Patience, time.Second))
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	r := new(remote)
	if err := probe.Do(ctx, wire.Request{Method: http.MethodGet, Path: "/v1/me"}, &r.me); err != nil {
		return nil, plainError(err)
	}
	options.Pool = cmp.Or(options.Pool, r.me.Pool)
	options.Limits = cmp.Or(options.Limits, Limits(r.me.Limits))
	options = options.withDefaults()
	r.conn, err = wire.NewConn(address, token, options.Patience)
	if err != nil {
		return nil, err
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	by := events.Principal{User: r.me.User, UserID: r.me.UserID, Role: r.me.Role, Via: options.Via, Account: r.me.Token}
	return &Client{transport: r, by: by, options: options}, nil
}

// remote is the transport that talks to a web edge.
type remote struct {
	conn *wire.Conn
	me   wire.Me
	// ctx bounds the streams that outlive a call.
	ctx    context.Context
	cancel context.CancelFunc
}

func (r *remote) close() {
	r.cancel()
	r.conn.Close()
}

// plainError makes a problem the error that the other transport would give.
func plainError(err error) error {
	if p, ok := errors.AsType[*wire.Problem](err); ok {
		return p.Unwrap()
	}
	return err
}

// call refuses another principal, or a client made by [Client.As] would
// silently have all the token's rights.
func (r *remote) call(ctx context.Context, by events.Principal, req wire.Request, out any) error {
	if err := r.checkPrincipal(by); err != nil {
		return err
	}
	req.Via = by.Via
	return plainError(r.conn.Do(ctx, req, out))
}

func (r *remote) checkPrincipal(by events.Principal) error {
	if by.User != r.me.User || by.Role != r.me.Role {
		return events.ErrUnsupported.With("over HTTP a client acts only as its token's user, %s", r.me.User)
	}
	return nil
}

func (r *remote) link(ctx context.Context, by events.Principal, req wire.Request) (link, error) {
	l := &remoteLink{remote: r, by: by}
	if err := r.call(ctx, by, req, &l.entry); err != nil {
		return nil, err
	}
	return l, nil
}

func (r *remote) open(ctx context.Context, spec events.Spec) (link, error) {
	return r.link(ctx, spec.Creator, wire.Request{Method: http.MethodPost, Path: "/v1/sessions", Body: wire.Open{
		Name:       spec.Name,
		Key:        spec.Key,
		Agent:      spec.Agent,
		Workspace:  spec.Workspace,
		Pool:       spec.Pool,
		OnLost:     spec.OnLost,
		OwnFolder:  spec.OwnFolder,
		Unattended: spec.Unattended,
		Isolation:  spec.Isolation,
		Base:       spec.Base,
		Runner:     spec.Runner,
	}})
}

func (r *remote) find(ctx context.Context, by events.Principal, idOrName string) (link, error) {
	query := url.Values{"session": {idOrName}}
	return r.link(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/lookup", Query: query})
}

func (r *remote) list(ctx context.Context, by events.Principal, q Query) (page Page, err error) {
	if !utf8.ValidString(q.Search) {
		return page, events.ErrInvalid.With("the search is not UTF-8 text")
	}
	query := url.Values{
		"cursor":    {q.Cursor},
		"limit":     {strconv.Itoa(q.Limit)},
		"archived":  {strconv.FormatBool(q.Archived)},
		"workspace": {q.Workspace},
		"search":    {q.Search},
	}
	if q.OnlyArchived {
		query.Set("archived", "only")
	}
	if q.Waiting {
		query.Set("waiting", "true")
	}
	if !q.Before.IsZero() {
		query.Set("before", q.Before.UTC().Format(time.RFC3339Nano))
	}
	err = r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/sessions", Query: query}, &page)
	if q.Waiting {
		// An earlier release's edge ignores the parameter.
		page.Sessions = slices.DeleteFunc(page.Sessions, func(s events.Summary) bool { return !waits(s) })
	}
	return page, err
}

func (r *remote) grants(ctx context.Context, by events.Principal) ([]events.Grant, error) {
	var out wire.Grants
	err := r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/grants"}, &out)
	return out.Grants, err
}

func (r *remote) revoke(ctx context.Context, by events.Principal, g events.Grant) error {
	path := "/v1/grants/" + url.PathEscape(g.Session) + "/" + url.PathEscape(g.ID)
	return r.call(ctx, by, wire.Request{Method: http.MethodDelete, Path: path}, new(struct{}))
}
