package discord

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/belay/belay/chat"
)

// listener turns gateway events and history into calls to the engine.
type listener struct {
	*Platform
	host chat.Host
	me   string // the bot's user id
}

// deletion is the event for one message, or for several.
type deletion struct {
	ID      string   `json:"id"`
	IDs     []string `json:"ids"`
	Channel string   `json:"channel_id"`
}

// route says how to handle an event, and what it must not overtake. It returns nil for one of no interest.
func (l *listener) route(f frame) (handle func(context.Context) error, lanes []string) {
	var m message
	var i interaction
	var d deletion
	switch f.Event {
	case "MESSAGE_CREATE", "MESSAGE_UPDATE":
		// Discord also updates a message to add a link's preview, which is no edit.
		if json.Unmarshal(f.Data, &m) == nil && m.written() && (f.Event == "MESSAGE_CREATE" || !m.Edited.IsZero()) {
			// A thread has the id of its root, so the second key keeps it behind the message that starts its session.
			return func(ctx context.Context) error { return l.receive(ctx, m, false) }, []string{m.Channel, m.ID}
		}
	case "MESSAGE_DELETE", "MESSAGE_DELETE_BULK":
		if json.Unmarshal(f.Data, &d) == nil {
			return func(ctx context.Context) error { return l.deleted(ctx, d) }, []string{d.Channel}
		}
	case "INTERACTION_CREATE":
		if json.Unmarshal(f.Data, &i) == nil &&
			slices.Contains([]int{commandUsed, componentPressed, formSubmitted}, i.Type) {
			return func(ctx context.Context) error { return l.interact(ctx, i) }, []string{i.Channel}
		}
	}
	return nil, nil
}

func (l *listener) deleted(ctx context.Context, d deletion) error {
	c, err := l.channel(ctx, d.Channel)
	if err != nil {
		return unlessGone(err)
	}
	for _, id := range append(d.IDs, d.ID) {
		if err := l.host.Receive(ctx, chat.Message{ID: id, Place: c.place(), Deleted: true}); err != nil {
			return err
		}
	}
	return nil
}

func (l *listener) receive(ctx context.Context, m message, fromHistory bool) error {
	if !m.written() {
		return nil
	}
	c, err := l.channel(ctx, m.Channel)
	if err != nil {
		return unlessGone(err)
	}
	in := l.read(ctx, m, c)
	in.FromHistory = fromHistory && !in.Edited.IsZero()
	return l.host.Receive(ctx, in)
}

func unlessGone(err error) error {
	if errors.Is(err, chat.ErrGone) || errors.Is(err, chat.ErrRejected) {
		return nil
	}
	return err
}
