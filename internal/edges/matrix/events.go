package matrix

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
)

const (
	pageSize = 100
	// relationsPage is all that Dendrite on SQLite sends of a page. It skips the rest of a longer one.
	relationsPage = 20
	// eventIDLength is that of every event's id from version 3 of rooms on.
	eventIDLength = 44
)

// messageID puts an event's time before its id. The engine needs ids that sort
// by time, and Matrix's own are hashes. A thread has the id of its first message.
func messageID(stamp int64, eventID id.EventID) string {
	return fmt.Sprintf("%013d%s", min(max(stamp, 0), 1e13-1), eventID)
}

func eventOf(messageID string) id.EventID {
	return id.EventID(strings.TrimLeft(messageID, "0123456789"))
}

// messageIDOf is [messageID] for an event whose time may have to be asked for.
func (b bot) messageIDOf(ctx context.Context, room id.RoomID, eventID id.EventID) (string, error) {
	stamp, err := b.stamps.Get(eventID.String(), forever, func() (int64, error) {
		e, err := b.api.GetEvent(ctx, room, eventID)
		if err != nil {
			return 0, err
		}
		return e.Timestamp, nil
	})
	return messageID(stamp, eventID), err
}

// content is that of a message, with the fields that the library does not know.
type content struct {
	event.MessageEventContent
	New       *content
	Mark      mark
	Forwarded bool
}

// mark is what the bot adds to its own messages.
type mark struct {
	// Key is that of [chat.Once].
	Key     string        `json:"key,omitempty"`
	Buttons []chat.Button `json:"buttons,omitempty"`
}

// contentOf reads as much as is well formed. A redacted event has none.
func contentOf(e *event.Event) content { return decodeContent(e.Content.VeryRaw, true) }

func decodeContent(raw []byte, outer bool) (c content) {
	var more struct {
		New  json.RawMessage `json:"m.new_content"`
		Mark mark            `json:"belay"`
		// Some clients mark a forward. Most send it as if it had been typed.
		Forwarded        json.RawMessage `json:"m.forwarded"`
		FamedlyForwarded json.RawMessage `json:"com.famedly.app.forwarded"`
	}
	_ = json.Unmarshal(raw, &c.MessageEventContent)
	_ = json.Unmarshal(raw, &more)
	c.Mark = more.Mark
	c.Forwarded = more.Forwarded != nil || more.FamedlyForwarded != nil
	if outer && more.New != nil {
		c.New = new(decodeContent(more.New, false))
	}
	return c
}

// lookUp returns an event, or nil if the bot cannot see it.
func (b bot) lookUp(ctx context.Context, room id.RoomID, eventID id.EventID) (*event.Event, error) {
	e, err := b.api.GetEvent(ctx, room, eventID)
	if refused(err) {
		return nil, nil
	}
	return e, unlessLimited(err)
}

// related yields the events that have a relation to one, newest first.
func (b bot) related(
	ctx context.Context, room id.RoomID, to id.EventID, kind event.RelationType,
) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		request := mautrix.ReqGetRelations{RelationType: kind, Dir: mautrix.DirectionBackward, Limit: relationsPage}
		for {
			page, err := b.api.GetRelations(ctx, room, to, &request)
			if err != nil {
				if !hidden(err) {
					yield(nil, err)
				}
				return
			}
			for _, e := range page.Chunk {
				if !yield(e, nil) {
					return
				}
			}
			if page.NextBatch == "" || page.NextBatch == request.From {
				return
			}
			request.From = page.NextBatch
		}
	}
}

// versions returns what a message has said up to a time, latest first. Only its sender can edit it.
func (b bot) versions(ctx context.Context, room id.RoomID, e *event.Event, until int64) ([]content, error) {
	original := contentOf(e)
	if original.MsgType == "" {
		return []content{original}, nil // its edits outlive a redaction, and no client shows them
	}
	var edits []*event.Event
	for edit, err := range b.related(ctx, room, e.ID, event.RelReplace) {
		if err != nil {
			return nil, unlessLimited(err)
		}
		if edit.Sender == e.Sender && edit.Timestamp <= until {
			edits = append(edits, edit)
		}
	}
	slices.SortStableFunc(edits, func(a, b *event.Event) int { return cmp.Compare(b.Timestamp, a.Timestamp) })
	var versions []content
	for _, edit := range edits {
		if c := contentOf(edit); c.New != nil {
			c.New.RelatesTo = original.RelatesTo
			versions = append(versions, *c.New)
		}
	}
	return append(versions, original), nil
}

// span is a part of a room's history. It runs backwards from one token to another, either of which may be empty.
type span struct {
	room     id.RoomID
	from, to string
	// floor ends it sooner. Events are only roughly in order of time, so a page is read to its end.
	floor  time.Time
	filter *mautrix.FilterPart
}

// history yields a span's events, newest first.
func (b bot) history(ctx context.Context, s span) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		for {
			page, err := b.api.Messages(ctx, s.room, s.from, s.to, mautrix.DirectionBackward, s.filter, pageSize)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, e := range page.Chunk {
				if !yield(e, nil) {
					return
				}
			}
			n := len(page.Chunk)
			if page.End == "" || page.End == s.from || n > 0 && page.Chunk[n-1].Timestamp < s.floor.UnixMilli() {
				return
			}
			s.from = page.End
		}
	}
}
