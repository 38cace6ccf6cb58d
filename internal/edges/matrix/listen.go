package matrix

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

const (
	pollWait = 30 * time.Second
	// oldest is the age at which an event that comes while the bot listens is no longer news.
	oldest = 24 * time.Hour
)

// syncFilter leaves out all but the rooms' events.
var syncFilter = func() string {
	nothing := object{"not_types": []string{"*"}}
	encoded, _ := json.Marshal(object{
		"presence":     nothing,
		"account_data": nothing,
		"room": object{
			"account_data": nothing,
			"ephemeral":    nothing,
			"state":        object{"lazy_load_members": true},
			"timeline":     object{"limit": pageSize},
		},
	})
	return string(encoded)
}()

type listener struct {
	bot
	host   chat.Host
	people chat.Directory
}

// Listen implements [chat.Platform]. The host must also be a [chat.Directory].
func (p *Platform) Listen(ctx context.Context, host chat.Host) error {
	people, ok := host.(chat.Directory)
	if !ok {
		return errors.Join(chat.ErrRejected, errors.New("the host cannot say whose invitations to accept"))
	}
	b, err := p.signIn(ctx)
	if err == nil {
		err = host.Lead(ctx, "sync", listener{b, host, people}.follow)
	}
	return refusedToken(err)
}

// follow syncs until something fails. The homeserver keeps everything, so the
// first sync is all the catching up that there is.
func (l listener) follow(ctx context.Context) error {
	lanes, ctx := chatio.NewLanes(ctx)
	type position struct {
		token string
		floor time.Time
	}
	caughtUp := make(chan position, 1)
	lanes.CatchUp(l.host, func(ctx context.Context, since time.Time) error {
		stored, err := l.host.Load(ctx, l.tokenKey())
		if err != nil {
			return err
		}
		token, err := l.sync(ctx, string(stored), since, 0)
		if status(err) == http.StatusBadRequest && stored != nil {
			token, err = l.sync(ctx, "", since, 0) // the server no longer knows the token
		}
		if status(err) == http.StatusUnauthorized {
			lanes.Fail(err)
		}
		if err == nil {
			caughtUp <- position{token, since}
		}
		return unlessLimited(err)
	})
	var at position
	select {
	case at = <-caughtUp:
	case <-ctx.Done():
		return lanes.Close(nil)
	}
	for {
		if recent := time.Now().Add(-oldest); recent.After(at.floor) {
			at.floor = recent
		}
		token, err := l.sync(ctx, at.token, at.floor, pollWait)
		if err != nil {
			return lanes.Close(unlessLimited(err))
		}
		at.token = token
	}
}

func (l listener) tokenKey() string { return "sync " + l.api.UserID.String() }

// sync handles one batch, but for what is older than floor, and returns the token after it.
// That is stored only once all of the batch is, so a copy that takes over misses nothing.
func (l listener) sync(ctx context.Context, token string, floor time.Time, wait time.Duration) (string, error) {
	batch, err := l.api.FullSyncRequest(ctx, mautrix.ReqSync{
		Since:    token,
		Timeout:  int(wait.Milliseconds()),
		FilterID: syncFilter,
	})
	if err != nil {
		return "", err
	}
	lanes, laneCtx := chatio.NewLanes(ctx)
	news := len(batch.Rooms.Invite) > 0
	for room, invitation := range batch.Rooms.Invite {
		lanes.Go(func(ctx context.Context) error { return l.onInvitation(ctx, room, invitation.State.Events) })
	}
	for room, update := range batch.Rooms.Join {
		timeline, err := l.timeline(laneCtx, span{room: room, from: update.Timeline.PrevBatch, to: token, floor: floor}, update)
		if err != nil {
			return "", lanes.Close(inDoubt(err))
		}
		for _, e := range timeline {
			news = true
			lanes.Go(func(ctx context.Context) error { return l.handle(ctx, room, e) }, room.String())
		}
	}
	if err := lanes.Close(lanes.Wait()); err != nil {
		return "", err
	}
	if news || wait == 0 {
		err = l.host.Update(ctx, l.tokenKey(), func([]byte) ([]byte, error) { return []byte(batch.NextBatch), nil })
	}
	return batch.NextBatch, err
}

// timeline returns what others have newly done in a room, oldest first. It fills the
// gap if the server left one, and leaves out what was said before the bot was asked in.
func (l listener) timeline(ctx context.Context, gap span, update *mautrix.SyncJoinedRoom) ([]*event.Event, error) {
	timeline := update.Timeline.Events
	if update.Timeline.Limited && gap.from != "" && !slices.ContainsFunc(timeline, l.invitesBot) {
		var missed []*event.Event
		for e, err := range l.history(ctx, gap) {
			if refused(err) {
				break
			}
			if err != nil {
				return nil, err
			}
			missed = append(missed, e)
			if l.invitesBot(e) {
				break
			}
		}
		slices.Reverse(missed)
		timeline = append(missed, timeline...)
	}
	if update.Timeline.Limited ||
		slices.ContainsFunc(timeline, func(e *event.Event) bool { return e.StateKey != nil }) {
		l.others.Forget(gap.room.String())
		l.encrypted.Forget(gap.room.String())
	}
	return slices.DeleteFunc(timeline[l.arrival(timeline):], func(e *event.Event) bool {
		return e.Sender == l.api.UserID || e.Timestamp < gap.floor.UnixMilli()
	}), nil
}

// arrival is the index of the event by which the bot last came into a room: its invitation, or else
// its joining uninvited. It is zero if the bot was there all along.
func (l listener) arrival(timeline []*event.Event) (index int) {
	for i, e := range timeline {
		if e.GetStateKey() != l.api.UserID.String() || membership(e) == "" {
			continue
		}
		var before any
		if previous := e.Unsigned.PrevContent; previous != nil {
			before = previous.Raw["membership"]
		}
		wasOut := before != string(event.MembershipInvite) && before != string(event.MembershipJoin)
		if l.invitesBot(e) || wasOut && !l.invitesBot(timeline[index]) {
			index = i
		}
	}
	return index
}

func (l listener) handle(ctx context.Context, room id.RoomID, e *event.Event) error {
	words, unreadable := describeEvent(e)
	switch kind := e.Type.Type; {
	case membership(e).IsLeaveOrBan():
		return l.leaveIfAlone(ctx, room)
	case e.StateKey != nil && unreadable == "":
		return nil
	case kind == event.EventEncrypted.Type:
		return l.cannotRead(ctx, room, e, "I cannot read encrypted messages. Write to me in a room without encryption.")
	case len(e.ID) != eventIDLength:
		return l.cannotRead(ctx, room, e,
			"This room's version is too old for me. Upgrade it, or write to me in a newer room.")
	case kind == event.EventReaction.Type:
		return l.onReaction(ctx, room, e)
	case kind == event.EventRedaction.Type:
		return l.onRedaction(ctx, room, e)
	case kind == event.EventMessage.Type || words != "" || unreadable != "":
		return l.onMessage(ctx, room, e)
	}
	return nil
}
