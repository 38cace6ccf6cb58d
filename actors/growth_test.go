package actors_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// lastUpdate is a call as a reader who knows only tool.updated has it in the end.
func lastUpdate(t *testing.T, s *client.Session) (last events.Tool) {
	t.Helper()
	for e, err := range s.Events(t.Context(), 0) {
		harness.Must(t, err)
		if updated, ok := e.Body.(events.ToolUpdated); ok {
			last = updated.Tool
		}
	}
	whole, err := client.Whole(t.Context(), s, last)
	harness.Must(t, err)
	whole.Status = last.Status
	return whole
}

func TestGrowingOutputIsStoredOnce(t *testing.T) {
	t.Parallel()
	const size = 100_000
	r := rig.New(t)
	r.Owner(actors.Config{MaxTurnOutput: 3 * size})
	s := r.Session("s")
	if got := run(t, s, "", "[grow 100000 100 0]"); got.Reply != "built" {
		t.Fatalf("got %+v", got)
	}
	if call := lastUpdate(t, s); call.Output != fakeagent.Log(size) || call.Status != events.ToolCompleted {
		t.Errorf("the call ended as %s with %d bytes", call.Status, len(call.Output))
	}
	var stored uint64
	for info := range jetStream(t, r).ListStreams(t.Context()).Info() {
		stored += info.State.Bytes
	}
	if stored < 2*size || stored > 4*size {
		t.Errorf("the store has %d bytes", stored)
	}
}

func TestGrowingOutputIsSeenAndOutlivesItsTurn(t *testing.T) {
	t.Parallel()
	log := fakeagent.Log(70_000)
	for _, ending := range []string{"stopped", "lost"} {
		r := rig.New(t)
		owner := r.Owner(actors.Config{})
		s := r.Session("s")
		submit(t, s, "a", "[grow 70000 20 0] hang")
		harness.Until(t, s, "the output", func(s *events.State) bool {
			return s.Turn != nil && len(s.Turn.Parts) > 0 && strings.HasSuffix(s.Turn.Parts[0].Text, log)
		})
		if ending == "stopped" {
			control(t, s, events.Command{Kind: events.KindCancel})
		} else {
			owner.Kill()
			r.Owner(actors.Config{})
		}
		_, err := s.Wait(harness.Context(t), "a")
		harness.Must(t, err)
		if call := lastUpdate(t, s); call.Output != log || call.Status != events.ToolFailed {
			t.Errorf("%s: the call ended as %s with %d bytes", ending, call.Status, len(call.Output))
		}
	}
}
