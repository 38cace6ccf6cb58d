package matrix

import (
	"context"
	"slices"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// A button is a reaction of the bot's, with the label for its key. To press it
// is to react with the same key. What it does is in the message's [mark].

// buttonsWithin is how long a call may wait out rate limits between the reactions of one message.
const buttonsWithin = 20 * time.Second

// setButtons makes the bot's reactions to a message those wanted. If it is cut
// short, the next call does the rest. A refusal is no error: a card can be answered in words.
func (b bot) setButtons(ctx context.Context, room id.RoomID, message id.EventID, want []chat.Button) error {
	ctx, cancel := context.WithTimeout(ctx, buttonsWithin)
	defer cancel()
	have, err := b.reactions(ctx, room, message)
	if err != nil {
		return err
	}
	var writes []func() error
	for _, button := range want {
		if len(have[button.Label]) == 0 {
			writes = append(writes, func() error {
				body := object{"m.relates_to": new(event.RelatesTo).SetAnnotation(message, button.Label)}
				_, err := b.send(ctx, room, event.EventReaction, transaction(message, button.Label), body)
				return err
			})
		}
	}
	for label, reactions := range have {
		if slices.ContainsFunc(want, func(button chat.Button) bool { return button.Label == label }) {
			continue
		}
		for _, reaction := range reactions {
			writes = append(writes, func() error {
				_, err := b.api.RedactEvent(ctx, room, reaction, mautrix.ReqRedact{TxnID: transaction(reaction)})
				return err
			})
		}
	}
	for _, write := range writes {
		if err := chatio.Patiently(ctx, func() error { return unlessLimited(write()) }); err != nil && !refused(err) {
			return err
		}
	}
	return nil
}

// reactions returns the bot's own to a message, by key. A send that was repeated can leave two with one key.
func (b bot) reactions(ctx context.Context, room id.RoomID, message id.EventID) (map[string][]id.EventID, error) {
	found := map[string][]id.EventID{}
	for e, err := range b.related(ctx, room, message, event.RelAnnotation) {
		if err != nil {
			return nil, err
		}
		if key := contentOf(e).RelatesTo.GetAnnotationKey(); e.Sender == b.api.UserID && key != "" {
			found[key] = append(found[key], e.ID)
		}
	}
	return found, nil
}

// onReaction takes a reaction for a press if the message had such a button before it.
func (l listener) onReaction(ctx context.Context, room id.RoomID, e *event.Event) error {
	relation := contentOf(e).RelatesTo
	if relation.GetAnnotationID() == "" {
		return nil
	}
	// A notice is for all to see, so strangers get none.
	if known, err := l.people.Knows(ctx, e.Sender.String()); !known {
		return err
	}
	card, err := l.lookUp(ctx, room, relation.GetAnnotationID())
	if card == nil || card.Sender != l.api.UserID {
		return err
	}
	versions, err := l.versions(ctx, room, card, e.Timestamp)
	if err != nil {
		return err
	}
	place, err := l.placeOf(ctx, room, versions[0])
	if err != nil {
		return err
	}
	var notice string
	if data := dataOf(versions, relation.GetAnnotationKey()); data != "" {
		notice, err = l.host.Press(ctx, chat.Click{
			ID:      messageID(e.Timestamp, e.ID),
			Place:   place,
			Message: messageID(card.Timestamp, card.ID),
			From:    chat.Account{ID: e.Sender.String()},
			Data:    data,
		})
	} else if len(versions[0].Mark.Buttons) > 0 {
		notice = "That reaction is not an answer. Use one of those that I put there."
	}
	if notice != "" && err == nil {
		l.notify(ctx, place, card.ID, transaction(e.ID), e.Sender.String()+": "+notice)
	}
	return err
}

func dataOf(versions []content, label string) string {
	for _, version := range versions {
		for _, button := range version.Mark.Buttons {
			if button.Label == label {
				return button.Data
			}
		}
	}
	return ""
}
