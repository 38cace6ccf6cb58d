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
	js, err := jetstream.New(r.Connect())
	harness.Must(t, err)
	log, err := js.Stream(ctx, "BELAY_LOG")
	harness.Must(t, err)
	harness.Must(t, log.DeleteMsg(ctx, v.At.Turn))

	if _, err := actors.History(ctx, r.Store, s.ID(), v.At.Turn, v.State.Tip, 0); !errors.Is(err, events.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}
