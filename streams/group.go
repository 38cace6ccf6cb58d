package streams

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"
)

const (
	// maxSingles is how many writes are in flight by themselves before the next must queue.
	maxSingles = 8
	// minBatch is about how many single writes cost as much as one batch, for
	// which the server makes, syncs and removes a small store.
	minBatch = 24
	// maxBatch is half of what a server takes by default.
	maxBatch      = 500
	maxBatchBytes = 2 << 20
	// maxBatchedBytes keeps out a write that is so large that storing it twice costs more than a sync.
	maxBatchedBytes = 64 << 10
	// recheckBatches is how long a stream is taken to refuse batches, once it has said so.
	recheckBatches = time.Minute
)

// group is group commit for one stream. A server with no replicas syncs each
// message by itself, but an atomic batch once. So when many writes wait, they go
// as one batch. No write ever waits for others to come: it waits only while the
// server is at work on earlier ones.
//
// Every write must have a fence or a message id. When a batch is refused or gets
// no answer, its writes are sent again singly, and that is what keeps one from
// being stored twice. So one stale fence delays the rest and fails only its own.
//
// The server republishes and delivers on the goroutine that stores, and holds
// back reads of messages during a batch. So nobody sees a message of a batch
// before the sync. Only a stream's state, its last sequence and count, runs ahead.
type group struct {
	store  *Store
	stream string

	mu       sync.Mutex
	allowed  bool      // the stream takes batches
	askedAt  time.Time // when it was last asked
	singles  int       // in flight
	batching bool      // a batch is in flight
	queue    []*write
}

// write is a message that has had to queue.
type write struct {
	ctx  context.Context
	msg  *nats.Msg        // with a header of its own, since its sender may give up
	done chan writeResult // has room for the one result
}

type writeResult struct {
	seq uint64
	err error
}

// publish is one attempt to store a message.
func (g *group) publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	// Writers of the system log race each other, so their fences are often stale.
	if len(msg.Data) > maxBatchedBytes || sessionOf(msg.Subject) == SystemLog {
		return g.store.publishOnce(ctx, msg)
	}
	w := g.join(ctx, msg)
	if w == nil {
		defer g.finishSingle()
		return g.store.publishOnce(ctx, msg)
	}
	select {
	case result := <-w.done:
		return result.seq, result.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// join queues the message, or returns nil if the caller should send it at once.
func (g *group) join(ctx context.Context, msg *nats.Msg) *write {
	g.mu.Lock()
	defer g.mu.Unlock()
	busy := g.batching || g.singles >= maxSingles
	if busy && !g.allowed && time.Since(g.askedAt) > recheckBatches {
		g.askedAt = time.Now()
		go g.askStream()
	}
	if !busy || !g.allowed {
		g.singles++
		return nil
	}
	w := &write{
		ctx:  ctx,
		msg:  &nats.Msg{Subject: msg.Subject, Header: maps.Clone(msg.Header), Data: msg.Data},
		done: make(chan writeResult, 1),
	}
	g.queue = append(g.queue, w)
	g.dispatch()
	return w
}

// askStream finds out whether the stream takes batches. A server that has never
// heard of them would store their messages one by one, and answer only the last.
func (g *group) askStream() {
	ctx, cancel := context.WithTimeout(context.Background(), recheckBatches)
	defer cancel()
	info, err := g.store.info(ctx, g.stream, "", 0)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.allowed = err == nil && info.Config.AllowBatches
}

// dispatch sends whatever may go now. The caller holds the lock.
func (g *group) dispatch() {
	switch {
	case g.batching:
	case len(g.queue) >= minBatch:
		g.batching = true
		go g.sendBatch(g.takeBatch())
	default:
		for len(g.queue) > 0 && g.singles < maxSingles {
			g.startSingle(g.queue[0])
			g.queue = slices.Delete(g.queue, 0, 1)
		}
	}
}

// takeBatch leaves out the writes whose senders have given up. The caller holds the lock.
func (g *group) takeBatch() (batch []*write, bytes int) {
	taken := 0
	for _, w := range g.queue {
		if len(batch) == maxBatch || bytes >= maxBatchBytes {
			break
		}
		taken++
		if w.ctx.Err() == nil {
			batch = append(batch, w)
			bytes += len(w.msg.Data)
		}
	}
	g.queue = slices.Delete(g.queue, 0, taken)
	return batch, bytes
}

// startSingle is called with the lock held.
func (g *group) startSingle(w *write) {
	g.singles++
	go func() {
		seq, err := g.store.publishOnce(w.ctx, w.msg)
		g.finishSingle()
		w.done <- writeResult{seq, err}
	}()
}

func (g *group) finishSingle() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.singles--
	g.dispatch()
}

func (g *group) sendBatch(batch []*write, bytes int) {
	var first uint64
	// A server that runs out of room in the middle of a batch does not sync the part that it has stored.
	if _, full := g.store.usage.check(bytes, RoomForOutput); full == nil && len(batch) > 1 {
		first = g.storeBatch(batch)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.batching = false
	for i, w := range batch {
		if first == 0 {
			g.startSingle(w)
		} else {
			w.done <- writeResult{seq: first + uint64(i)}
		}
	}
	g.dispatch()
}

// storeBatch returns the sequence of the batch's first message, which the others
// follow with no gap. After zero, any of them may or may not be stored.
func (g *group) storeBatch(batch []*write) (first uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	id := ulid.Make().String()
	numbered := func(n int) *nats.Msg {
		msg := batch[n-1].msg
		header := maps.Clone(msg.Header)
		header.Set("Nats-Batch-Id", id)
		header.Set("Nats-Batch-Sequence", strconv.Itoa(n))
		return &nats.Msg{Subject: msg.Subject, Header: header, Data: msg.Data}
	}
	for n := 1; n < len(batch); n++ {
		if g.store.nc.PublishMsg(numbered(n)) != nil {
			return 0
		}
	}
	last := numbered(len(batch))
	last.Header.Set("Nats-Batch-Commit", "1")
	ack, err := g.store.requestAck(ctx, last)
	if err != nil || ack.Count != uint64(len(batch)) {
		return 0
	}
	return ack.Seq - ack.Count + 1
}
