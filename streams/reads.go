package streams

import (
	"context"

	"github.com/nats-io/nats.go"
)

// readMark says how far one user has read one session. Its key is the identity of the user.
type readMark struct {
	Turn uint64 `json:"turn"`
}

const readsBucket = "reads"

// readSubject is among the edges' own subjects, on which they may publish. An edge's id has no hyphen.
func readSubject(user string) string { return "belay.edge.read-" + hashKey(user) }

// reads has a part for each session, so that its marks are erased in one request.
func reads(s *Store, session string) Bucket[readMark] {
	return NewBucket[readMark](s, readsBucket, session)
}

// LastRead is the latest turn of a session whose ending a user has read, or zero.
func (s *Store) LastRead(ctx context.Context, session, user string) (uint64, error) {
	e, err := reads(s, session).Get(ctx, user)
	return e.Value.Turn, err
}

// MarkRead moves a user's mark up to a turn. It never moves one back.
func (s *Store) MarkRead(ctx context.Context, session, user string, turn uint64) error {
	if last, err := s.LastRead(ctx, session, user); err != nil || last >= turn {
		return err
	}
	marks := reads(s, session)
	err := marks.Update(ctx, user, func(e Entry[readMark]) (readMark, error) {
		return readMark{Turn: max(e.Value.Turn, turn)}, nil
	})
	if err != nil {
		return err
	}
	_ = s.nc.Publish(readSubject(user), []byte(session)) // only a hint, like a ring
	return s.undoIfDeleted(ctx, session, bucketStream, marks.prefix)
}

// OnRead hears of each session in which a user's mark has moved. Any call may be lost. hear must not block.
func (s *Store) OnRead(user string, hear func(session string)) (stop func(), err error) {
	return s.subscribe(readSubject(user), "", func(m *nats.Msg) { hear(string(m.Data)) })
}

// ForgetReads removes all of a user's marks.
func (s *Store) ForgetReads(ctx context.Context, user string) error {
	return s.purgeAll(ctx, bucketStream, NewBucket[readMark](s, readsBucket).prefix+"*."+hashKey(user))
}
