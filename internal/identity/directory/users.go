// Package directory keeps the state that spans sessions: users, their accounts
// and their directory grants. Every read goes to the leader and nothing is
// cached unasked, so a change takes effect everywhere at once. Every change is
// recorded in the system log.
//
// A name is a label, and not a person. Whatever gives a right (a session's creator
// and members, a mode, a grant, a binding, a token, a pairing code, a command on
// its way) holds the user's name and [events.User.ID], and counts only while the
// directory has that pair. Whoever is added under a removed user's name gets an ID
// that has never been used, so nothing has to be found and erased for them to
// inherit nothing. The first user of a name has the empty ID, which is also what
// data from before there were IDs holds.
//
// Who is behind a user is said by their accounts, which go when the user does. A
// sign-on provider's issuer and subject are such an account, so [Directory.SignOn]
// never finds a user by a name that the provider reports.
package directory

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Directory is safe for concurrent use.
type Directory struct {
	store *streams.Store
	// read is the Get of [userBucket], unless the directory is [Directory.Cached].
	read func(ctx context.Context, name string) (streams.Entry[record], error)
}

// record is a user. A removed one keeps a record with no role, so that a
// restart does not seed it again.
type record struct {
	events.User
	// Seed is the hash of the configuration entry that was last applied.
	Seed string `json:"seed,omitempty"`
}

func userBucket(store *streams.Store) streams.Bucket[record] {
	return streams.NewBucket[record](store, "users")
}

// accountBucket maps an account to the user who last claimed it. It counts only
// while that user's record lists the account too.
func accountBucket(store *streams.Store) streams.Bucket[string] {
	return streams.NewBucket[string](store, "accounts")
}

// New returns the directory in a store.
func New(store *streams.Store) *Directory {
	return &Directory{store: store, read: userBucket(store).Get}
}

// User finds a user by name.
func (d *Directory) User(ctx context.Context, name string) (events.User, error) {
	e, err := d.read(ctx, name)
	user := e.Value.User
	if name == events.Operator {
		user.Name = name
		user.Role = events.Admin
	}
	if err == nil && user.Role == "" {
		err = events.ErrNotFound.With("there is no user %q", name)
	}
	return user, err
}

func accountKey(platform, id string) string { return platform + "\x00" + id }

// ByAccount finds the user who has an account on a platform.
func (d *Directory) ByAccount(ctx context.Context, platform, id string) (events.User, error) {
	e, err := accountBucket(d.store).Get(ctx, accountKey(platform, id))
	if err != nil {
		return events.User{}, err
	}
	user, err := d.User(ctx, e.Value)
	if errors.Is(err, events.ErrNotFound) || err == nil && user.Accounts[platform] != id {
		return events.User{}, events.ErrNotFound.With("no user has the %s account %s", platform, id)
	}
	return user, err
}

// Users lists every user by name, the operator among them.
func (d *Directory) Users(ctx context.Context) ([]events.User, error) {
	operator, err := d.User(ctx, events.Operator)
	if err != nil {
		return nil, err
	}
	users := []events.User{operator}
	for e, err := range userBucket(d.store).All(ctx) {
		if err != nil {
			return nil, err
		}
		if u := e.Value.User; u.Role != "" && u.Name != events.Operator {
			users = append(users, u)
		}
	}
	slices.SortFunc(users, func(a, b events.User) int { return cmp.Compare(a.Name, b.Name) })
	return users, nil
}

// Change replaces a user with what edit makes of it. A user with no role does
// not exist: edit is given one to add a user, and returns one to remove a user.
func (d *Directory) Change(
	ctx context.Context, by events.Principal, name string, edit func(events.User) (events.User, error),
) error {
	return d.change(ctx, by, name, func(r record) (_ record, err error) {
		r.User, err = edit(r.User)
		return r, err
	})
}

func (d *Directory) change(
	ctx context.Context, by events.Principal, name string, edit func(record) (record, error),
) error {
	return d.changeEntry(ctx, by, name, func(old record, _ bool) (record, error) { return edit(old) })
}

// changeEntry also tells edit whether the name has ever had a user.
func (d *Directory) changeEntry(
	ctx context.Context, by events.Principal, name string, edit func(old record, stored bool) (record, error),
) error {
	if err := events.CheckKey("user name", name); err != nil {
		return err
	}
	if strings.Contains(name, ":") || name == events.Everyone || strings.TrimSpace(name) != name {
		return events.ErrInvalid.With("a user name cannot be %q, hold a colon, or begin or end with a space",
			events.Everyone)
	}
	act := events.AdminAct{Subject: name, By: by}
	err := userBucket(d.store).Update(ctx, name, func(e streams.Entry[record]) (record, error) {
		old := e.Value
		old.Name = name
		if name == events.Operator {
			old.Role = events.Admin
		}
		r, err := edit(old, e.Revision != 0)
		r.Name = name
		r.ID = old.ID
		switch {
		case err != nil:
			return r, err
		case name == events.Operator && r.Role != events.Admin:
			return r, events.ErrInvalid.With("%s is built in, and always an admin", name)
		case r.Role == "":
			act.Act = "user.removed"
			r.Accounts = nil
		case !r.Role.Valid():
			return r, events.ErrInvalid.With("%q is not a role; choose viewer, driver, approver or admin", r.Role)
		case old.Role == "":
			if e.Revision != 0 {
				r.ID = strings.ToLower(rand.Text()[:12])
			}
			act.Act = "user.added"
			act.Detail = describe(r.User)
		default:
			act.Act = "user.changed"
			act.Detail = describe(old.User) + " → " + describe(r.User)
		}
		return r, d.claimAccounts(ctx, r.User)
	})
	if err != nil {
		return err
	}
	return d.store.RecordAct(ctx, act)
}

func (d *Directory) claimAccounts(ctx context.Context, user events.User) error {
	for platform, id := range user.Accounts {
		if err := cmp.Or(events.CheckKey("platform", platform), events.CheckKey("account id", id)); err != nil {
			return err
		}
		err := accountBucket(d.store).Update(ctx, accountKey(platform, id), func(streams.Entry[string]) (string, error) {
			holder, err := d.ByAccount(ctx, platform, id)
			switch {
			case errors.Is(err, events.ErrNotFound):
				err = nil
			case err == nil && holder.Name != user.Name:
				err = events.ErrExists.With("the %s account %s belongs to %s", platform, id, holder.Name)
			}
			return user.Name, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func describe(u events.User) string {
	var accounts []string
	for platform, id := range u.Accounts {
		accounts = append(accounts, platform+"="+id)
	}
	slices.Sort(accounts)
	return strings.Join(append([]string{string(u.Role)}, accounts...), " ")
}
