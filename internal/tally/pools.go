package tally

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/streams"
)

// poolCaps tells edges and the command line, which lack the owners' configuration, what a pool's caps are.
type poolCaps struct {
	Pool string        `json:"pool"`
	Caps spending.Caps `json:"caps"`
}

func published(store *streams.Store) streams.Bucket[poolCaps] {
	return streams.NewBucket[poolCaps](store, "policies", "caps")
}

// Publish stores a pool's caps, and logs them, if they are not the ones stored last.
func Publish(ctx context.Context, store *streams.Store, pool string, caps spending.Caps) error {
	last, err := published(store).Get(ctx, pool)
	if err != nil || bytes.Equal(plain.JSON(last.Value.Caps), plain.JSON(caps)) {
		return err
	}
	// Logging comes first: after a crash, a second entry is better than none.
	err = store.RecordAct(ctx, events.AdminAct{
		Act:     "caps.changed",
		Subject: pool,
		Detail:  events.Cut(string(plain.JSON(caps)), events.MaxInline),
		By:      events.Principal{User: events.Operator, Role: events.Admin, Via: "configuration"},
	})
	if err != nil {
		return err
	}
	_, err = published(store).Put(ctx, pool, last.Revision, poolCaps{Pool: pool, Caps: caps})
	if errors.Is(err, streams.ErrFenced) {
		return nil
	}
	return err
}

// Pools returns a tally for each pool that has published caps, by name.
func Pools(ctx context.Context, store *streams.Store) ([]*Tally, error) {
	var all []*Tally
	for e, err := range published(store).All(ctx) {
		if err != nil {
			return nil, err
		}
		if !e.Value.Caps.Any() {
			continue
		}
		t, err := New(store, e.Value.Pool, e.Value.Caps)
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b *Tally) int { return cmp.Compare(a.pool, b.pool) })
	return all, nil
}

// Everyone has the standings of the users, of whoever else has spent this month
// and is not a removed user, and of the rest that the caps name.
func (t *Tally) Everyone(ctx context.Context, users []events.User, now time.Time) ([]spending.Standing, error) {
	ids := map[string]string{events.Operator: ""} // by name
	for name := range t.caps.Named {
		ids[name] = ""
	}
	accounts := map[string]*account{} // by identity
	for e, err := range t.bucket(spending.Name(spending.Monthly, t.Day(now))).All(ctx) {
		if err != nil {
			return nil, err
		}
		identity := e.Value.spender().Identity()
		if accounts[identity] == nil {
			accounts[identity] = newAccount()
		}
		accounts[identity].add(e)
		if Unlisted(e.Value.User) {
			ids[e.Value.User] = ""
		}
	}
	for _, user := range users {
		ids[user.Name] = user.ID
	}
	var all []spending.Standing
	for name, id := range ids {
		a := accounts[events.Principal{User: name, UserID: id}.Identity()]
		all = append(all, t.standings(cmp.Or(a, newAccount()), name, now)...)
	}
	slices.SortStableFunc(all, func(a, b spending.Standing) int { return cmp.Compare(a.Spender, b.Spender) })
	return all, nil
}
