package recovery_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/lossy"
)

func TestMain(m *testing.M) { harness.Main(m) }

// through returns a reader whose incoming messages pass by drop.
func through(t *testing.T, r *rig.Rig, s *client.Session, drop func(subject string) bool) *recovery.Reader {
	url := lossy.Proxy(t, r.Server.URL, func(subject string, _ []byte) bool { return drop(subject) })
	nc, err := nats.Connect(url, nats.Token(r.Server.Token))
	harness.Must(t, err)
	t.Cleanup(nc.Close)
	store, err := streams.New(nc, 0)
	harness.Must(t, err)
	t.Cleanup(store.Close)
	return recovery.NewReader(store, streams.Address{Pool: "default", Session: s.ID()})
}

func live(subject string) bool { return strings.HasPrefix(subject, "belay.live.") }

func TestLongGapResyncsWithOnlyWhatWasUnseen(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	s := r.Session("s")
	_, err := s.Submit(ctx, client.Input{Text: "[hang]"})
	harness.Must(t, err)
	harness.Until(t, s, "some text", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() != "" })
	reader := through(t, r, s, live)
	jumper, err := reader.Follow(ctx, false)
	harness.Must(t, err)
	defer jumper.Close()
	plodder, err := reader.Follow(ctx, true)
	harness.Must(t, err)
	defer plodder.Close()

	for range 520 {
		_, err := s.Control(ctx, events.Command{Kind: events.KindOpen})
		harness.Must(t, err)
	}
	_, err = s.Control(ctx, events.Command{Kind: events.KindCancel})
	harness.Must(t, err)
	for _, text := range []string{"missed", "[ask] ls"} {
		_, err = s.Submit(ctx, client.Input{Text: text})
		harness.Must(t, err)
	}
	harness.Gates(t, s, 1)

	u, err := jumper.Next(ctx)
	harness.Must(t, err)
	var got []string
	for _, m := range u.Missed {
		got = append(got, fmt.Sprintf("%d %v %q %s", m.Turn.Generation, m.Started, m.Turn.Reply(), m.Turn.Outcome))
	}
	if want := `1 false "" cancelled; 2 true "echo: missed" completed; 3 true "" `; !u.Resync || strings.Join(got, "; ") != want || len(jumper.State().Gates) != 1 {
		t.Errorf("resync %v with %q", u.Resync, got)
	}
	for seq := plodder.State().Seq; seq < jumper.State().Seq; seq++ {
		if u, err := plodder.Next(ctx); err != nil || u.Event.Seq != seq+1 {
			t.Fatalf("after event %d came %+v, %v", seq, u, err)
		}
	}
}

func TestCommandSettlesWithNoLiveMessageAtAll(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	c := events.Command{Kind: events.KindSubmit, InputID: "a", Prompt: &events.Prompt{Text: "[slow 3 30]"}, By: r.Client.Principal()}
	got, err := through(t, r, r.Session("s"), live).Send(harness.Context(t), c, recovery.Until(recovery.Settled))
	if err != nil || got.Reply != "1 2 3 " {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHistoryCostsOneReadATurn(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	s := r.Session("s")
	for range 5 {
		_, err := s.Run(ctx, client.Input{Text: "[slow 4 50]"})
		harness.Must(t, err)
	}
	v, err := recovery.Load(ctx, r.Store, s.ID())
	harness.Must(t, err)
	nc := r.Connect()
	store, err := streams.New(nc, 0)
	harness.Must(t, err)
	defer store.Close()
	_, err = store.Shards(ctx) // a store asks that once
	harness.Must(t, err)
	before := nc.Stats().OutMsgs
	generation := uint64(5)
	for past, err := range recovery.Turns(ctx, store, s.ID(), v.At.Turn) {
		if err != nil || past.Generation != generation || past.Reply() != "1 2 3 4 " {
			t.Fatalf("got %+v, %v", past, err)
		}
		generation--
	}
	if reads := nc.Stats().OutMsgs - before; generation != 0 || reads != 5 {
		t.Errorf("%d turns were left out, in %d reads", generation, reads)
	}
}

func TestSnapshotThatDoesNotFitTheLogIsIgnored(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	s := r.Session("s")
	_, err := s.Run(ctx, client.Input{Text: "hello"})
	harness.Must(t, err)
	v, err := recovery.Load(ctx, r.Store, s.ID())
	harness.Must(t, err)
	for _, log := range []uint64{1, v.At.Log, v.At.Log + 100} {
		wrong := &events.State{ID: s.ID(), Seq: 2, Head: "of another history", Generation: 99}
		_, err := r.Store.PutSnapshot(ctx, streams.Snapshot{State: wrong, At: streams.Position{Log: log}})
		harness.Must(t, err)
		if got, err := recovery.Load(ctx, r.Store, s.ID()); err != nil || got.State.Generation != 1 {
			t.Errorf("with a snapshot at %d: %+v, %v", log, got.State, err)
		}
	}
}

// A delivery that counted as a viewer while it opened would keep a notification from being sent.
func TestAnUnattendedFollowerNeverCountsAsAViewer(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	s := r.Session("s")
	var asked, watched atomic.Int32
	// Each answer to one of its reads passes here, and by then it has subscribed.
	var opening atomic.Bool
	reader := through(t, r, s, func(subject string) bool {
		if opening.Load() && !live(subject) {
			asked.Add(1)
			go func() {
				if r.Store.Watched(ctx, s.ID()) {
					watched.Add(1)
				}
				asked.Add(-1)
			}()
		}
		return false
	})
	opening.Store(true)
	f, _, err := reader.FollowUnattended(ctx, 0, 0)
	opening.Store(false)
	harness.Must(t, err)
	defer f.Close()
	harness.Eventually(t, "the answers", func() bool { return asked.Load() == 0 })
	if watched.Load() > 0 || r.Store.Watched(ctx, s.ID()) {
		t.Error("it counted as a viewer")
	}
}
