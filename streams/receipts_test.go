package streams_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// index adds the receipts numbered from after up to total.
func index(t *testing.T, r *rig.Rig, after, total uint64) error {
	var receipts []events.Receipt
	for n := after; n < total; n++ {
		receipts = append(receipts, events.Receipt{Admission: fmt.Sprint(n), Seq: 3 * n})
	}
	return r.Store.IndexReceipts(t.Context(), "s", after, receipts)
}

func wantIndex(t *testing.T, r *rig.Rig, want uint64) {
	t.Helper()
	n := uint64(0)
	count, err := r.Store.ReceiptIndex(t.Context(), "s", func(e streams.IndexEntry) {
		if e != (streams.IndexEntry{Key: streams.ReceiptKey(fmt.Sprint(n)), Seq: 3 * n}) {
			t.Fatalf("entry %d is %+v", n, e)
		}
		n++
	})
	if count != want || n != want || err != nil {
		t.Fatalf("the index counts %d and has %d entries, want %d: %v", count, n, want, err)
	}
}

func TestIndexGrowsAcrossPagesWhoeverWrites(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	wantIndex(t, r, 0)
	after := uint64(0)
	for _, total := range []uint64{2, 2047, 2048, 2049, 9000} {
		var writers errgroup.Group
		for _, span := range [][2]uint64{{after, total}, {0, total}, {0, total - 1}, {0, 1}} {
			writers.Go(func() error { return index(t, r, span[0], span[1]) })
		}
		harness.Must(t, writers.Wait())
		wantIndex(t, r, total)
		after = total
	}
}

func TestIndexNeverVouchesForAGap(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), t.Context()
	js := jetStream(t, r)
	stream, err := js.Stream(ctx, "BELAY_RECEIPTS")
	harness.Must(t, errors.Join(err, index(t, r, 0, 7000)))

	harness.Must(t, stream.Purge(ctx, jetstream.WithPurgeSubject("belay.rcpt.s.page.1")))
	wantIndex(t, r, 2048)

	_, err = js.Publish(ctx, "belay.rcpt.s.head", []byte("not a head at all"))
	harness.Must(t, err)
	wantIndex(t, r, 0)
	harness.Must(t, index(t, r, 0, 5000))
	wantIndex(t, r, 5000)

	harness.Must(t, stream.Purge(ctx))
	if err := index(t, r, 5000, 5001); !errors.Is(err, streams.ErrIndexBehind) {
		t.Errorf("adding to an emptied index gave %v", err)
	}
}
