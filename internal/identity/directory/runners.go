package directory

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/streams"
)

// Runner is a remote runner. It is its user and its name, so its sessions outlast
// its restarts and its tokens, and pass to nobody else who takes either name.
type Runner struct {
	Name   string `json:"name"`
	User   string `json:"user"`
	UserID string `json:"user_id,omitempty"`
	// Tokens has the id of each token that may still be live.
	Tokens []string `json:"tokens,omitempty"`
	// Offer is from its latest link, which Link names. Seen is when that began or ended.
	Offer relay.Offer `json:"offer,omitzero"`
	Link  string      `json:"link,omitempty"`
	Seen  time.Time   `json:"seen,omitzero"`
	// Revoked says that no token is live. It is worked out at each read.
	Revoked bool `json:"-"`
}

// Identity is that of the runner's user.
func (r Runner) Identity() string { return events.Principal{User: r.User, UserID: r.UserID}.Identity() }

// Key names the runner in subjects and ids.
func (r Runner) Key() string { return relay.Key(r.Identity(), r.Name) }

// Admits reports whether someone may prompt the runner. A role gives no such right,
// and nor does the name of a removed user who was listed.
func (r Runner) Admits(p events.Principal) bool {
	allow := r.Offer.Allow
	who := p.Identity()
	return who == r.Identity() || slices.Contains(allow, who) || slices.Contains(allow, events.Everyone)
}

// Refuses says why someone cannot prompt the runner now, or returns nil.
func (r Runner) Refuses(p events.Principal) *events.Error {
	switch {
	case r.Revoked:
		return events.ErrForbidden.With("the runner %s has no token now: it was revoked", r.Name)
	case !r.Admits(p):
		return events.ErrForbidden.With("the runner %s is %s's, and its file does not list %s in allow under [runner]",
			r.Name, r.User, p.Identity())
	}
	return nil
}

func runnerBucket(store *streams.Store) streams.Bucket[Runner] {
	return streams.NewBucket[Runner](store, "runners")
}

// Runner reads the runner that has a name, of the user who has an identity. One that was never made is revoked.
func (d *Directory) Runner(ctx context.Context, identity, name string) (Runner, error) {
	e, err := runnerBucket(d.store).Get(ctx, relay.Key(identity, name))
	if err != nil || e.Revision == 0 {
		return Runner{Name: name, User: identity, Revoked: true}, err
	}
	return d.withStanding(ctx, e.Value)
}

func (d *Directory) withStanding(ctx context.Context, r Runner) (Runner, error) {
	user, err := d.User(ctx, r.User)
	if errors.Is(err, events.ErrNotFound) || err == nil && user.ID != r.UserID {
		r.Revoked = true
		return r, nil
	}
	if err != nil {
		return r, err
	}
	r.Tokens, err = d.liveTokens(ctx, r.Tokens)
	r.Revoked = len(r.Tokens) == 0
	return r, err
}

// liveTokens reads what package client stores. A runner's token has no parent, and never expires.
func (d *Directory) liveTokens(ctx context.Context, ids []string) (live []string, _ error) {
	type token struct {
		Dead bool `json:"dead"`
	}
	for _, id := range ids {
		e, err := streams.NewBucket[token](d.store, "tokens").Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if e.Revision != 0 && !e.Value.Dead {
			live = append(live, id)
		}
	}
	return live, nil
}

// Runners lists those that are not revoked, by name and then user.
func (d *Directory) Runners(ctx context.Context) (all []Runner, _ error) {
	d = d.Cached()
	for e, err := range runnerBucket(d.store).All(ctx) {
		if err == nil {
			e.Value, err = d.withStanding(ctx, e.Value)
		}
		if err != nil {
			return nil, err
		}
		if !e.Value.Revoked {
			all = append(all, e.Value)
		}
	}
	slices.SortFunc(all, func(a, b Runner) int { return strings.Compare(a.Name+"\x00"+a.User, b.Name+"\x00"+b.User) })
	return all, nil
}

// ChangeRunner edits a user's runner, or makes it. token is one of the runner's, and is stored already.
func (d *Directory) ChangeRunner(ctx context.Context, user events.User, name, token string, edit func(*Runner)) error {
	key := Runner{Name: name, User: user.Name, UserID: user.ID}.Key()
	return runnerBucket(d.store).Update(ctx, key, func(e streams.Entry[Runner]) (_ Runner, err error) {
		r := e.Value
		r.Name = name
		r.User = user.Name
		r.UserID = user.ID
		if !slices.Contains(r.Tokens, token) {
			r.Tokens, err = d.liveTokens(ctx, append(r.Tokens, token))
		}
		edit(&r)
		return r, err
	})
}

// FindRunner returns the runner that someone means by NAME or USER/NAME, if they may
// prompt it. A bare name is their own runner, or else the only one that admits them.
// It stays their own once that is revoked, so that their prompts never go to another's machine unasked.
func (d *Directory) FindRunner(ctx context.Context, by events.Principal, wanted string) (Runner, error) {
	e, err := runnerBucket(d.store).Get(ctx, relay.Key(by.Identity(), wanted))
	if err != nil {
		return Runner{}, err
	}
	if e.Revision != 0 {
		own, err := d.withStanding(ctx, e.Value)
		if err == nil && own.Revoked {
			return Runner{}, events.ErrForbidden.With(
				"your runner %s has no token now: it was revoked; for someone else's, write USER/%[1]s", wanted)
		}
		return own, err
	}
	all, err := d.Runners(ctx)
	if err != nil {
		return Runner{}, err
	}
	named := slices.DeleteFunc(all, func(r Runner) bool { return wanted != r.Name && wanted != r.User+"/"+r.Name })
	usable := slices.DeleteFunc(slices.Clone(named), func(r Runner) bool { return !r.Admits(by) })
	switch {
	case len(named) == 0:
		return Runner{}, events.ErrNotFound.With("there is no runner %q; `belay runners` lists them", wanted)
	case len(usable) == 0:
		return Runner{}, named[0].Refuses(by)
	case len(usable) > 1:
		return Runner{}, events.ErrAmbiguous.With("several users have a runner %s; say whose, like %s/%[1]s",
			wanted, usable[0].User)
	}
	return usable[0], nil
}
