package chat

import (
	"context"
	"errors"

	"github.com/belay/belay/events"
)

// GroupRole is the highest role that an account's groups give it.
func GroupRole(ctx context.Context, p Platform, o Options, account string) (best events.Role, _ error) {
	for group, role := range o.Groups {
		if best.AtLeast(role) || !role.Valid() {
			continue
		}
		member, err := p.(Grouper).InGroup(ctx, account, group)
		switch {
		case errors.Is(err, ErrRejected) || errors.Is(err, ErrGone):
			o.Log.Warn("cannot read a group, so it gives no role", "group", group, "error", err)
		case err != nil:
			return "", err
		case member:
			best = role
		}
	}
	return best, nil
}
