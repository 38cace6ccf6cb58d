package streams

import (
	"bytes"
	"context"
	"errors"

	"github.com/belay/belay/events"
)

// Erase removes all that is stored for a session but its tombstone, which is
// at the given log sequence. The tombstone stays for good: on an empty subject
// a delayed first append would start the session again.
func (s *Store) Erase(ctx context.Context, session string, tombstone uint64) error {
	h, err := s.locate(ctx, session)
	if err != nil {
		return err
	}
	return errors.Join(
		s.purgeBelow(ctx, h.log(), logSubject(session), tombstone),
		s.purgeAll(ctx, blobStream, blobPrefix(session)+">"),
		s.purgeAll(ctx, snapshotStream, snapshotPrefix(session)+">"),
		s.purgeAll(ctx, receiptStream, receiptPrefix(session)+">"),
		s.purgeAll(ctx, bucketStream, reads(s, session).prefix+">"),
		s.deleteEntry(ctx, session),
	)
}

// undoIfDeleted follows a write that no fence guards, such as a superseded
// owner's late snapshot. If the session has a tombstone, it removes everything
// under the prefix.
//
// Looking after the write leaves no gap. A tombstone is stored before its
// [Store.Erase] begins, so if there is none yet, that Erase will find the write.
func (s *Store) undoIfDeleted(ctx context.Context, session, stream, prefix string) error {
	deleted, err := s.isDeleted(ctx, session)
	if !deleted {
		return err
	}
	return s.purgeAll(ctx, stream, prefix+">")
}

func (s *Store) isDeleted(ctx context.Context, session string) (bool, error) {
	head, err := s.lastInLog(ctx, session)
	return head != nil && isTombstone(head), err
}

func isTombstone(m *message) bool {
	if !bytes.Contains(m.data, []byte(events.TypeOf(events.SessionDeleted{}))) {
		return false
	}
	r, err := decodeRecord(m)
	_, deleted := r.Tombstone()
	return err == nil && deleted
}
