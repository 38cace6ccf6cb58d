package streams

import (
	"context"
	"errors"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
)

// SystemLog is the id under which administrative acts are logged. It has a
// session's format and chain, but no holder: any process may append.
const SystemLog = "system"

// RecordAct appends to the system log.
func (s *Store) RecordAct(ctx context.Context, act events.AdminAct) error {
	writer := ulid.Make().String()
	for {
		head, err := s.LastCommit(ctx, SystemLog)
		if err != nil {
			return err
		}
		seq := uint64(1)
		if !head.Stray() {
			seq = head.Last().Seq + 1
		}
		_, err = s.Append(ctx, head.Position, Cursor{}, events.Commit{
			MinWriter: 1,
			Session:   SystemLog,
			Holder:    writer,
			Prev:      head.Hash,
			Events:    []events.Event{events.NewEvent(seq, 1, time.Now().UTC().Truncate(time.Millisecond), act)},
		})
		if !errors.Is(err, ErrFenced) {
			return err
		}
	}
}
