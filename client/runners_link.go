package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/streams"
)

const (
	// An owner hears all remote runners on one subscription, so none may send more than
	// linkRate bytes a second. A message counts as at least leastCost.
	linkRate  = 32 << 20
	leastCost = 4 << 10
	// helloWithin is how long a new link may go without saying what it offers.
	helloWithin = 10 * time.Second
)

var (
	runnerName   = lazy.Regexp(`^[A-Za-z0-9][\w.-]{0,63}$`)
	errReplaced  = errors.New("the runner has a newer link")
	errNotRunner = events.ErrUnauthenticated.With(
		"the token is not a runner's, or has been revoked; an admin makes one with `belay token create USER --runner NAME`")
)

// runnerHash is what is stored of a runner's secret. No other token's hash is made so, and
// every other use of a token compares that other hash, in this release and in earlier ones.
func runnerHash(secret string) string { return "runner:" + events.Digest([]byte(secret)) }

func checkRunnerToken(t Token) error {
	switch {
	case !runnerName().MatchString(t.Runner):
		return events.ErrInvalid.With("%q cannot be a runner's name; use 1 to 64 letters, digits, dots, - and _",
			events.Cut(t.Runner, 80))
	case t.Kind != "" && t.Kind != TokenRunner:
		return events.ErrInvalid.With("a runner's token cannot be of the kind %q", events.Cut(string(t.Kind), 32))
	case !t.Expires.IsZero():
		return events.ErrInvalid.With("a runner's token cannot expire, since that would end its turns while it slept; " +
			"revoke it when it is no longer wanted")
	}
	return nil
}

// addRunner lists the runner that a new token is for, if it is for one.
func (c *Client) addRunner(ctx context.Context, t Token, user events.User) error {
	d, err := c.operator("adding a runner")
	if err != nil || t.Kind != TokenRunner {
		return err
	}
	return d.directory.ChangeRunner(ctx, user, t.Runner, t.ID, func(*directory.Runner) {})
}

// RunnerSocket is a connection to `belay runner` that carries whole messages.
type RunnerSocket interface {
	// Receive returns the next message, which may be empty. Any error is final.
	Receive() ([]byte, error)
	// Send must not block, and may drop the message.
	Send(message []byte)
	// Close makes Receive fail. It may be called again.
	Close()
}

// RelayRunner passes messages between a remote runner and its sessions' owners, until
// the socket fails, ctx ends, the token is revoked or the runner makes a newer link.
// It calls accept only if secret is a runner's live token, and otherwise fails with
// [events.ErrUnauthenticated]. It is for an edge, with an admin's client on NATS.
func (c *Client) RelayRunner(ctx context.Context, secret string, accept func() (RunnerSocket, error)) error {
	d, err := c.operator("relaying a runner")
	if err != nil {
		return err
	}
	l := &runnerLink{direct: d, client: c, secret: secret, id: NewID()}
	l.token, l.user, err = c.authenticateRunner(ctx, secret)
	if err != nil {
		return err
	}
	l.key = relay.Key(l.user.Principal("").Identity(), l.token.Runner)
	l.socket, err = accept()
	if err != nil {
		return err
	}
	defer l.socket.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, l.socket.Close)
	cancel(l.serve(ctx, cancel))
	return context.Cause(ctx)
}

func (c *Client) authenticateRunner(ctx context.Context, secret string) (Token, events.User, error) {
	t, user, err := c.lookUpBy(ctx, secret, runnerHash(secret))
	if errors.Is(err, events.ErrUnauthenticated) {
		err = errNotRunner
	}
	return t, user, err
}

// runnerLink is an edge's end of one link. Nothing in it changes once the socket is set.
type runnerLink struct {
	*direct
	client *Client
	socket RunnerSocket
	secret string
	token  Token
	user   events.User
	// key names the runner, and id this link.
	key, id string
}

func (l *runnerLink) serve(ctx context.Context, cancel context.CancelCauseFunc) error {
	hello, err := l.awaitHello()
	if err != nil {
		return err
	}
	welcome := relay.Welcome{Name: l.token.Runner, User: l.user.Name, UserID: l.user.ID}
	if hello.Returning {
		other := l.store.Linked(ctx, l.key)
		welcome.Replaced = other != "" && other != hello.Instance
	}
	if welcome.Replaced {
		l.tell(relay.Control{Welcome: &welcome})
		_, _ = l.awaitHello() // so that the runner hangs up first, having read it
		return errReplaced
	}
	err = l.record(ctx, func(r *directory.Runner) {
		r.Offer = hello.Offer
		r.Link = l.id
		r.Seen = time.Now().UTC()
	})
	if err != nil {
		return err
	}
	defer l.recordEnd(ctx)

	recheck := make(chan struct{}, 1)
	stop, err := l.store.HoldLink(l.key, hello.Instance, l.socket.Send, func() {
		select {
		case recheck <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	l.tell(relay.Control{Welcome: &welcome})
	seeks := make(chan relay.Seek, 256)
	var work sync.WaitGroup
	work.Go(func() { cancel(l.watch(ctx, recheck)) })
	work.Go(func() { l.answerSeeks(ctx, seeks) })
	cancel(l.pass(ctx, seeks))
	stop()
	work.Wait()
	return nil
}

func (l *runnerLink) tell(c relay.Control) { l.socket.Send(relay.Message{Control: c}.Encode()) }

func (l *runnerLink) awaitHello() (*relay.Hello, error) {
	defer time.AfterFunc(helloWithin, l.socket.Close).Stop()
	for {
		data, err := l.socket.Receive()
		if err != nil {
			return nil, err
		}
		if len(data) == 0 {
			continue
		}
		m, err := relay.Decode(data)
		hello := m.Control.Hello
		if err != nil || hello == nil || hello.Instance == "" || len(hello.Instance) > 64 {
			return nil, relay.ErrMalformed
		}
		return hello, nil
	}
}

func (l *runnerLink) record(ctx context.Context, edit func(*directory.Runner)) error {
	return l.directory.ChangeRunner(ctx, l.user, l.token.Runner, l.token.ID, edit)
}

// recordEnd does its best. Whether a runner is online is never read from the record.
func (l *runnerLink) recordEnd(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.record(ctx, func(r *directory.Runner) {
		if r.Link == l.id {
			r.Seen = time.Now().UTC()
		}
	})
}

// pass reads the runner. All that it sends goes on under its own key, whatever it says of itself.
func (l *runnerLink) pass(ctx context.Context, seeks chan<- relay.Seek) error {
	pace := rate.NewLimiter(linkRate, 4<<20)
	for {
		data, err := l.socket.Receive()
		if err == nil {
			err = pace.WaitN(ctx, max(len(data), leastCost))
		}
		if err != nil {
			return err
		}
		if len(data) == 0 {
			continue
		}
		m, err := relay.Decode(data)
		switch {
		case err != nil:
			return err
		case m.To != "":
			l.store.RelayToOwner(m.To, l.key, data)
		case m.Control.Seek != nil:
			select {
			case seeks <- *m.Control.Seek:
			default: // it will ask again
			}
		}
	}
}

// watch returns once the token is revoked or the link replaced. An outage of the store ends no link.
func (l *runnerLink) watch(ctx context.Context, recheck <-chan struct{}) error {
	for {
		period := l.changes.current()
		_, _, err := l.client.authenticateRunner(ctx, l.secret)
		if errors.Is(err, events.ErrUnauthenticated) {
			return err
		}
		r, err := l.directory.Runner(ctx, l.user.Principal("").Identity(), l.token.Runner)
		if err == nil && r.Link != l.id {
			return errReplaced
		}
		select {
		case <-period.Done():
		case <-recheck:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// answerSeeks rings only for the runner's own sessions. Another's is answered as one that does not exist is.
func (l *runnerLink) answerSeeks(ctx context.Context, seeks <-chan relay.Seek) {
	pace := rate.NewLimiter(50, 50)
	for pace.Wait(ctx) == nil {
		var seek relay.Seek
		select {
		case seek = <-seeks:
		case <-ctx.Done():
			return
		}
		entry, found, err := l.store.Entry(ctx, seek.Session)
		switch {
		case err != nil || relay.KeyOf(seek.ID) != l.key:
		case found && relay.Key(entry.RunnerUser, entry.Runner) == l.key:
			l.store.RingForRunner(streams.Address{Pool: entry.Pool, Session: entry.ID}, seek.ID)
		default:
			l.tell(relay.Control{Gone: seek.ID})
		}
	}
}
