package client_test

import (
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	c, kim := r.Client, r.User("kim", events.Approver)
	w := &world{T: t, ctx: harness.Context(t)}
	create := func(want client.Token) (client.Token, string) {
		want.User = "kim"
		token, secret, err := c.CreateToken(w.ctx, want)
		w.ok(err)
		return token, secret
	}
	works := func(secret string) bool {
		_, user, err := c.Authenticate(w.ctx, secret)
		w.check(err == nil && user.Name == "kim" || events.ErrUnauthenticated.Is(err), "kim or nobody", user, err)
		return err == nil
	}

	token, secret := create(client.Token{})
	w.check(works(secret) && !works(secret+"x") && !works("") && !works(token.ID), "only the secret to work")
	for e, err := range try(client.Bucket[json.RawMessage](c, "tokens")).must(w).All(w.ctx) {
		w.check(err == nil && !strings.Contains(string(e.Value), secret[len(secret)-16:]), "no secret stored", err)
	}
	try(kim.Tokens(w.ctx)).fails(w, events.ErrForbidden)
	_, _, err := c.CreateToken(w.ctx, client.Token{User: "nobody"})
	try(0, err).fails(w, events.ErrNotFound)
	_, expired := create(client.Token{Expires: time.Now().Add(-time.Second)})
	w.check(!works(expired), "an expired token refused")

	_, cookie, err := c.SignIn(w.ctx, secret, time.Hour)
	w.check(err == nil && works(cookie), "a cookie", err)
	_, _, err = c.SignIn(w.ctx, cookie, time.Hour)
	try(0, err).fails(w, events.ErrUnauthenticated)
	w.ok(c.RevokeToken(w.ctx, token.ID))
	w.check(!works(secret) && !works(cookie), "revoking to end the token and its browser")
	w.check(len(try(c.Tokens(w.ctx)).must(w)) == 0, "none listed")
	revocation := try(try(client.Bucket[json.RawMessage](c, "tokens")).must(w).Get(w.ctx, token.ID)).must(w)
	w.check(revocation.Revision != 0, "the revocation to be kept")

	_, link := create(client.Token{Kind: client.TokenLink})
	w.check(!works(link), "a link to be no token")
	var racers sync.WaitGroup
	var won atomic.Int32
	for range 8 {
		racers.Go(func() {
			if _, got, err := c.SignIn(w.ctx, link, time.Hour); err == nil && won.Add(1) == 1 {
				cookie = got
			}
		})
	}
	racers.Wait()
	w.check(won.Load() == 1 && works(cookie), "one use of a link", won.Load())

	w.ok(c.RemoveUser(w.ctx, "kim"))
	r.User("kim", events.Admin)
	w.check(!works(cookie), "a new user of the name not to inherit tokens")
}
