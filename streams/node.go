package streams

import (
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// leaveAfter outlasts an election.
const leaveAfter = 10 * time.Second

// node watches the server that the connection is on. One that is cut off from
// the rest of its cluster still answers pings, so the NATS client would stay
// with it for good.
type node struct {
	silentSince atomic.Pointer[time.Time] // nil if the last request had an answer
}

// answered notes that JetStream answered a request, if only to refuse it.
func (n *node) answered() {
	if n.silentSince.Load() != nil {
		n.silentSince.Store(nil)
	}
}

// unanswered moves the connection to another server once JetStream has long
// answered nothing through this one.
func (n *node) unanswered(nc *nats.Conn) {
	since := n.silentSince.Load()
	if since == nil {
		n.silentSince.CompareAndSwap(nil, new(time.Now()))
		return
	}
	// Of all the requests that fail together, only one wins the swap.
	if time.Since(*since) <= leaveAfter || !n.silentSince.CompareAndSwap(since, nil) {
		return
	}
	if nc.IsConnected() && len(nc.Servers()) > 1 {
		_ = nc.ForceReconnect() // fails only if the connection is closed
	}
}
