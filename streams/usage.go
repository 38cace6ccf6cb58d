package streams

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// Shares of the store at which each kind of writing stops. What is left above
// them is for controls and endings, so that a full store can still be steered.
const (
	// RoomForInput limits prompts, uploads and caches.
	RoomForInput = 0.90
	// RoomForOutput limits what agents say, and the starting of turns.
	RoomForOutput = 0.95
)

const (
	usageMaxAge = time.Second
	diskGrace   = 15 * time.Second
	mib         = 1 << 20
)

// usage is what this process knows of the store's size.
type usage struct {
	written     atomic.Int64              // by this process, since the reading
	lastRefusal atomic.Pointer[time.Time] // when the server last had no space for a write

	mu      sync.Mutex
	readAt  time.Time
	reading usageReading
	// diskFullSince is when a reading first showed no room for output, or zero if the last showed some.
	diskFullSince time.Time
}

// usageReading is the store's size at one moment, in bytes.
type usageReading struct {
	used     float64 // of the account, counting every copy
	limit    float64 // there is none if it is not positive
	replicas float64
	disk     Disk // zero unless the server is embedded
}

func (u *usage) wrote(bytes int) { u.written.Add(int64(bytes)) }

// due reports whether the caller should take a new reading. Others go on with the last one meanwhile.
func (u *usage) due() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if time.Since(u.readAt) <= usageMaxAge {
		return false
	}
	u.readAt = time.Now()
	return true
}

// Full reports whether the server is refusing this process's writes for lack of room.
func (s *Store) Full() bool {
	last := s.usage.lastRefusal.Load()
	return last != nil && time.Since(*last) < 3*attemptTimeout
}

// CheckRoom returns [events.ErrStoreFull] if storing need more bytes would take
// the account, or an embedded server's disk, past the given share.
//
// Another program may fill a disk for a moment. So for an owner's output, it first
// waits for space until the disk has been full for [diskGrace].
func (s *Store) CheckRoom(ctx context.Context, need int, share float64) error {
	fresh := s.usage.due() || need > events.MaxInline
	for {
		if fresh {
			s.readUsage(ctx)
		}
		diskFullFor, err := s.usage.check(need, share)
		waits := s.timeout == 0 && share >= RoomForOutput && diskFullFor < diskGrace
		if diskFullFor == 0 || fresh && !waits {
			return err
		}
		if fresh && retry.Sleep(ctx, usageMaxAge/4) != nil {
			return err
		}
		fresh = true // space may have come back since the reading
	}
}

// check also says how long the disk has been full, if that is why it fails.
func (u *usage) check(need int, share float64) (diskFullFor time.Duration, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	more := float64(u.written.Load() + int64(need))
	if err := u.reading.check(more, share); err != nil {
		return 0, err
	}
	if err := u.reading.disk.check(more, share); err != nil {
		return max(time.Since(u.diskFullSince), 1), err
	}
	return 0, nil
}

// check holds more bytes to the account's limit.
func (r usageReading) check(more, share float64) error {
	used := r.used + more*r.replicas
	if r.limit > 0 && used > share*r.limit {
		return events.ErrStoreFull.With("the store is full: this would bring it to %.1f MiB, past %.0f%% of its %.1f MiB; "+
			"delete sessions or raise its limit", used/mib, share*100, r.limit/mib)
	}
	return nil
}

// readUsage keeps the last reading if it cannot get a new one. The server's own
// limit still stands behind it.
func (s *Store) readUsage(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	writtenBefore := s.usage.written.Load()
	account, err := s.js.AccountInfo(ctx)
	if err != nil {
		return
	}
	r := usageReading{used: float64(account.Store), limit: float64(account.Limits.MaxStore), replicas: 1}
	r.disk = s.readDisk(ctx)
	if s.nc.ConnectedClusterName() != "" {
		r.replicas = 3 // until it matters enough to ask
		// An account's usage counts every copy, but not those of a node that is
		// being replaced, or has been down since before the others restarted.
		// Going by it then would leave no room when the node came back.
		if r.limit > 0 && r.used > r.limit/2 {
			whole, replicas, err := s.allCopies(ctx)
			if err != nil {
				return
			}
			r.used = max(r.used, whole)
			r.replicas = float64(replicas)
		}
	}
	s.usage.mu.Lock()
	defer s.usage.mu.Unlock()
	s.usage.written.Store(max(s.usage.written.Load()-writtenBefore, 0))
	s.usage.reading = r
	if r.disk.CheckRoom() == nil {
		s.usage.diskFullSince = time.Time{}
	} else if s.usage.diskFullSince.IsZero() {
		s.usage.diskFullSince = time.Now()
	}
}

// allCopies is the size of the streams with every replica in place, and the
// most replicas that one has.
func (s *Store) allCopies(ctx context.Context) (bytes float64, replicas int, err error) {
	streams, err := s.layout(ctx)
	if err != nil {
		return 0, 0, err
	}
	for _, stream := range streams {
		info, err := s.info(ctx, stream.Name, "", 0)
		if err != nil {
			return 0, 0, err
		}
		bytes += float64(info.State.Bytes) * float64(info.Config.Replicas)
		replicas = max(replicas, info.Config.Replicas)
	}
	return bytes, replicas, nil
}
