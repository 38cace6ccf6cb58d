package streams

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// maxCommand leaves room for a command's events in one commit.
const maxCommand = 2 * events.MaxInline

// Address is where a session's commands go.
type Address struct {
	Pool, Session string
}

func (a Address) check() error { return checkTokens(a.Pool, a.Session) }

// inboxOf returns the stream and the subject of a session's inbox.
func (s *Store) inboxOf(ctx context.Context, a Address) (stream, subject string, err error) {
	if err := checkTokens(a.Pool); err != nil {
		return "", "", err
	}
	h, err := s.locate(ctx, a.Session)
	return h.inbox(), h.inboxSubject(a), err
}

// Cursor is a place in the inbox.
type Cursor struct {
	// Stream is the incarnation of the inbox stream that Seq counts in. In any
	// other incarnation, the cursor stands before the first command.
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`
}

// Letter is a command in the inbox.
type Letter struct {
	Cursor
	// Command has no InputID if the message is not a command.
	Command events.Command
}

func decodeLetter(at Cursor, data []byte) Letter {
	l := Letter{Cursor: at}
	if len(data) > maxCommand || json.Unmarshal(data, &l.Command) != nil {
		// Keep whatever names it, so that it can still be refused.
		l.Command = events.Command{InputID: l.Command.InputID, Hash: l.Command.Hash}
	}
	return l
}

// Send stores a command, and then rings. When it returns nil the command is
// on disk. After an error it may be, and sending it again is safe.
func (s *Store) Send(ctx context.Context, to Address, c events.Command) error {
	stream, subject, err := s.inboxOf(ctx, to)
	if err != nil {
		return err
	}
	data, err := plain.JSONLine(c) // with HTML escapes, an inline prompt could grow sixfold
	if err != nil {
		return events.ErrInvalid.Wrap(err)
	}
	if len(data) > maxCommand {
		return events.ErrTooLarge.With("the %s command is %d bytes; the limit is %d", c.Kind, len(data), maxCommand)
	}
	// The id is this send's, not the input's: the stream would drop a repeat of
	// the input with other content, which the actor must see to refuse.
	header := nats.Header{jetstream.MsgIDHeader: {ulid.Make().String()}}
	seq, err := s.publishIn(ctx, s.stream(stream).group, subject, header, data)
	if err != nil {
		return err
	}
	s.rings.Go(func() { s.ring(to, seq) })
	return nil
}

// Inbox yields the session's commands after a cursor, in order. An error is
// the last thing yielded.
func (s *Store) Inbox(ctx context.Context, of Address, after Cursor) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		stream, subject, id, err := s.openInbox(ctx, of)
		if err != nil {
			yield(Letter{}, err)
			return
		}
		if after.Stream != id {
			after.Seq = 0
		}
		for m, err := range s.scan(ctx, stream, subject, after.Seq) {
			var l Letter
			if err == nil {
				l = decodeLetter(Cursor{Stream: id, Seq: m.seq}, m.data)
			}
			if !yield(l, err) {
				return
			}
		}
	}
}

// Trim removes the session's commands below a cursor, and with through also
// the one at it. The cursor must come from a stored commit.
func (s *Store) Trim(ctx context.Context, of Address, at Cursor, through bool) error {
	stream, subject, id, err := s.openInbox(ctx, of)
	if err != nil || id != at.Stream || at.Seq == 0 {
		return err
	}
	if through {
		at.Seq++
	}
	return s.purgeBelow(ctx, stream, subject, at.Seq)
}

// openInbox is [Store.inboxOf] with the stream's incarnation.
func (s *Store) openInbox(ctx context.Context, of Address) (stream, subject, incarnation string, err error) {
	stream, subject, err = s.inboxOf(ctx, of)
	if err != nil {
		return "", "", "", err
	}
	known := &s.stream(stream).incarnation
	if id := known.Load(); id != nil {
		return stream, subject, *id, nil
	}
	info, err := s.info(ctx, stream, "", 0)
	if err != nil {
		return "", "", "", err
	}
	id := Incarnation(info.Config.Metadata)
	known.Store(&id)
	return stream, subject, id, nil
}
