package client

import (
	"sync"

	"github.com/belay/belay/streams"
)

// NATS gives each ring to one subscription, at random. So the number that a process has is its share of the bindings.
const (
	fullShare = 4
	busyShare = 1
)

// rings is a process's subscriptions to the news of one kind of binding.
type rings struct {
	store *streams.Store
	kind  string
	hear  func(streams.Outlet)

	mu     sync.Mutex
	stops  []func() // one for each part of the share
	closed bool
}

// listen subscribes, or changes the share.
func (r *rings) listen(busy bool) error {
	share := fullShare
	if busy {
		share = busyShare
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shrink(share)
	for !r.closed && len(r.stops) < share {
		stopMarks, err := r.store.OnMark(r.kind, r.hear)
		if err != nil {
			return err
		}
		stopHandOvers, err := r.store.OnHandOver(r.kind, r.hear)
		if err != nil {
			stopMarks()
			return err
		}
		r.stops = append(r.stops, func() {
			stopMarks()
			stopHandOvers()
		})
	}
	return nil
}

func (r *rings) shrink(share int) {
	for len(r.stops) > share {
		last := len(r.stops) - 1
		r.stops[last]()
		r.stops = r.stops[:last]
	}
}

// close may be called again.
func (r *rings) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.shrink(0)
}
