package actors_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestOldInputIsKnownAfterEveryCacheIsLost(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner, s := r.Owner(actors.Config{}), r.Session("s")
	first := run(t, s, "old", "hello")
	for _, restart := range []bool{false, true} {
		for range 100 {
			control(t, s, events.Command{Kind: events.KindOpen})
		}
		if restart {
			owner.Kill()
		}
		purge(t, r, "BELAY_RECEIPTS", "BELAY_SNAPSHOTS")
		if restart {
			r.Owner(actors.Config{})
		}
		again := run(t, r.Session("s"), "old", "hello")
		for range 40 {
			control(t, s, events.Command{Kind: events.KindOpen})
		}
		state, err := s.State(t.Context())
		if err != nil || again != first || state.Generation != 1 {
			t.Fatalf("got %+v at generation %d, want %+v: %v", again, state.Generation, first, err)
		}
		harness.Eventually(t, "the index to be rebuilt", func() bool { n, _ := r.Store.Indexed(t.Context(), s.ID()); return n == state.Evicted })
	}
}

// A holder that took the session over learns the index's keys once it is busy.
// An index that has lost an entry must not make an old input look new.
func TestABusyHolderKnowsOldInputs(t *testing.T) {
	t.Parallel()
	for _, lose := range []bool{false, true} {
		r := rig.New(t)
		owner, s := r.Owner(actors.Config{}), r.Session("s")
		first := run(t, s, "old", "hello")
		open := func(times int) {
			for range times {
				control(t, s, events.Command{Kind: events.KindOpen})
			}
		}
		open(100)
		harness.Must(t, owner.Drain(t.Context()))
		if lose {
			purge(t, r, "BELAY_RECEIPTS")
		}
		r.Owner(actors.Config{})
		open(60)
		again := run(t, r.Session("s"), "old", "hello")
		open(1)
		if state, err := s.State(t.Context()); err != nil || again != first || state.Generation != 1 {
			t.Fatalf("got %+v at generation %d, want %+v: %v", again, state.Generation, first, err)
		}
	}
}

// After a restore there is no index, and the inbox is read again from its start.
func TestAnInboxOfRepeatsDoesNotFoldTheLogForEach(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner, s := r.Owner(actors.Config{}), r.Session("s")
	open := func(n int) events.Command { return events.Command{Kind: events.KindOpen, InputID: strconv.Itoa(n)} }
	for n := range 90 {
		control(t, s, open(n))
	}
	harness.Must(t, owner.Drain(t.Context()))
	purge(t, r, "BELAY_RECEIPTS")
	for n := range 30 {
		_, err := s.Post(t.Context(), open(n))
		harness.Must(t, err)
	}
	before, err := s.State(t.Context())
	harness.Must(t, err)

	nc := r.Connect()
	reads, err := nc.SubscribeSync("$JS.API.STREAM.MSG.GET.BELAY_LOG")
	harness.Must(t, errors.Join(err, nc.Flush()))
	r.Owner(actors.Config{})
	harness.Until(t, s, "the claim and the repeats", func(now *events.State) bool { return now.Seq == before.Seq+31 })
	harness.Must(t, nc.Flush())
	if n, _, _ := reads.Pending(); n > 6*90 {
		t.Errorf("a log of about 90 commits took %d reads", n)
	}
}

func purge(t *testing.T, r *rig.Rig, streams ...string) {
	for _, name := range streams {
		stream, err := jetStream(t, r).Stream(t.Context(), name)
		harness.Must(t, err)
		harness.Must(t, stream.Purge(t.Context()))
	}
}
