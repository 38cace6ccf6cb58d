package matrix

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/retry"
)

const (
	typingLife = 30 * time.Second
	// visibleWithin is how long a server may take to show an event that it has accepted.
	visibleWithin = 10 * time.Second
)

type object = map[string]any

// textContent mentions nobody, so it notifies nobody whom it names.
func textContent(c chat.Content, key string) object {
	return object{
		"msgtype":        event.MsgText,
		"body":           plainBody(c.Text),
		"format":         event.FormatHTML,
		"formatted_body": formatted(c.Text),
		"m.mentions":     object{},
		"belay":          mark{Key: key, Buttons: c.Buttons},
	}
}

// inThread has a client without threads show the message as a reply to the one before it.
func inThread(body object, to chat.Place, after string) object {
	if to.Thread != "" {
		body["m.relates_to"] = new(event.RelatesTo).SetThread(eventOf(to.Thread), eventOf(cmp.Or(after, to.Thread)))
	}
	return body
}

// transaction makes an id that is the same for the same parts, in every copy.
func transaction(parts ...any) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (b bot) send(ctx context.Context, room id.RoomID, kind event.Type, txn string, body any) (id.EventID, error) {
	sent, err := b.api.SendMessageEvent(ctx, room, kind, body, mautrix.ReqSendEvent{TransactionID: txn})
	if err != nil {
		return "", err
	}
	return sent.EventID, nil
}

// enter signs in to write to a room. People who have turned encryption on expect
// that what is said there stays from the server, so such a room is gone to the bot.
func (p *Platform) enter(ctx context.Context, room id.RoomID) (bot, error) {
	b, err := p.signIn(ctx)
	if err != nil {
		return b, err
	}
	encrypted, err := b.isEncrypted(ctx, room)
	if encrypted {
		return b, fmt.Errorf("%w: the room is encrypted", chat.ErrGone)
	}
	return b, b.failure(ctx, room, err)
}

// sendOnce sends the message that build makes, unless an earlier call with this key did.
// The key is the transaction id, but a server forgets those: Dendrite in half an
// hour, or when it restarts. So the key is also in the message, where history has it.
func (b bot) sendOnce(
	ctx context.Context, to chat.Place, once chat.Once, build func() (object, error),
) (id.EventID, error) {
	room := id.RoomID(to.Chat)
	if !once.Since.IsZero() {
		own := &mautrix.FilterPart{Senders: []id.UserID{b.api.UserID}, Types: []event.Type{event.EventMessage}}
		for e, err := range b.history(ctx, span{room: room, floor: once.Since.Add(-chatio.ClockMargin), filter: own}) {
			if err != nil {
				return "", b.failure(ctx, room, err)
			}
			if e.Sender == b.api.UserID && contentOf(e).Mark.Key == once.Key {
				return e.ID, nil
			}
		}
	}
	body, err := build()
	if err != nil {
		return "", err
	}
	sent, err := b.send(ctx, room, event.EventMessage, cmp.Or(once.Key, rand.Text()), inThread(body, to, once.After))
	return sent, b.failure(ctx, room, err)
}

// Post implements [chat.Platform].
func (p *Platform) Post(ctx context.Context, to chat.Place, once chat.Once, c chat.Content) (string, error) {
	room := id.RoomID(to.Chat)
	b, err := p.enter(ctx, room)
	if err != nil {
		return "", err
	}
	sent, err := b.sendOnce(ctx, to, once, func() (object, error) { return textContent(c, once.Key), nil })
	if err != nil {
		return "", err
	}
	message, err := b.awaitVisible(ctx, room, sent)
	if err != nil {
		return "", inDoubt(err)
	}
	if len(c.Buttons) == 0 {
		return message, nil
	}
	return message, inDoubt(b.setButtons(ctx, room, sent, c.Buttons))
}

// awaitVisible returns the message id of an event that was just sent. The answer to a send lacks its time.
func (b bot) awaitVisible(ctx context.Context, room id.RoomID, sent id.EventID) (message string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, visibleWithin)
	defer cancel()
	err := retry.Poll(ctx, func() (_ bool, err error) {
		message, err = b.messageIDOf(ctx, room, sent)
		if hidden(err) {
			return false, nil
		}
		return true, err
	})
	return message, err
}

// Edit implements [chat.Platform].
func (p *Platform) Edit(ctx context.Context, in chat.Place, message string, c chat.Content) error {
	room := id.RoomID(in.Chat)
	b, err := p.enter(ctx, room)
	if err != nil {
		return err
	}
	sent, err := b.send(ctx, room, event.EventMessage, rand.Text(), object{
		"msgtype":       event.MsgText,
		"body":          "* " + events.Cut(plainBody(c.Text), 1000), // for clients without edits
		"m.mentions":    object{},
		"m.new_content": textContent(c, ""),
		"m.relates_to":  new(event.RelatesTo).SetReplace(eventOf(message)),
	})
	if err != nil {
		return b.failure(ctx, room, err)
	}
	// A server shows a room's events in order. Once it shows the edit, it lists every button that any copy added before.
	if _, err := b.awaitVisible(ctx, room, sent); err != nil {
		return inDoubt(err)
	}
	return inDoubt(b.setButtons(ctx, room, eventOf(message), c.Buttons))
}

// Upload implements [chat.Platform].
func (p *Platform) Upload(ctx context.Context, to chat.Place, once chat.Once, f chat.File) error {
	b, err := p.enter(ctx, id.RoomID(to.Chat))
	if err != nil {
		return err
	}
	name := cmp.Or(f.Name, "file")
	mediaType := cmp.Or(f.MediaType, "application/octet-stream")
	kind := event.MsgFile
	if strings.HasPrefix(mediaType, "image/") && mediaType != "image/svg+xml" {
		kind = event.MsgImage
	}
	_, err = b.sendOnce(ctx, to, once, func() (object, error) {
		stored, err := b.api.UploadBytesWithName(ctx, f.Data, mediaType, name)
		if refused(err) {
			return nil, fmt.Errorf("%w: %w", chat.ErrRejected, err)
		}
		if err != nil {
			return nil, unlessLimited(err)
		}
		return object{
			"msgtype":    kind,
			"body":       name,
			"filename":   name,
			"url":        stored.ContentURI.String(),
			"info":       object{"mimetype": mediaType, "size": len(f.Data)},
			"m.mentions": object{},
			"belay":      mark{Key: once.Key},
		}, nil
	})
	return err
}

// OpenThread implements [chat.Platform]. A thread begins with the first reply to its root.
func (p *Platform) OpenThread(ctx context.Context, chatID, root, title string, once chat.Once) (chat.Place, error) {
	room := chat.Place{Chat: chatID}
	if root != "" {
		return chat.Place{Chat: chatID, Thread: root}, nil
	}
	title = cmp.Or(strings.Join(strings.Fields(title), " "), "Session")
	root, err := p.Post(ctx, room, once, chat.Content{Text: renderLine([]markup.Span{{Text: title, Bold: true}})})
	return chat.Place{Chat: chatID, Thread: root}, err
}

// Typing implements [chat.Typist]. The sign is the room's, and not a thread's.
func (p *Platform) Typing(ctx context.Context, in chat.Place, on bool) error {
	b, err := p.signIn(ctx)
	if err != nil {
		return err
	}
	_, err = b.api.UserTyping(ctx, id.RoomID(in.Chat), on, typingLife)
	return unlessLimited(err)
}

// notify tells someone something from the listener, in a reply to their event. It
// tries once, and reports whether it worked: listening must not wait for a room that is slow to write to.
func (b bot) notify(ctx context.Context, in chat.Place, replyTo id.EventID, txn, text string) bool {
	body := object{"msgtype": event.MsgNotice, "body": plainBody(escape(text)), "m.mentions": object{}}
	relation := new(event.RelatesTo).SetReplyTo(replyTo)
	if in.Thread != "" {
		relation.Type = event.RelThread
		relation.EventID = eventOf(in.Thread)
	}
	body["m.relates_to"] = relation
	_, err := b.send(ctx, id.RoomID(in.Chat), event.EventMessage, txn, body)
	if err != nil {
		b.opts.Log.Warn("cannot send a notice", "room", in.Chat, "error", err)
	}
	return err == nil
}
