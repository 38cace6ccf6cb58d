package client

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

type (
	// Rights say what to offer a user in a session: which answers, and whether prompts and
	// changes to files. At picks the [Right] for a gate.
	Rights = access.Rights
	// Right is what a user may do at a gate, and who else may answer it.
	Right = access.Right
)

// Rights reads what the client's user may do in the session now. It decides nothing.
// With an error, it returns what their role alone suggests.
func (s *Session) Rights(ctx context.Context) (Rights, error) {
	rights, err := s.link.rights(ctx)
	if err != nil {
		return access.ByRole(s.client.by.Role), err
	}
	return rights, nil
}

// MayCreate returns why an owner would refuse the client's user a session of that spec, as far as
// the pool's limits on users and agents go. It needs a connection to NATS.
func (c *Client) MayCreate(ctx context.Context, spec events.Spec) error {
	d, ok := c.transport.(*direct)
	if !ok {
		return events.ErrUnsupported.With("asking about a pool needs a connection to NATS")
	}
	c, err := c.current(ctx)
	if err != nil {
		return err
	}
	pools, err := d.directory.Pools(ctx)
	if refusal := pools.Get(cmp.Or(spec.Pool, c.options.Pool)).CheckPrompt(spec, c.by); refusal != nil {
		return refusal
	}
	return err
}

func (l *directLink) rights(ctx context.Context) (Rights, error) {
	state, err := l.state(ctx)
	if err != nil {
		return Rights{}, err
	}
	by, panel, err := l.panel(ctx, state)
	if err != nil {
		return Rights{}, err
	}
	rights := panel.Rights(by, nil)
	if !slices.ContainsFunc(state.Gates, func(g events.Gate) bool { return rights.At(g).Waiting != "" }) {
		return rights, nil
	}
	users, err := l.directory.Users(ctx)
	return panel.Rights(by, users), err
}

// panel reads who may answer a state's gates, and the link's principal, as they are now.
func (l *directLink) panel(ctx context.Context, state *events.State) (events.Principal, access.Panel, error) {
	by, err := l.directory.Current(ctx, l.by)
	if err != nil {
		return by, access.Panel{}, err
	}
	pools, err := l.directory.Pools(ctx)
	if err != nil {
		return by, access.Panel{}, err
	}
	panel, err := l.directory.Panel(ctx, pools.Get(l.at.Pool), state)
	return by, panel, err
}

func (l *remoteLink) rights(ctx context.Context) (rights Rights, err error) {
	err = l.get(ctx, "/rights", nil, &rights)
	if errors.Is(err, events.ErrNotFound) {
		return access.ByRole(l.by.Role), nil // an earlier release's edge has no such route
	}
	return rights, err
}
