package recovery_test

import (
	"strconv"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestTheLogOutranksAnIndexThatPointsElsewhere(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), harness.Context(t)
	owner, s := r.Owner(actors.Config{}), r.Session("s")
	var receipts []events.Receipt
	for n := range 64 {
		receipt, err := s.Control(ctx, events.Command{Kind: events.KindOpen, InputID: strconv.Itoa(n)})
		harness.Must(t, err)
		receipts = append(receipts, receipt)
	}
	harness.Must(t, owner.Drain(ctx))

	// These put three receipts that were never evicted at another ending, at no ending, and past the log.
	wrong := make([]events.Receipt, 32)
	for i, seq := range []uint64{receipts[9].Seq, 1, 9999} {
		wrong[i] = events.Receipt{Admission: receipts[40+i].Admission, Seq: seq}
	}
	harness.Must(t, r.Store.IndexReceipts(ctx, s.ID(), 32, wrong))
	for n, want := range receipts {
		got, found, err := recovery.FindEvicted(ctx, r.Store, s.ID(), want.Admission, 32)
		if err != nil || found != (n < 32) || found && got != want || !found && got != (events.Receipt{}) {
			t.Errorf("receipt %d: %+v, %v, %v", n, got, found, err)
		}
	}
}
