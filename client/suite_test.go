package client_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// transports each give a way to act as a user on a rig.
var transports = map[string]func(*testing.T, *rig.Rig) func(events.User) *client.Client{
	"nats": func(_ *testing.T, r *rig.Rig) func(events.User) *client.Client {
		return func(u events.User) *client.Client {
			return r.Client.As(events.Principal{User: u.Name, Role: u.Role, Via: "api"})
		}
	},
	"http": func(t *testing.T, r *rig.Rig) func(events.User) *client.Client {
		// The other transport runs with no index, so lists are held alike both ways.
		indextest.Start(t, r.Connect(), "")
		edge := webtest.Start(t, r.Client, web.Start)
		return func(u events.User) *client.Client { return edge.Client(u.Name) }
	},
}

// suite is what every transport must do alike.
var suite = map[string]func(*world){
	"open": opening, "list": listing, "prompts": prompting, "bad input": badInput, "large values": largeValues, "no owner": noOwner,
	"gates": gating, "grants": granting, "cancel": cancelling, "rewind and fork": rewinding, "delete": deleting, "mcp": usingMCP,
	"follow": following, "history": paging, "privacy": privacy, "viewer": viewing,
}

func TestSuite(t *testing.T) {
	for name, connect := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Up(t)
			as := connect(t, r)
			for name, run := range suite {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					w := &world{T: t, ctx: harness.Context(t), rig: r, as: as, name: name}
					w.c = w.user("own", events.Approver)
					run(w)
				})
			}
		})
	}
}

// world is one case of the suite. Its users, and so its sessions, are its own.
type world struct {
	*testing.T
	ctx  context.Context
	rig  *rig.Rig
	as   func(events.User) *client.Client
	name string
	c    *client.Client
}

func (w *world) user(name string, role events.Role) *client.Client {
	u := events.User{Name: w.name + " " + name, Role: role}
	w.ok(w.rig.Client.AddUser(w.ctx, u))
	return w.as(u)
}

func (w *world) ok(err error) {
	w.Helper()
	harness.Must(w, err)
}

func (w *world) check(holds bool, what string, got ...any) {
	w.Helper()
	if !holds {
		w.Fatalf("want %s; got %.2000s", what, fmt.Sprint(got...))
	}
}

// result is a call's value and error, to be judged in one expression.
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(w *world) T {
	w.Helper()
	w.ok(r.err)
	return r.value
}

func (r result[T]) fails(w *world, want error) T {
	w.Helper()
	w.check(errors.Is(r.err, want), "the error "+want.Error(), r.err)
	return r.value
}

func (w *world) session() *client.Session { return try(w.c.Open(w.ctx, events.Spec{})).must(w) }

func (w *world) run(s *client.Session, text string) events.Receipt {
	w.Helper()
	r := try(s.Run(w.ctx, client.Input{Text: text})).must(w)
	w.check(r.Outcome == events.Completed, "a completed turn", r)
	return r
}

func (w *world) submit(s *client.Session, id, text string) events.Receipt {
	w.Helper()
	return try(s.Submit(w.ctx, client.Input{ID: id, Text: text})).must(w)
}

func (w *world) share(s *client.Session, with *client.Client) *client.Session {
	w.Helper()
	try(s.Configure(w.ctx, events.Change{Share: []string{with.Principal().User}})).must(w)
	return try(with.Session(w.ctx, s.ID())).must(w)
}
