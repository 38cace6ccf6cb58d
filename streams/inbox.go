package streams

import (
	"context"
	"encoding/json"
	"iter"
	"strings"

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

func (a Address) check() error         { return checkTokens(a.Pool, a.Session) }
func (a Address) inboxSubject() string { return "belay.in." + a.Pool + "." + a.Session }

// inboxAddress is the inverse of [Address.inboxSubject].
func inboxAddress(subject string) Address {
	pool, session, _ := strings.Cut(strings.TrimPrefix(subject, "belay.in."), ".")
	return Address{Pool: pool, Session: session}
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
	if err := to.check(); err != nil {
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
	seq, err := s.publishIn(ctx, s.stream(inboxStream).group, to.inboxSubject(), header, data)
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
		id, err := s.inboxIncarnation(ctx, of)
		if err != nil {
			yield(Letter{}, err)
			return
		}
		if after.Stream != id {
			after.Seq = 0
		}
		for m, err := range s.scan(ctx, inboxStream, of.inboxSubject(), after.Seq) {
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
	id, err := s.inboxIncarnation(ctx, of)
	if err != nil || id != at.Stream || at.Seq == 0 {
		return err
	}
	if through {
		at.Seq++
	}
	return s.purgeBelow(ctx, inboxStream, of.inboxSubject(), at.Seq)
}

// Backlog counts the commands in each inbox of a pool, or of every pool if
// none is named. Every session with work to do is among them.
func (s *Store) Backlog(ctx context.Context, pool string) (map[Address]uint64, error) {
	if pool == "" {
		pool = "*"
	} else if err := checkTokens(pool); err != nil {
		return nil, err
	}
	subjects, incarnation, err := s.subjects(ctx, inboxStream, "belay.in."+pool+".*")
	if err != nil {
		return nil, err
	}
	s.inboxID.Store(&incarnation)
	counts := make(map[Address]uint64, len(subjects))
	for subject, n := range subjects {
		if a := inboxAddress(subject); a.check() == nil {
			counts[a] = n
		}
	}
	return counts, nil
}

func (s *Store) inboxIncarnation(ctx context.Context, of Address) (string, error) {
	if err := of.check(); err != nil {
		return "", err
	}
	if id := s.inboxID.Load(); id != nil {
		return *id, nil
	}
	info, err := s.info(ctx, inboxStream, "", 0)
	if err != nil {
		return "", err
	}
	id := info.Config.Metadata[incarnationKey]
	s.inboxID.Store(&id)
	return id, nil
}
