package client_test

import (
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestSignOnGoesByTheAccountAlone(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	c := r.Client
	w := &world{T: t, ctx: harness.Context(t)}
	signOn := func(account string, role events.Role, names ...string) (events.User, error) {
		_, cookie, err := c.SignOn(w.ctx, client.Identity{Account: account, Role: role, Names: names}, time.Hour)
		if err != nil {
			return events.User{}, err
		}
		_, user, err := c.Authenticate(w.ctx, cookie)
		return user, err
	}
	is := func(user events.User, name string, role events.Role) {
		t.Helper()
		w.check(user.Name == name && user.Role == role, name+" as "+string(role), user)
	}
	r.User("local", events.Admin)
	r.User("gone", events.Admin)
	w.ok(c.RemoveUser(w.ctx, "gone"))

	try(signOn("stranger", "", "stranger")).fails(w, events.ErrForbidden)
	try(c.User(w.ctx, "stranger")).fails(w, events.ErrNotFound)
	try(signOn("one", events.Driver, "admin", "local", "gone")).fails(w, events.ErrExists)
	is(try(signOn("one", events.Driver, "admin", "local", "gone", "kim")).must(w), "kim", events.Driver)
	is(try(signOn("two", events.Viewer, "kim", "kim-2")).must(w), "kim-2", events.Viewer)
	is(try(signOn("one", events.Admin, "renamed")).must(w), "kim", events.Admin)

	// Losing every group ends the tokens, and keeps the user for when the groups return.
	_, secret, err := c.CreateToken(w.ctx, client.Token{User: "kim"})
	w.ok(err)
	try(signOn("one", "")).fails(w, events.ErrForbidden)
	_, _, err = c.Authenticate(w.ctx, secret)
	try(0, err).fails(w, events.ErrUnauthenticated)
	is(try(c.User(w.ctx, "kim")).must(w), "kim", events.Viewer)
	is(try(signOn("one", events.Driver)).must(w), "kim", events.Driver)

	// A removal lasts until an admin links the account again, here to a local user.
	w.ok(c.RemoveUser(w.ctx, "kim"))
	try(signOn("one", events.Driver, "kim", "fresh")).fails(w, events.ErrForbidden)
	w.ok(c.SetAccount(w.ctx, "local", "oidc", "one"))
	is(try(signOn("one", events.Driver, "fresh")).must(w), "local", events.Driver)

	// Unlinking ends what came by the account, and nothing else.
	browser, cookie, err := c.SignOn(w.ctx, client.Identity{Account: "one", Role: events.Driver}, time.Hour)
	w.ok(err)
	_, login, err := c.LogIn(w.ctx, browser.ID, "laptop")
	w.ok(err)
	own, _, err := c.CreateToken(w.ctx, client.Token{User: "local"})
	w.ok(err)
	w.ok(c.SetAccount(w.ctx, "local", "oidc", "another"))
	for _, secret := range []string{cookie, login} {
		_, _, err = c.Authenticate(w.ctx, secret)
		try(0, err).fails(w, events.ErrUnauthenticated)
	}
	left := try(try(c.AsUser(w.ctx, "local")).must(w).OwnTokens(w.ctx)).must(w)
	w.check(len(left) == 1 && left[0].ID == own.ID, "only the token that an admin made", left)
	try(signOn("one", events.Driver, "fresh")).fails(w, events.ErrForbidden)

	w.ok(c.SetAccount(w.ctx, events.Operator, "oidc", "three"))
	try(signOn("three", events.Driver)).fails(w, events.ErrForbidden)
	is(try(signOn("three", events.Admin)).must(w), events.Operator, events.Admin)

	var browsers sync.WaitGroup
	for range 8 {
		browsers.Go(func() {
			if user, err := signOn("four", events.Driver, "lee", "lee-2"); err != nil || user.Name != "lee" {
				t.Errorf("one of several first sign-ins gave %+v, %v", user, err)
			}
		})
	}
	browsers.Wait()
}
