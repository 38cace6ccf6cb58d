// Package lease lets one copy of an edge at a time work on a stored record.
//
// The holder writes the record again and again. Whoever wants it watches its
// revision, and takes it once that has stood still for [Duration]. The taker
// times that itself, so no two clocks are compared. Every write names the
// revision before it, so a holder that was only slow fails at its next write.
package lease

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/retry"
)

const (
	// Duration is how long a held record must stay unwritten before it is taken.
	Duration   = 6 * time.Second
	renewEvery = 1500 * time.Millisecond
	// watchEvery is the longest that a record which has been let go stays free.
	watchEvery = 100 * time.Millisecond
)

// Record is a value that can be leased.
type Record struct {
	Held  bool            `json:"held,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Lease is the right to write a record.
type Lease struct {
	bucket client.KV[Record]
	key    string

	mu       sync.Mutex
	revision uint64
	value    json.RawMessage
}

// Acquire waits until the record is free or its holder has fallen silent. It
// returns nil once wanted says no to the record's value.
func Acquire(ctx context.Context, bucket client.KV[Record], key string, wanted func(json.RawMessage) bool) (*Lease, error) {
	var acquired *Lease
	var revision uint64
	var unchangedSince time.Time
	err := retry.PollWithin(ctx, watchEvery, func() (bool, error) {
		e, err := bucket.Get(ctx, key)
		if err != nil || !wanted(e.Value.Value) {
			return true, err
		}
		if e.Revision != revision {
			revision = e.Revision
			unchangedSince = time.Now()
		}
		if e.Value.Held && time.Since(unchangedSince) < Duration {
			return false, nil
		}
		l := &Lease{bucket: bucket, key: key, revision: e.Revision, value: e.Value.Value}
		err = l.write(ctx, true, nil)
		if errors.Is(err, client.ErrChanged) {
			return false, nil
		}
		if err == nil {
			acquired = l
		}
		return true, err
	})
	return acquired, err
}

// Value is what the record holds.
func (l *Lease) Value() json.RawMessage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

// Save stores a new value. It fails with [client.ErrChanged] if the lease has been taken.
func (l *Lease) Save(ctx context.Context, value json.RawMessage) error {
	return l.write(ctx, true, value)
}

// write stores value, or with nil the last one again.
func (l *Lease) write(ctx context.Context, held bool, value json.RawMessage) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if value == nil {
		value = l.value
	}
	revision, err := l.bucket.Put(ctx, l.key, l.revision, Record{Held: held, Value: value})
	if err != nil {
		return err
	}
	l.revision = revision
	l.value = value
	return nil
}

// During keeps the lease while work runs, ends work's context if it cannot, and then lets go.
func (l *Lease) During(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	// A write that was cut off might still land, and would fence the release.
	write := func(held bool) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Duration-renewEvery)
		defer cancel()
		return l.write(ctx, held, nil)
	}
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer cancel()
		for retry.Sleep(ctx, renewEvery) == nil {
			if write(true) != nil {
				return
			}
		}
	})
	err := work(ctx)
	cancel()
	renewing.Wait()
	_ = write(false) // if this fails, the lease runs out by itself
	return err
}
