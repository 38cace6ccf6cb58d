package actors

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

const (
	// maxEvictedKeys bounds a session's keys to about 20 MB.
	maxEvictedKeys = 1 << 20
	// learnEvery is how many look-ups make it worth keeping the index's keys.
	learnEvery = 3
)

// evictedKeys knows which admissions have left the state, so that a new input
// costs no read of the receipt index. It is believed only while it has as many
// keys as the log has evictions, which proves that it has them all.
type evictedKeys struct {
	keys    map[uint64]struct{}
	lookups int
}

func (k *evictedKeys) add(key uint64) {
	if k.keys == nil {
		k.keys = map[uint64]struct{}{}
	}
	if len(k.keys) < maxEvictedKeys {
		k.keys[key] = struct{}{}
	}
}

// excludes reports whether an admission is certainly not among the count evicted.
func (k *evictedKeys) excludes(admission string, count uint64) bool {
	_, has := k.keys[streams.ReceiptKey(admission)]
	return !has && uint64(len(k.keys)) == count
}

// learnEvicted reads the index's keys, unless it has as many as are stored. If
// it fails, look-ups go on.
func (s *session) learnEvicted(stored uint64) {
	ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
	defer cancel()
	store := s.owner.store
	// After a restore there is a full inbox and no index, and each command
	// would cost a fold of the log before maintenance could begin.
	if s.maintenance.reindex && !s.maintenance.busy && store.CheckRoom(ctx, 0, streams.RoomForInput) == nil {
		s.maintenance.reindex = recovery.Reindex(ctx, store, s.at.Session) != nil
	}
	if s.state().Evicted < maxEvictedKeys && uint64(len(s.evicted.keys)) < stored {
		_, _ = store.ReceiptIndex(ctx, s.at.Session, func(e streams.IndexEntry) { s.evicted.add(e.Key) })
	}
}

// findEvicted looks for a receipt that has left the state: among those that
// maintenance has yet to index, and then in the index.
func (s *session) findEvicted(admission string) (*events.Receipt, error) {
	state := s.state()
	if _, recent := state.Receipt(admission); recent || state.Evicted == 0 {
		return nil, nil
	}
	waiting := slices.Concat(s.maintenance.unindexed, s.machine.Evicted())
	if i := slices.IndexFunc(waiting, func(r events.Receipt) bool { return r.Admission == admission }); i >= 0 {
		return &waiting[i], nil
	}
	stored := state.Evicted - uint64(len(s.machine.Evicted()))
	if s.evicted.excludes(admission, stored) {
		return nil, nil
	}
	s.evicted.lookups++
	if s.evicted.lookups%learnEvery == 0 {
		s.learnEvicted(stored)
	}
	indexed := state.Evicted - uint64(len(waiting))
	r, found, err := recovery.FindEvicted(s.ctx, s.owner.store, s.at.Session, admission, indexed)
	if !found {
		return nil, err
	}
	return &r, nil
}
