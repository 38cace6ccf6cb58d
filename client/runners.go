package client

import (
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/transport/wire"
)

// Runner is a machine that runs its user's agents with `belay runner`. A session
// chooses one with [events.Spec.Runner], by Name or as "User/Name".
type Runner struct {
	Name   string `json:"name"`
	User   string `json:"user"`
	Online bool   `json:"online"`
	// Seen is when it last came or went. It is zero if it has never connected.
	Seen time.Time `json:"seen,omitzero"`
	// Usable says that the caller may prompt it.
	Usable bool `json:"usable"`

	// The rest are what the runner last said. Agents and Workspaces have their defaults first.
	Host       string   `json:"host,omitempty"`
	Version    string   `json:"version,omitempty"`
	Agents     []string `json:"agents,omitempty"`
	Workspaces []string `json:"workspaces,omitempty"`
	// Allow names who may prompt it besides its user.
	Allow []string `json:"allow,omitempty"`
}

// Runners lists the runners that the caller may prompt, or all of them for an
// admin. One whose tokens are all revoked is left out.
func (c *Client) Runners(ctx context.Context) ([]Runner, error) {
	c, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	return c.transport.runners(ctx, c.by)
}

func (d *direct) runners(ctx context.Context, by events.Principal) ([]Runner, error) {
	all, err := d.directory.Runners(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(r directory.Runner) bool { return by.Role != events.Admin && !r.Admits(by) })
	list := make([]Runner, len(all))
	var asking errgroup.Group
	asking.SetLimit(64)
	for i, r := range all {
		asking.Go(func() error {
			list[i] = Runner{
				Name:       r.Name,
				User:       r.User,
				Online:     d.store.Linked(ctx, r.Key()) != "",
				Seen:       r.Seen,
				Usable:     r.Admits(by),
				Host:       r.Offer.Host,
				Version:    r.Offer.Version,
				Agents:     r.Offer.Agents,
				Workspaces: r.Offer.Workspaces,
				Allow:      r.Offer.Allow,
			}
			return ctx.Err()
		})
	}
	return list, asking.Wait()
}

func (r *remote) runners(ctx context.Context, by events.Principal) ([]Runner, error) {
	var out struct {
		Runners []Runner `json:"runners"`
	}
	err := r.call(ctx, by, wire.Request{Method: http.MethodGet, Path: "/v1/runners"}, &out)
	return out.Runners, err
}

// chooseRunner says whose runner a new session's is. A session that exists is opened whatever the spec names.
func (d *direct) chooseRunner(ctx context.Context, spec events.Spec) (events.Spec, error) {
	spec.RunnerUser = ""
	if spec.Runner == "" {
		return spec, nil
	}
	r, err := d.directory.FindRunner(ctx, spec.Creator, spec.Runner)
	if err == nil {
		spec.Runner = r.Name
		spec.RunnerUser = r.Identity()
		return spec, nil
	}
	if _, exists, _ := d.store.Named(ctx, spec); exists {
		return spec, nil
	}
	return spec, err
}
