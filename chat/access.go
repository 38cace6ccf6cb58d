package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/pairing"
)

// identify names the principal behind an account. A stranger has no role. The
// user directory comes first; only someone who is not in it gets a group's role.
func (e *engine) identify(ctx context.Context, account string, in Place) (events.Principal, error) {
	p := events.Principal{User: e.qualified(account), Via: e.name, Account: account, Place: e.qualified(in.address())}
	user, err := e.client.UserByAccount(ctx, e.name, account)
	if !errors.Is(err, events.ErrNotFound) {
		p.User, p.Role = user.Name, user.Role
		return p, err
	}
	for group, role := range e.options.Groups {
		if p.Role.AtLeast(role) || !role.Valid() {
			continue
		}
		member, err := e.platform.(Grouper).InGroup(ctx, account, group)
		switch {
		case errors.Is(err, ErrRejected) || errors.Is(err, ErrGone):
			e.log.Warn("cannot read a group, so it gives no role", "group", group, "error", err)
		case err != nil:
			return p, err
		case member:
			p.Role = role
		}
	}
	return p, nil
}

// turnAway tells a stranger their id, the first time that they write.
func (r *reading) turnAway(ctx context.Context) error {
	told, err := r.strangers.Create(ctx, r.m.From.ID, r.j.Key)
	if told.Value == r.j.Key {
		r.j.say(fmt.Sprintf("You are not a user of this Belay. Your %s id is %s. Give it to an admin, "+
			"or get a code from `belay pair` and send me `!pair CODE` in a direct message.", r.name, markup.Code(r.m.From.ID)))
	}
	return err
}

// pairs reports whether a command brings a code. Telegram sends "/start CODE" for
// a link to the bot, but "/start the server" is meant for the agent.
func (r *reading) pairs(name, args string) bool {
	linked := name == "start" && !r.knows(name) && pairing.LooksLikeCode(args)
	return (name == "pair" && args != "" || linked) && !slices.Contains(r.options.Disabled, "pair")
}

func (r *reading) pair(ctx context.Context, code string) error {
	user, err := pairing.Redeem(ctx, r.client, pairing.Attempt{Code: code, Platform: r.name, Account: r.m.From.ID, ID: r.j.Key})
	if errors.Is(err, events.ErrNotFound) || errors.Is(err, events.ErrForbidden) {
		r.rejections.Record(ctx, r.name, r.m.From.ID, "a pairing code")
	}
	if err != nil {
		return err
	}
	r.j.say(literal(fmt.Sprintf("This account is now %s, who has the %s role.", user.Name, user.Role)) + " Send a prompt, or `!help`.")
	return r.noteChat(ctx, Place{Chat: r.m.Place.Chat}, r.m.Direct)
}
