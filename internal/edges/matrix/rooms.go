package matrix

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/retry"
)

// stateAge is how long a copy that does not sync may be wrong about a room.
const stateAge = 30 * time.Second

// directRooms is the account data in which clients list their direct rooms, by the other person.
const directRooms = "m.direct"

func (b bot) joined(ctx context.Context, room id.RoomID) (bool, error) {
	rooms, err := b.api.JoinedRooms(ctx)
	if err != nil {
		return false, err
	}
	return slices.Contains(rooms.JoinedRooms, room), nil
}

func (b bot) isEncrypted(ctx context.Context, room id.RoomID) (bool, error) {
	return b.encrypted.Get(room.String(), stateAge, func() (bool, error) {
		err := b.api.StateEvent(ctx, room, event.StateEncryption, "", &object{})
		if status(err) == http.StatusNotFound {
			return false, nil
		}
		return err == nil, err
	})
}

// company returns the others who are in a room or invited to it: none, one, or two of many.
func (b bot) company(ctx context.Context, room id.RoomID) ([]id.UserID, error) {
	return b.others.Get(room.String(), stateAge, func() (others []id.UserID, _ error) {
		members, err := b.api.Members(ctx, room)
		if err != nil {
			return nil, err
		}
		for _, e := range members.Chunk {
			who := id.UserID(e.GetStateKey())
			if who != b.api.UserID && membership(e).IsInviteOrJoin() && len(others) < 2 {
				others = append(others, who)
			}
		}
		return others, nil
	})
}

// nameOf is what a room calls someone, or their id if that cannot be had.
func (b bot) nameOf(ctx context.Context, room id.RoomID, who id.UserID) string {
	name, _ := b.names.Get(room.String()+" "+who.String(), stateAge, func() (string, error) {
		var member event.MemberEventContent
		err := b.api.StateEvent(ctx, room, event.StateMember, who.String(), &member)
		return member.Displayname, err
	})
	return cmp.Or(name, who.String())
}

// membership is what an event makes of its state key's account, or empty if it is another kind of event.
func membership(e *event.Event) event.Membership {
	if e.Type.Type != event.StateMember.Type {
		return ""
	}
	text, _ := e.Content.Raw["membership"].(string)
	return event.Membership(text)
}

// Direct implements [chat.Platform]. Matrix has only rooms, so it finds one that
// holds just the two of them, and keeps to that. If there never was one, it invites them to one.
func (p *Platform) Direct(ctx context.Context, account string) (chat.Place, error) {
	b, err := p.signIn(ctx)
	if err != nil {
		return chat.Place{}, err
	}
	room, err := b.direct(ctx, id.UserID(account))
	if refused(err) {
		err = fmt.Errorf("%w: %w", chat.ErrGone, err)
	}
	return chat.Place{Chat: room.String()}, unlessLimited(err)
}

func (b bot) direct(ctx context.Context, with id.UserID) (id.RoomID, error) {
	listed := event.DirectChatsEventContent{}
	if err := b.api.GetAccountData(ctx, directRooms, &listed); err != nil && !hidden(err) {
		return "", err
	}
	joined, err := b.api.JoinedRooms(ctx)
	if err != nil {
		return "", err
	}
	slices.Sort(joined.JoinedRooms)
	kept := slices.DeleteFunc(slices.Clone(listed[with]), func(r id.RoomID) bool {
		return !slices.Contains(joined.JoinedRooms, r)
	})
	room, err := b.firstWithOnly(ctx, with, kept)
	if room != "" || err != nil {
		return room, err
	}
	if room, err = b.firstWithOnly(ctx, with, joined.JoinedRooms); err != nil {
		return "", err
	}
	if room == "" && len(kept) == 0 && len(listed[with]) > 0 {
		return "", fmt.Errorf("%w: %s has left their room with the bot", chat.ErrGone, with)
	}
	if room == "" {
		request := &mautrix.ReqCreateRoom{Preset: "trusted_private_chat", IsDirect: true, Invite: []id.UserID{with}}
		made, err := b.api.CreateRoom(ctx, request)
		if err != nil {
			return "", err
		}
		room = made.RoomID
	}
	// Another copy's entry may be lost here. It is found again among the joined rooms.
	listed[with] = []id.RoomID{room}
	return room, b.api.SetAccountData(ctx, directRooms, listed)
}

// firstWithOnly returns the first readable room that holds just the bot and one account, if any does.
func (b bot) firstWithOnly(ctx context.Context, with id.UserID, rooms []id.RoomID) (id.RoomID, error) {
	for _, room := range rooms {
		others, err := b.company(ctx, room)
		if err != nil && !hidden(err) {
			return "", err
		}
		if len(others) != 1 || others[0] != with {
			continue
		}
		if encrypted, err := b.isEncrypted(ctx, room); !encrypted {
			return room, err
		}
	}
	return "", nil
}

// onInvitation joins at the word of a user. A stranger can only need the bot
// in order to pair, so they get it for a direct room while there is a code to use.
func (l listener) onInvitation(ctx context.Context, room id.RoomID, state []*event.Event) error {
	i := slices.IndexFunc(state, l.invitesBot)
	if i < 0 {
		return nil
	}
	from := state[i].Sender
	welcome, err := l.people.Knows(ctx, from.String())
	if !welcome && err == nil && state[i].Content.Raw["is_direct"] == true {
		welcome, err = l.people.Pairing(ctx)
	}
	if err != nil {
		return err
	}
	// A sync gives an invitation once, so a passing fault is tried again here.
	backoff := retry.Backoff{First: 250 * time.Millisecond, Max: time.Second}
	for try := 1; ; try++ {
		err := l.answerInvitation(ctx, room, from, welcome)
		if status(err) == 0 || status(err) == http.StatusTooManyRequests {
			return unlessLimited(err)
		}
		if refused(err) || try == invitationTries {
			// The room may be on a server that is down for good, and must not hold up the rest.
			l.opts.Log.Warn("cannot answer an invitation", "room", room, "from", from, "error", err)
			return nil
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

const invitationTries = 4

func (l listener) answerInvitation(ctx context.Context, room id.RoomID, from id.UserID, welcome bool) error {
	if welcome {
		_, err := l.api.JoinRoomByID(ctx, room)
		return err
	}
	why := fmt.Sprintf("%s is not a user of this Belay. Its operator can add that id, or give you a pairing code.",
		from)
	_, err := l.api.LeaveRoom(ctx, room, &mautrix.ReqLeave{Reason: why})
	return err
}

func (l listener) invitesBot(e *event.Event) bool {
	return membership(e) == event.MembershipInvite && e.GetStateKey() == l.api.UserID.String()
}

// leaveIfAlone ends the bindings of a room that everyone else has left, and lets the server forget it.
func (l listener) leaveIfAlone(ctx context.Context, room id.RoomID) error {
	others, err := l.company(ctx, room)
	if err == nil && len(others) == 0 {
		_, err = l.api.LeaveRoom(ctx, room)
	}
	if refused(err) {
		return nil
	}
	return unlessLimited(err)
}

// cannotRead says why the bot is deaf in a room, once, and when a user first writes there.
func (l listener) cannotRead(ctx context.Context, room id.RoomID, e *event.Event, why string) error {
	key := "unreadable " + room.String()
	if said, err := l.host.Load(ctx, key); said != nil || err != nil {
		return err
	}
	if known, err := l.people.Knows(ctx, e.Sender.String()); !known {
		return err
	}
	if others, err := l.company(ctx, room); err == nil && len(others) == 1 {
		if plain, err := l.direct(ctx, e.Sender); err == nil && plain != room {
			why += " You are invited to one: " + plain.URI().MatrixToURL()
		}
	}
	if !l.notify(ctx, chat.Place{Chat: room.String()}, e.ID, transaction(key), why) {
		return nil
	}
	return l.host.Update(ctx, key, func([]byte) ([]byte, error) { return []byte("said"), nil })
}
