package client

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Client acts as one principal. It is safe for concurrent use.
type Client struct {
	transport transport
	by        events.Principal
	// resolved says that by has its user's ID, even if that is the empty one.
	resolved bool
	options  Options
}

// Options adjusts a client. The zero value is ready to use.
type Options struct {
	// Pool is for new sessions that name none. The default is "default".
	Pool string
	// Via names the surface in the log. The default is "api".
	Via    string
	Limits Limits
	// Patience is how long a call waits out an election or a reconnect before it
	// fails with [events.ErrUnavailable]. The default is 20 seconds.
	Patience time.Duration
	// Brief keeps the client from holding a turn of more than [events.LargeTurn] bytes.
	// States, history and [Whole] then have such a turn shortened, with Omitted set.
	// [Session.ReadTurn] and [Session.ReadRunning] still read all of it.
	Brief bool
	// Log hears of failures in background work. The default is [slog.Default].
	Log *slog.Logger
}

// Limits bounds one prompt. Zero means the default: 4 MiB of text, and 20
// attachments of 25 MiB each.
type Limits struct {
	PromptBytes     int `json:"prompt_bytes,omitempty"`
	AttachmentBytes int `json:"attachment_bytes,omitempty"`
	Attachments     int `json:"attachments,omitempty"`
}

func (o Options) withDefaults() Options {
	o.Pool = cmp.Or(o.Pool, "default")
	o.Via = cmp.Or(o.Via, "api")
	o.Patience = cmp.Or(o.Patience, 20*time.Second)
	o.Log = cmp.Or(o.Log, slog.Default())
	o.Limits.PromptBytes = cmp.Or(o.Limits.PromptBytes, 4<<20)
	o.Limits.AttachmentBytes = cmp.Or(o.Limits.AttachmentBytes, 25<<20)
	o.Limits.Attachments = cmp.Or(o.Limits.Attachments, 20)
	return o
}

// New returns a client on a NATS connection, which stays the caller's to close.
// Holding NATS credentials makes it the operator; see [Client.As].
func New(nc *nats.Conn, options Options) (*Client, error) {
	return overNATS(nc, options, func() {})
}

func overNATS(nc *nats.Conn, options Options, disconnect func()) (*Client, error) {
	options = options.withDefaults()
	store, err := streams.New(nc, options.Patience)
	if err != nil {
		return nil, err
	}
	return &Client{
		transport: newDirect(store, disconnect),
		by:        events.Principal{User: events.Operator, Role: events.Admin, Via: options.Via},
		options:   options,
	}, nil
}

// Close releases the client and every client made from it.
func (c *Client) Close() { c.transport.close() }

// Principal is who the client acts as.
func (c *Client) Principal() events.Principal { return c.by }

// Limits are the limits that the client holds prompts to.
func (c *Client) Limits() Limits { return c.options.Limits }

// As returns a client that acts as someone whom the caller has authenticated.
// It reads only what they may see, and sessions authorise its commands as theirs.
//
// It never has more than the role that the user has at the moment, and loses its
// open streams and waits if they are removed. A p without a UserID stands for
// whoever has the name at each call; a [Session] stays with the user who opened it.
func (c *Client) As(p events.Principal) *Client {
	other := *c
	other.by = p
	other.resolved = false
	return &other
}

// AsUser is [Client.As] for a user in the directory, with the role they have now.
func (c *Client) AsUser(ctx context.Context, name string) (*Client, error) {
	user, err := c.User(ctx, name)
	if err != nil {
		return nil, err
	}
	other := c.As(user.Principal(c.by.Via))
	other.resolved = true
	return other, nil
}

// current returns the client with its principal as the directory has it now. Over
// HTTP the edge sees to that.
func (c *Client) current(ctx context.Context) (*Client, error) {
	d, ok := c.transport.(*direct)
	if !ok {
		return c, nil
	}
	lookUp := d.directory.Resolve
	if c.resolved {
		lookUp = d.directory.Current
	}
	by, err := lookUp(ctx, c.by)
	if err != nil {
		return nil, err
	}
	other := c.As(by)
	other.resolved = true
	return other, nil
}

// Open returns the session that has spec's Key or Name, creating it if there is
// none. A name is found as [Client.Session] finds it. With neither it always
// creates one. The rest of spec applies only to a new session, and is judged by the
// owner that first runs it: if its agent or workspace will not do, its commands are
// refused and its name is freed.
func (c *Client) Open(ctx context.Context, spec events.Spec) (*Session, error) {
	if err := checkSpec(spec); err != nil {
		return nil, err
	}
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	spec.Pool = cmp.Or(spec.Pool, c.options.Pool)
	spec.Creator = c.by
	spec.Fork = nil
	return c.session(c.transport.open(ctx, spec))
}

// Session finds a session by id or name. A name means the user's own session, or else the
// one other of that name that they may read: with several, it fails with [events.ErrAmbiguous].
// USER/NAME means the one that USER created.
func (c *Client) Session(ctx context.Context, idOrName string) (*Session, error) {
	if err := events.CheckKey("session's name", idOrName); err != nil {
		return nil, err
	}
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	return c.session(c.transport.find(ctx, c.by, idOrName))
}

// Reopen is [Client.Session] for a session that is open already, as anyone. If that is through
// the same connection to NATS, the result goes on from what has been read of it.
func (c *Client) Reopen(ctx context.Context, s *Session) (*Session, error) {
	opened, ok := s.link.(*directLink)
	if !ok || c.transport != transport(opened.direct) {
		return c.Session(ctx, s.ID())
	}
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	l := opened.newLink(c.by, opened.entry)
	l.reader = opened.reader
	return c.session(l, l.checkShared(ctx, l.directory, c.by))
}

func (c *Client) session(l link, err error) (*Session, error) {
	if err != nil {
		return nil, err
	}
	return &Session{client: c, link: l}, nil
}

// operator returns the transport for what only an admin with NATS credentials may do.
func (c *Client) operator(what string) (*direct, error) {
	d, ok := c.transport.(*direct)
	switch {
	case !ok:
		return nil, events.ErrUnsupported.With("%s needs a connection to NATS: run it beside Belay, or with --config",
			what)
	case c.by.Role != events.Admin:
		return nil, events.ErrForbidden.With("%s needs the admin role", what)
	}
	return d, nil
}

// currentAdmin is [Client.operator] for reading what is in other people's sessions.
func (c *Client) currentAdmin(ctx context.Context, what string) (*direct, error) {
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	return c.operator(what)
}
