package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// BenchmarkGroupCommit is fenced appends alone, to a log that takes batches and to one that does not.
func BenchmarkGroupCommit(b *testing.B) {
	b.Run("embedded", func(b *testing.B) { compareAppends(b, inProcess(b), 1) })
	b.Run("three-nodes", func(b *testing.B) {
		c := testbed.StartDirect(b, 20<<30)
		compareAppends(b, c.Connect(c.Direct(localcluster.Owner)), 3)
	})
}

func compareAppends(b *testing.B, nc *nats.Conn, replicas int) {
	harness.Must(b, newStore(b, nc).Provision(b.Context(), replicas))
	for b.Loop() {
		for _, sessions := range []int{4, 24, 100, 1000} {
			var single, batched load
			for range 2 {
				single.run(b, appenders(b, nc, sessions, false), time.Second/2)
				batched.run(b, appenders(b, nc, sessions, true), time.Second/2)
			}
			b.Logf("%4d sessions: %5.0f appends/s singly, p50 %.1f ms; %5.0f in batches, p50 %.1f ms",
				sessions, single.rate(), single.turns.percentile(50), batched.rate(), batched.turns.percentile(50))
			b.ReportMetric(batched.rate()/single.rate(), fmt.Sprint(sessions, "-batched/single"))
		}
	}
	b.ReportMetric(0, "ns/op")
}

func newStore(b *testing.B, nc *nats.Conn) *streams.Store {
	store, err := streams.New(nc, harness.Patience)
	harness.Must(b, err)
	b.Cleanup(store.Close)
	return store
}

// appenders are new sessions on a new store, since a store remembers whether the log takes batches.
func appenders(b *testing.B, nc *nats.Conn, sessions int, batches bool) (all []work) {
	js, err := jetstream.New(nc)
	harness.Must(b, err)
	log, err := js.Stream(b.Context(), "BELAY_LOG")
	harness.Must(b, err)
	cfg := log.CachedInfo().Config
	cfg.AllowAtomicPublish = batches
	_, err = js.UpdateStream(b.Context(), cfg)
	harness.Must(b, err)
	store := newStore(b, nc)
	_, err = store.Shards(b.Context())
	harness.Must(b, err)
	for range sessions {
		commit := events.Commit{MinWriter: 1, Session: client.NewID(), Holder: client.NewID()}
		var last streams.Record
		var seq uint64
		all = append(all, func(ctx context.Context) (err error) {
			seq++
			commit.Prev = last.Hash
			commit.Events = []events.Event{events.NewEvent(seq, 1, time.Now().UTC(), events.Notice{Text: "hello"})}
			last, err = store.Append(ctx, last.Position, streams.Cursor{}, commit)
			return err
		})
	}
	return all
}
