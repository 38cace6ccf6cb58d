package directory

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Vouched reports whether a principal's role is its edge's word alone, so that
// no change to the directory can affect it.
func Vouched(p events.Principal) bool {
	return strings.Contains(p.User, ":") || p.User == events.Operator && !fromChat(p)
}

// fromChat reports whether the principal was known by a chat account.
func fromChat(p events.Principal) bool {
	return p.Account != "" && strings.HasPrefix(p.Place, p.Via+":")
}

// Current returns a principal with the role that it has now: the lesser of the one
// that its edge named and its user's. It fails with [events.ErrForbidden] if the
// user has been removed, or has lost the chat account that they came by. A name
// that the directory has never had is left as its edge gave it.
func (d *Directory) Current(ctx context.Context, p events.Principal) (events.Principal, error) {
	p, _, err := d.current(ctx, p, false)
	return p, err
}

// Resolve is [Directory.Current] for a principal that an edge has just
// authenticated. Without a UserID, it stands for whoever has the name now.
func (d *Directory) Resolve(ctx context.Context, p events.Principal) (events.Principal, error) {
	p, _, err := d.current(ctx, p, p.UserID == "")
	return p, err
}

// Role is what a principal may do now. It is empty where [Directory.Current]
// refuses, and for a name that the directory has never had.
func (d *Directory) Role(ctx context.Context, p events.Principal) (events.Role, error) {
	p, known, err := d.current(ctx, p, false)
	if errors.Is(err, events.ErrForbidden) {
		return "", nil
	}
	if err != nil || !known {
		return "", err
	}
	return p.Role, nil
}

func (d *Directory) current(
	ctx context.Context, p events.Principal, byName bool,
) (_ events.Principal, known bool, _ error) {
	if Vouched(p) {
		return p, true, nil
	}
	e, err := d.read(ctx, p.User)
	if err != nil || e.Revision == 0 {
		return p, p.User == events.Operator, err
	}
	user := e.Value.User
	if byName {
		p.UserID = user.ID
	}
	switch {
	case user.Role == "":
		return p, true, events.ErrForbidden.With("%s is no longer a user of this Belay", p.User)
	case user.ID != p.UserID:
		return p, true, events.ErrForbidden.With("the user who was called %s has been removed", p.User)
	case !user.Role.AtLeast(p.Role):
		p.Role = user.Role
	}
	if !fromChat(p) || user.Accounts[p.Via] == p.Account {
		return p, true, nil
	}
	// An edge may vouch for accounts that the directory has never had.
	claim, err := accountBucket(d.store).Get(ctx, accountKey(p.Via, p.Account))
	if err == nil && claim.Revision != 0 {
		err = events.ErrForbidden.With("the %s account %s is no longer %s's", p.Via, p.Account, p.User)
	}
	return p, true, err
}

// IDs returns the ID of each named user who has one. It refuses a removed user's
// name, since nothing that is given to it could ever be used.
func (d *Directory) IDs(ctx context.Context, names []string) (map[string]string, error) {
	ids := map[string]string{}
	for _, name := range names {
		e, err := d.read(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case e.Revision != 0 && e.Value.Role == "":
			return nil, events.ErrNotFound.With("%s is no longer a user of this Belay", name)
		case e.Value.ID != "":
			ids[name] = e.Value.ID
		}
	}
	return ids, nil
}

// Cached returns a view of the directory that remembers each user that it reads.
// It is for many checks that need only be as recent as this call.
func (d *Directory) Cached() *Directory {
	type result = func() (streams.Entry[record], error)
	var seen sync.Map // a result by name
	cached := *d
	cached.read = func(ctx context.Context, name string) (streams.Entry[record], error) {
		// The checks all begin together, so they share a read that is still under way.
		first, _ := seen.LoadOrStore(name, sync.OnceValues(func() (streams.Entry[record], error) { return d.read(ctx, name) }))
		e, err := first.(result)()
		if err != nil {
			return d.read(ctx, name) // the failure may be that of another caller's context
		}
		return e, nil
	}
	return &cached
}
