package client_test

import (
	"context"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func boundInMidTurn(t *testing.T, r *rig.Rig) *client.Session {
	t.Helper()
	s := r.Session("s")
	bindForTest(t, s)
	_, err := s.Submit(harness.Context(t), client.Input{Text: "[hang]"})
	harness.Must(t, err)
	harness.Until(t, s, "the turn", (*events.State).Running)
	return s
}

// A successor's first sweep must be enough: an edge that is merely silent is not replaced before the third.
func TestCleanStopLeavesNothingToWaitFor(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	s := boundInMidTurn(t, r)

	rung := make(chan streams.Outlet, 8)
	stopHearing, err := r.Store.OnHandOver("test", func(o streams.Outlet) { rung <- o })
	harness.Must(t, err)
	defer stopHearing()
	holding, stop := context.WithCancel(ctx)
	harness.Must(t, r.Client.Deliver(holding, "test", func(ctx context.Context, _ *client.Delivery) error {
		stop()
		return ctx.Err()
	}))

	select {
	case at := <-rung:
		cursor, err := r.Store.Cursors().Get(ctx, at.Key())
		harness.Must(t, err)
		if departed, err := r.Store.Departed(ctx, cursor.Value.Edge); !departed || at.Session != s.ID() {
			t.Errorf("%+v was handed over, and its edge's stop is not recorded: %v", at, err)
		}
	case <-ctx.Done():
		t.Fatal("the binding was not handed over")
	}
}

func TestAStoppedEdgesLastSaveDoesNotCostASweep(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	boundInMidTurn(t, r)
	var marked []streams.Outlet
	harness.Eventually(t, "the marker", func() bool {
		marked, _ = r.Store.Marked(ctx, "test")
		return len(marked) == 1
	})
	cursor := streams.Progress{Outlet: marked[0], Edge: "stopping"}
	revision, err := r.Store.Cursors().Put(ctx, cursor.Key(), 0, cursor)
	harness.Must(t, err)
	// The save lands after its successor has read the cursor. Any later one is fenced.
	letGo := func(streams.Outlet) bool {
		_, _ = r.Store.Cursors().Put(ctx, cursor.Key(), revision, cursor)
		return false
	}
	stopAnswering, err := r.Store.OnOutletQueries("stopping", letGo, func() []streams.Outlet { return nil })
	harness.Must(t, err)
	defer stopAnswering()

	holding, stop := context.WithCancel(ctx)
	sweeps := 0
	onlyOneSweep := func() bool {
		sweeps++
		if sweeps > 1 {
			<-holding.Done()
		}
		return false
	}
	harness.Must(t, r.Client.DeliverWith(holding, "test", client.DeliverOptions{Busy: onlyOneSweep},
		func(context.Context, *client.Delivery) error {
			stop()
			return nil
		}))
	if ctx.Err() != nil {
		t.Error("the binding was left for the next sweep")
	}
}

func TestAwaitReadsOnPastTheEndOfATurn(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	s := r.Session("s")
	bindForTest(t, s)
	holding, stop := context.WithCancel(ctx)
	var got events.Event
	harness.Must(t, r.Client.Deliver(holding, "test", func(ctx context.Context, d *client.Delivery) (err error) {
		defer stop()
		for err == nil {
			_, err = d.Next(ctx)
		}
		if _, err := s.Submit(ctx, client.Input{Text: "later"}); err != nil {
			return err
		}
		got, err = d.Await(ctx)
		return err
	}))
	if _, queued := got.Body.(events.InputQueued); !queued {
		t.Errorf("the event that came is %+v", got)
	}
}
