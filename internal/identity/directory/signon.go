package directory

import (
	"context"
	"errors"

	"github.com/belay/belay/events"
)

// SignOnPlatform is the platform of the account that holds a person's issuer and subject.
const SignOnPlatform = "oidc"

var errNameUsed = errors.New("the name has been used")

// SignOn returns the user who has a sign-on account, with the role that the provider
// now gives. For an account that is new here it adds a user, under the first of names
// that nobody has ever had: the configuration gives rights by name, so not even a removed
// user's will do. An account that has been taken from its user is refused.
func (d *Directory) SignOn(
	ctx context.Context, by events.Principal, account string, role events.Role, names []string,
) (events.User, error) {
	user, err := d.ByAccount(ctx, SignOnPlatform, account)
	if errors.Is(err, events.ErrNotFound) {
		if err := d.addSignedOn(ctx, by, account, role, names); err != nil {
			return events.User{}, err
		}
		user, err = d.ByAccount(ctx, SignOnPlatform, account)
	}
	if err != nil || user.Role == role {
		return user, err
	}
	if user.Name == events.Operator {
		return events.User{}, events.ErrForbidden.With(
			"the account is linked to the built-in user admin, and the provider does not make it an admin")
	}
	err = d.Change(ctx, by, user.Name, func(now events.User) (events.User, error) {
		if now.Accounts[SignOnPlatform] != account {
			return now, errUnlinked(account)
		}
		now.Role = role
		user = now
		return now, nil
	})
	return user, err
}

func errUnlinked(account string) error {
	return events.ErrForbidden.With(
		"the account %s has been removed from this Belay; an admin can let it in again by linking it to a user",
		account)
}

func (d *Directory) addSignedOn(
	ctx context.Context, by events.Principal, account string, role events.Role, names []string,
) error {
	// A claim outlives its user. It is also written before its user is, so one that
	// names no record is from a first sign-on that is under way or was cut short.
	claim, err := accountBucket(d.store).Get(ctx, accountKey(SignOnPlatform, account))
	if err != nil {
		return err
	}
	if claim.Revision != 0 {
		last, err := d.read(ctx, claim.Value)
		if err != nil || last.Value.Accounts[SignOnPlatform] == account {
			return err
		}
		if last.Revision != 0 {
			return errUnlinked(account)
		}
	}
	for _, name := range names {
		err := d.changeEntry(ctx, by, name, func(old record, stored bool) (record, error) {
			switch {
			case old.Accounts[SignOnPlatform] == account:
				return old, errUnchanged // another of the person's browsers came first
			case stored || name == events.Operator:
				return old, errNameUsed
			}
			return record{User: events.User{Role: role, Accounts: map[string]string{SignOnPlatform: account}}}, nil
		})
		if errors.Is(err, errUnchanged) {
			return nil
		}
		if !errors.Is(err, errNameUsed) {
			return err
		}
	}
	return events.ErrExists.With("every name for the account %s is taken; an admin can link it to a user", account)
}
