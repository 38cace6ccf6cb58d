package streams

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/belay/belay/events"
)

// Snapshot is the state after one commit. It is only a cache.
type Snapshot struct {
	State *events.State `json:"state,omitempty"`
	At    Position      `json:"at"`
}

// storedSnapshot has the snapshot itself, or names the blob that does.
type storedSnapshot struct {
	Snapshot
	Whole *events.Blob `json:"whole,omitempty"`
}

func snapshotPrefix(session string) string { return "belay.snap." + session + "." }

func snapshotSubject(session string) string {
	return snapshotPrefix(session) + "v" + strconv.Itoa(events.FoldVersion)
}

// PutSnapshot replaces the session's snapshot, and returns the size of the new one.
// A deleted session is left with none, however late this comes.
func (s *Store) PutSnapshot(ctx context.Context, snap Snapshot) (int, error) {
	session := snap.State.ID
	if err := checkTokens(session); err != nil {
		return 0, err
	}
	if deleted, err := s.isDeleted(ctx, session); deleted || err != nil {
		return 0, err
	}
	size, err := s.writeSnapshot(ctx, snap)
	return size, errors.Join(err, s.undoIfDeleted(ctx, session, snapshotStream, snapshotPrefix(session)))
}

func (s *Store) writeSnapshot(ctx context.Context, snap Snapshot) (int, error) {
	subject := snapshotSubject(snap.State.ID)
	data, err := json.Marshal(snap)
	if err != nil {
		return 0, err
	}
	size := len(data)
	var keepFrom uint64 // chunks below this sequence are an earlier snapshot's
	if size > events.MaxInline {
		var blob events.Blob
		blob, keepFrom, err = s.putChunks(ctx, subject+".", data, func() {})
		if err != nil {
			return 0, err
		}
		data, err = json.Marshal(storedSnapshot{Whole: &blob})
		if err != nil {
			return 0, err
		}
	}
	seq, err := s.publish(ctx, subject, nil, data)
	if err != nil {
		return 0, err
	}
	if keepFrom == 0 {
		keepFrom = seq
	}
	// Looking is far cheaper than purging, and there is seldom an old blob.
	old, err := s.next(ctx, snapshotStream, subject+".>", 0)
	if old == nil || old.seq >= keepFrom {
		return size, err
	}
	return size, s.purgeBelow(ctx, snapshotStream, subject+".>", keepFrom)
}

// Snapshot returns the session's snapshot. Its State is nil if there is none
// that this version can use.
func (s *Store) Snapshot(ctx context.Context, session string) (Snapshot, error) {
	if err := checkTokens(session); err != nil {
		return Snapshot{}, err
	}
	subject := snapshotSubject(session)
	m, err := s.last(ctx, snapshotStream, subject)
	var stored storedSnapshot
	if m == nil || json.Unmarshal(m.data, &stored) != nil {
		return Snapshot{}, err
	}
	if stored.Whole != nil {
		data, err := s.getChunks(ctx, snapshotStream, subject+".", *stored.Whole)
		if errors.Is(err, events.ErrUnavailable) || ctx.Err() != nil {
			return Snapshot{}, err
		}
		if err != nil || json.Unmarshal(data, &stored) != nil {
			return Snapshot{}, nil // replaced while it was being read
		}
	}
	if stored.State == nil || stored.State.ID != session {
		return Snapshot{}, nil
	}
	return stored.Snapshot, nil
}
