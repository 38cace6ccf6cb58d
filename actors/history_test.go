package actors_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// A server answers "no such message" for one that it cannot read.
func TestATurnThatIsMissingFromHistoryIsCalledDamage(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	s := r.Session("s")
	run(t, s, "", "hello")
	v, err := recovery.Load(ctx, r.Store, s.ID())
	harness.Must(t, err)
	// A command of no consequence, so that the turn's ending is not the log's last commit.
	_, err = s.Configure(ctx, events.Change{Title: "a title"})
	harness.Must(t, err)
	js, err := jetstream.New(r.Connect())
	harness.Must(t, err)
	log, err := js.Stream(ctx, "BELAY_LOG")
	harness.Must(t, err)
	harness.Must(t, log.DeleteMsg(ctx, v.At.Turn))

	if _, err := actors.History(ctx, r.Store, s.ID(), v.At.Turn, v.State.Tip, 0); !errors.Is(err, events.ErrCorrupt) {
		t.Errorf("the agent's history: %v", err)
	}
	for _, c := range []events.Command{{Kind: events.KindUndo, Count: 1}, {Kind: events.KindRetry}} {
		if _, err := s.Control(ctx, c); !errors.Is(err, events.ErrCorrupt) {
			t.Errorf("%s: %v", c.Kind, err)
		}
	}
	if _, err := s.ForkAt(ctx, "", "fork", v.State.Tip); !errors.Is(err, events.ErrCorrupt) {
		t.Errorf("a fork at that turn: %v", err)
	}
}
