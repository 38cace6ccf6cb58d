package client_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func bindForTest(t *testing.T, s *client.Session) {
	t.Helper()
	_, err := s.Control(t.Context(), events.Command{Kind: events.KindBind, Binding: &events.Binding{Kind: "test", Address: "thread"}})
	harness.Must(t, err)
}

func TestBusyProcessTakesFewerBindingsAndSaysWhichItHolds(t *testing.T) {
	t.Parallel()
	const bindings = 150 // of which the busy one should get 30, give or take 5
	r := rig.Up(t)
	ctx, stop := context.WithCancel(harness.Context(t))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	var sweeps, held [2]atomic.Int64
	for i := range 2 {
		busy := func() bool {
			sweeps[i].Add(1)
			return i == 0
		}
		running.Go(func() {
			_ = r.Client.DeliverWith(ctx, "test", client.DeliverOptions{Busy: busy}, func(ctx context.Context, _ *client.Delivery) error {
				held[i].Add(1)
				<-ctx.Done()
				return nil
			})
		})
	}
	harness.Eventually(t, "both to listen", func() bool { return sweeps[0].Load() > 1 && sweeps[1].Load() > 1 })
	for range bindings {
		s, err := r.Client.Open(ctx, events.Spec{})
		harness.Must(t, err)
		bindForTest(t, s)
	}
	harness.Eventually(t, "every claim", func() bool { return held[0].Load()+held[1].Load() >= bindings })
	if busy, other := held[0].Load(), held[1].Load(); busy == 0 || busy >= other {
		t.Errorf("the busy process has %d bindings, and the other %d", busy, other)
	}

	byEdge := map[string]int{}
	for cursor, err := range r.Store.Cursors().All(ctx) {
		harness.Must(t, err)
		byEdge[cursor.Value.Edge]++
	}
	for edge, want := range byEdge {
		if list, err := r.Store.HeldBy(ctx, edge); len(list) != want {
			t.Errorf("an edge with %d bindings lists %d: %v", want, len(list), err)
		}
	}
}

// The first delivery ends with news that it has not read, and the second with only a newer marker.
func TestOnlyUnreadNewsCostsAnotherClaim(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	ctx, stop := context.WithCancel(harness.Context(t))
	s := r.Session("s")
	bindForTest(t, s)
	awaitMarker := func(at streams.Outlet) (marker streams.Marker) {
		harness.Eventually(t, "the owner's last marker", func() bool {
			state, _ := s.State(ctx)
			stored, _ := r.Store.Marker(ctx, at)
			marker = stored.Value
			return state != nil && !state.HasWork() && marker.Seq == state.Seq
		})
		return marker
	}
	var claims, endings atomic.Int64
	done := make(chan error)
	go func() {
		done <- r.Client.Deliver(ctx, "test", func(ctx context.Context, d *client.Delivery) error {
			seq := d.Seq()
			for e, err := d.Next(ctx); !errors.Is(err, client.ErrCaughtUp); e, err = d.Next(ctx) {
				if err != nil {
					return err
				}
				seq = e.Seq
				if _, ended := e.Body.(events.TurnEnded); ended {
					endings.Add(1)
				}
			}
			at := streams.Outlet{Kind: "test", Session: s.ID(), Binding: d.Binding.ID}
			if claims.Add(1) == 1 {
				if _, err := s.Submit(ctx, client.Input{Text: "hello"}); err != nil {
					return err
				}
				harness.Until(t, s, "the turn", func(state *events.State) bool { return state.Generation == 1 })
			}
			return errors.Join(r.Store.Mark(ctx, s.ID(), awaitMarker(at)), d.Save(ctx, seq, nil))
		})
	}()
	harness.Eventually(t, "the outbox to empty", func() bool {
		marked, err := r.Store.Marked(ctx, "test")
		return err == nil && len(marked) == 0 && claims.Load() > 0
	})
	stop()
	harness.Must(t, <-done)
	if claims.Load() != 2 || endings.Load() != 1 {
		t.Errorf("%d claims read %d endings", claims.Load(), endings.Load())
	}
}

func TestPersonalBindingIsClaimedBesideItsPlace(t *testing.T) {
	t.Parallel()
	const sessions = 20
	r := rig.Up(t)
	ctx, stop := context.WithCancel(harness.Context(t))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	kim := events.User{Name: "kim", Role: events.Driver, Accounts: map[string]string{"test": "k"}}
	harness.Must(t, r.Client.AddUser(ctx, kim))
	c, err := r.Client.AsUser(ctx, "kim")
	harness.Must(t, err)
	for range 4 {
		running.Go(func() { _ = r.Client.Deliver(ctx, "test", readAll) })
	}
	// control returns the cursors of the place and of the personal binding, once they have its event.
	control := func(s *client.Session, command events.Command) (place, personal streams.Progress) {
		receipt, err := s.Control(ctx, command)
		harness.Must(t, err)
		harness.Eventually(t, "the deliveries", func() bool {
			for cursor, err := range r.Store.Cursors().All(ctx) {
				harness.Must(t, err)
				switch {
				case cursor.Value.Session != s.ID():
				case cursor.Value.Binding == "personal":
					personal = cursor.Value
				default:
					place = cursor.Value
				}
			}
			// The cursor of a binding that has ended is deleted.
			return personal.Seq >= receipt.Seq && (place.Seq >= receipt.Seq || command.Kind == events.KindUnbind)
		})
		return place, personal
	}
	together := 0
	for range sessions {
		s, err := c.Open(ctx, events.Spec{})
		harness.Must(t, err)
		binding := &events.Binding{Kind: "test", Address: "thread", Place: "test:thread"}
		control(s, events.Command{Kind: events.KindBind, Binding: binding})
		place, personal := control(s, events.Command{Kind: events.KindAnnounce, Prompt: &events.Prompt{Text: "news"}})
		if place.Edge == personal.Edge {
			together++
		}
		if _, personal := control(s, events.Command{Kind: events.KindUnbind, Target: place.Binding}); personal.Beside {
			t.Error("a personal binding still waits for a place that has gone")
		}
	}
	// By chance it would be a quarter. A sweep may come between the two claims now and then.
	if together < sessions*2/3 {
		t.Errorf("%d of %d sessions had both bindings on one edge", together, sessions)
	}
}

func readAll(ctx context.Context, d *client.Delivery) error {
	seq := d.Seq()
	for e, err := d.Next(ctx); !errors.Is(err, client.ErrCaughtUp); e, err = d.Next(ctx) {
		if err != nil {
			return err
		}
		seq = e.Seq
	}
	return d.Save(ctx, seq, nil)
}
