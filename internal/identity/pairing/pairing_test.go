package pairing_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/pairing"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestCodes(t *testing.T) {
	r, ctx := rig.New(t), harness.Context(t)
	kim := r.User("kim", events.Driver).Principal()
	issue := func(lifetime time.Duration) string {
		code, err := pairing.Issue(ctx, r.Client, kim, "kim", lifetime)
		harness.Must(t, err)
		return code
	}
	redeem := func(code, account, id string) error {
		_, err := pairing.Redeem(ctx, r.Client, pairing.Attempt{Code: code, Platform: "slack", Account: account, ID: id})
		return err
	}
	want := func(what string, got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}

	_, err := pairing.Issue(ctx, r.Client, kim, events.Operator, time.Hour)
	want("a driver pairs an admin", err, events.ErrForbidden)
	_, err = pairing.Issue(ctx, r.Client, r.Client.Principal(), "nobody", time.Hour)
	want("an unknown user", err, events.ErrNotFound)
	want("an expired code", redeem(issue(-time.Second), "late", "1"), events.ErrNotFound)

	code := issue(time.Hour)
	for i := range pairing.MaxAttempts {
		for range 2 { // a redelivery counts once
			want("a wrong code", redeem("wrong", "guesser", fmt.Sprint(i)), events.ErrNotFound)
		}
	}
	want("the right code, past the limit", redeem(code, "guesser", "last"), events.ErrForbidden)

	var racers sync.WaitGroup
	var won atomic.Int32
	for i := range 4 {
		racers.Go(func() {
			if redeem(strings.ToLower(strings.ReplaceAll(code, "-", " ")), fmt.Sprint("U", i), "1") == nil {
				won.Add(1)
			}
		})
	}
	if racers.Wait(); won.Load() != 1 {
		t.Fatalf("%d accounts used one code", won.Load())
	}
	user, err := r.Client.User(ctx, "kim")
	harness.Must(t, err)
	want("the winner's message again", redeem(code, user.Accounts["slack"], "1"), nil)
	want("the code again", redeem(code, user.Accounts["slack"], "2"), events.ErrNotFound)

	admins, err := pairing.Issue(ctx, r.Client, r.Client.Principal(), events.Operator, time.Hour)
	harness.Must(t, err)
	want("another user's account", redeem(admins, user.Accounts["slack"], "3"), events.ErrExists)
	want("the code that it did not use up", redeem(admins, "U9", "1"), nil)
}
