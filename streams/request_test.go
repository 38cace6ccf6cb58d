package streams_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestAStreamThatIsAwayDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	appendTo(t, r.Store, streams.Record{}, "s", events.Notice{})
	harness.Must(t, jetStream(t, r).DeleteStream(t.Context(), "BELAY_SNAPSHOTS"))
	var requests atomic.Int64
	nc := r.Connect()
	_, err := nc.Subscribe("$JS.API.STREAM.MSG.GET.BELAY_SNAPSHOTS", func(*nats.Msg) { requests.Add(1) })
	harness.Must(t, errors.Join(err, nc.Flush()))

	ctx, cancel := context.WithCancel(harness.Context(t))
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	for range 300 {
		readers.Go(func() { _, _ = r.Store.Snapshot(ctx, "s") })
	}
	harness.Eventually(t, "the readers to be retrying", func() bool { return requests.Load() > 600 })
	if head, err := r.Store.Head(ctx, "s"); err != nil || head.Log == 0 {
		t.Errorf("the log's head is %d: %v", head.Log, err)
	}
}

// JetStream gives one code both for a stream at its limit and for a server that is shutting down.
func TestAClosedStoreIsNotCalledFull(t *testing.T) {
	t.Parallel()
	for description, want := range map[string]error{
		"store is closed":        events.ErrUnavailable,
		"maximum bytes exceeded": events.ErrStoreFull,
	} {
		r := rig.NewPlain(t, 1)
		harness.Must(t, jetStream(t, r).DeleteStream(t.Context(), "BELAY_BLOBS"))
		nc := r.Connect()
		_, err := nc.Subscribe("belay.blob.>", func(m *nats.Msg) {
			_ = m.Respond(fmt.Appendf(nil, `{"error":{"code":503,"err_code":10077,"description":%q}}`, description))
		})
		harness.Must(t, err)
		store, err := streams.New(nc, 50*time.Millisecond)
		harness.Must(t, err)
		if _, err := store.PutBlob(t.Context(), "s", []byte("x")); !errors.Is(err, want) {
			t.Errorf("%q became %v", description, err)
		}
		store.Close()
	}
}
