package streams

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// RunnerCursor names a session's runner, and the last of its frames that a
// commit accounts for.
type RunnerCursor struct {
	ID    string `json:"id"`
	Frame uint64 `json:"frame"`
}

// A runner's ring has runnerRing and its id. A holder that knows of runners
// answers with runnerRing; one that does not gives its usual answer.
const runnerRing = "runner:"

// RunnerNetwork carries packets between owners and runners over core NATS.
// Nothing on it is stored, and any packet may be lost.
type RunnerNetwork struct{ nc *nats.Conn }

// NewRunnerNetwork is for a runner, which needs nothing else of the store.
func NewRunnerNetwork(nc *nats.Conn) RunnerNetwork { return RunnerNetwork{nc} }

// RunnerNetwork is for an owner.
func (s *Store) RunnerNetwork() RunnerNetwork { return RunnerNetwork{s.nc} }

func runnerSubject(address string) string { return "belay.runner." + address }

// Listen hears the packets for the id of an owner or a runner.
func (n RunnerNetwork) Listen(address string, receive func(packet []byte)) (stop func(), err error) {
	if err := checkTokens(address); err != nil {
		return nil, err
	}
	sub, err := n.nc.Subscribe(runnerSubject(address), func(m *nats.Msg) { receive(m.Data) })
	return func() { _ = sub.Unsubscribe() }, err
}

// Send drops a packet that cannot be sent now.
func (n RunnerNetwork) Send(address string, packet []byte) {
	if checkTokens(address) == nil {
		_ = n.nc.Publish(runnerSubject(address), packet)
	}
}

// Seek tells a session's holder that a runner has no owner or, if nobody holds
// the session, asks its pool to. It reports whether the holder is of a release
// that has no runners.
func (n RunnerNetwork) Seek(ctx context.Context, at Address, runner string) (heldByOlder bool) {
	ringCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := n.nc.RequestWithContext(ringCtx, at.ringSubject(), []byte(runnerRing+runner))
	if err == nil {
		return string(reply.Data) != runnerRing
	}
	if errors.Is(err, nats.ErrNoResponders) {
		_ = n.nc.Publish("belay.pool."+at.Pool, []byte(at.Session))
	}
	n.leaveFailedNode(ctx)
	return false
}

// leaveFailedNode moves to another server if this one is frozen, or cut off from
// its cluster. A runner does not ping, so it looks only when it misses its owner.
func (n RunnerNetwork) leaveFailedNode(ctx context.Context) {
	if !n.nc.IsConnected() || len(n.nc.Servers()) < 2 {
		return
	}
	probeCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := n.nc.RequestWithContext(probeCtx, "$JS.API.INFO", nil)
	if ctx.Err() == nil && (err != nil || strings.Contains(string(reply.Data), `"error":{`)) {
		_ = n.nc.ForceReconnect() // fails only if the connection is closed
	}
}

// runnerOf returns the id in a runner's ring, or "" for any other ring.
func runnerOf(ring []byte) string {
	id, ok := strings.CutPrefix(string(ring), runnerRing)
	if !ok || checkTokens(id) != nil {
		return ""
	}
	return id
}
