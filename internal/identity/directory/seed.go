package directory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/events"
)

var errUnchanged = errors.New("unchanged")

// Seed applies the configuration's users. An entry is applied when it is new or
// has been edited, so changes made since with `belay user` survive a restart.
func (d *Directory) Seed(ctx context.Context, users []events.User) error {
	by := events.Principal{User: events.Operator, Role: events.Admin, Via: "configuration"}
	moves, err := d.accountMoves(ctx, users)
	if err != nil {
		return err
	}
	for _, move := range moves {
		err := d.change(ctx, by, move.from, func(r record) (record, error) {
			r.Accounts = maps.Clone(r.Accounts)
			delete(r.Accounts, move.platform)
			return r, nil
		})
		if err != nil {
			return fmt.Errorf("users.%s: %w", move.from, err)
		}
	}
	for _, user := range users {
		seed := seedOf(user)
		err := d.change(ctx, by, user.Name, func(old record) (record, error) {
			if old.Seed == seed {
				return old, errUnchanged
			}
			return record{user, seed}, nil
		})
		if err != nil && !errors.Is(err, errUnchanged) {
			return fmt.Errorf("users.%s: %w", user.Name, err)
		}
	}
	return nil
}

// CheckSeed fails as Seed would over an account that someone else has, and changes nothing.
func (d *Directory) CheckSeed(ctx context.Context, users []events.User) error {
	_, err := d.accountMoves(ctx, users)
	return err
}

// accountMove is an account that one edited entry gives up and another takes.
type accountMove struct{ from, platform string }

func (d *Directory) accountMoves(ctx context.Context, users []events.User) ([]accountMove, error) {
	var edited []events.User
	for _, user := range users {
		stored, err := d.read(ctx, user.Name)
		if err != nil {
			return nil, err
		}
		if stored.Value.Seed != seedOf(user) {
			edited = append(edited, user)
		}
	}
	var moves []accountMove
	for _, user := range edited {
		for platform, id := range user.Accounts {
			holder, err := d.ByAccount(ctx, platform, id)
			givesUp := func(u events.User) bool { return u.Name == holder.Name && u.Accounts[platform] != id }
			switch {
			case errors.Is(err, events.ErrNotFound), err == nil && holder.Name == user.Name:
			case err != nil:
				return nil, err
			case slices.ContainsFunc(edited, givesUp):
				moves = append(moves, accountMove{holder.Name, platform})
			default:
				return nil, events.ErrExists.With("users.%s: the %s account %s belongs to %s",
					user.Name, platform, id, holder.Name)
			}
		}
	}
	return moves, nil
}

// seedOf is stored, so it must stay the digest of what encoding/json makes by default.
func seedOf(user events.User) string {
	data, _ := json.Marshal(user) // A user has only text.
	return events.Digest(data)
}
