package streams

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"
)

// Item is one stored message, in a form that does not depend on the streams it came from.
type Item struct {
	Subject string `json:"subject"`
	Data    []byte `json:"data"`
}

// Dump yields all but the caches and the deliveries' progress, while the store is
// in use. An error is the last thing yielded, and is a [Damage] if the copy would
// lack something.
//
// The order makes the copy whole with no pause. A command leaves the inbox only
// after it is in the log, so inboxes go first. A blob is stored before what names
// it, and a catalogue entry before its session's first command, so those go after.
func (s *Store) Dump(ctx context.Context) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		err := s.dump(ctx, func(m *message) error {
			if !yield(Item{Subject: m.subject, Data: m.data}, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Item{}, err)
		}
	}
}

// errStopped ends a reading whose caller wants no more.
var errStopped = errors.New("the reader has stopped")

func (s *Store) dump(ctx context.Context, emit func(*message) error) error {
	if err := s.dumpInboxes(ctx, emit); err != nil {
		return err
	}
	logEnds, holes, err := s.dumpLogs(ctx, emit)
	if err != nil {
		return err
	}
	tails, err := s.CheckTails(ctx, "")
	if err := cmp.Or(err, append(holes, tails...).Err()); err != nil {
		return err
	}

	cursors := s.Cursors().prefix
	for _, name := range []string{blobStream, bucketStream, catalogStream} {
		stream := streamNamed(name)
		_, err := s.readWhole(ctx, wholeRead{stream: stream, toEnd: true}, func(m *message) error {
			if strings.HasPrefix(m.subject, cursors) || m.subject == probeSubject {
				return nil
			}
			return emit(m)
		})
		if err != nil {
			return err
		}
	}
	// A session deleted meanwhile may have lost its blobs, so it is deleted in the copy too.
	for stream, end := range logEnds {
		if err := s.dumpTombstones(ctx, stream, end, emit); err != nil {
			return err
		}
	}
	return nil
}

// dumpInboxes gives each command the subject that it has in a store of one shard.
func (s *Store) dumpInboxes(ctx context.Context, emit func(*message) error) error {
	inboxes, err := s.holding(ctx, Commands)
	if err != nil {
		return err
	}
	for _, stream := range inboxes {
		_, err := s.readWhole(ctx, wholeRead{stream: stream}, func(m *message) error {
			m.subject = unsharded.inboxSubject(inboxAddress(m.subject))
			return emit(m)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) dumpLogs(
	ctx context.Context, emit func(*message) error,
) (ends map[string]uint64, holes Damage, err error) {
	l := newLinks()
	ends, err = s.readLogs(ctx, nil, func(m *message) error {
		l.add(m)
		if stray(m) {
			return nil
		}
		return emit(m)
	})
	if err != nil {
		return nil, nil, err
	}
	holes, err = l.holes(ctx, s)
	return ends, holes, err
}

// dumpTombstones reads from a sequence up to where the stream stands now.
func (s *Store) dumpTombstones(ctx context.Context, stream string, after uint64, emit func(*message) error) error {
	info, err := s.info(ctx, stream, "", 0)
	if err != nil {
		return err
	}
	for m, err := range s.scan(ctx, stream, ">", after) {
		if err != nil || m.seq > info.State.LastSeq {
			return err
		}
		if !isTombstone(m) {
			continue
		}
		if err := emit(m); err != nil {
			return err
		}
	}
	return nil
}
