package inbound

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/pairing"
)

// identify names the principal behind an account. A stranger has no role. The
// user directory comes first; only someone who is not in it gets a group's role.
func (e *Engine) identify(ctx context.Context, account string, in chat.Place) (events.Principal, error) {
	p := events.Principal{
		User:    e.store.Qualify(account),
		Via:     e.store.Platform,
		Account: account,
		Place:   e.store.Qualify(store.Address(in)),
	}
	user, err := e.store.Client.UserByAccount(ctx, e.store.Platform, account)
	if errors.Is(err, events.ErrNotFound) {
		p.Role, err = chat.GroupRole(ctx, e.platform, e.options, account)
		return p, err
	}
	p.User = user.Name
	p.UserID = user.ID
	p.Role = user.Role
	return p, err
}

// turnAway tells a stranger their id, the first time that they write.
func (r *reading) turnAway(ctx context.Context) error {
	told, err := r.records.strangers.Create(ctx, r.msg.From.ID, r.job.Key)
	if told.Value == r.job.Key {
		r.job.say(r.notAUser())
	}
	return err
}

func (r *reading) notAUser() string {
	return fmt.Sprintf("You are not a user of this Belay. Your %s id is %s. Give it to an admin, "+
		"or get a code from `belay pair` and send me `!pair CODE` in a direct message.",
		r.store.Platform, markup.Code(r.msg.From.ID))
}

// pairs reports whether a command brings a code. Telegram sends "/start CODE" for
// a link to the bot, but "/start the server" is meant for the agent.
func (r *reading) pairs(name, args string) bool {
	linked := name == "start" && !r.commands.knows(name) && pairing.LooksLikeCode(args)
	return (name == "pair" && args != "" || linked) && !r.commands.disables("pair")
}

func (r *reading) pair(ctx context.Context, code string) error {
	attempt := pairing.Attempt{Code: code, Platform: r.store.Platform, Account: r.msg.From.ID, ID: r.job.Key}
	user, err := pairing.Redeem(ctx, r.store.Client, attempt)
	if errors.Is(err, events.ErrNotFound) || errors.Is(err, events.ErrForbidden) {
		r.rejections.Record(ctx, r.store.Platform, r.msg.From.ID, "a pairing code")
	}
	if err != nil {
		return err
	}
	welcome := fmt.Sprintf("This account is now %s, who has the %s role.", user.Name, user.Role)
	r.job.say(words.Literal(welcome) + " Send a prompt, or `!help`.")
	return r.store.NoteChat(ctx, chat.Place{Chat: r.msg.Place.Chat}, r.msg.Direct)
}
