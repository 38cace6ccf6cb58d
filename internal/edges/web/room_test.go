package web

import (
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestTheGoClientWaitsForRoom(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	ctx := harness.Context(t)
	session, err := s.edge.Client(events.Operator).Open(ctx, events.Spec{})
	harness.Must(t, err)
	free := s.edge.Crowd(session)
	uploaded := make(chan error)
	go func() {
		_, err := session.Upload(ctx, client.File{Name: "large", Data: make([]byte, 4<<20)})
		uploaded <- err
	}()
	harness.Eventually(t, "a second refusal", func() bool { return s.edge.Metric("belay_http_bodies_refused_total") >= 2 })
	if r, err := session.Run(ctx, client.Input{Text: "hello"}); err != nil || r.Outcome != events.Completed {
		t.Errorf("a turn meanwhile gave %+v, %v", r, err)
	}
	free()
	harness.Must(t, <-uploaded)
	harness.Eventually(t, "all the room to be free", func() bool { return s.edge.Metric("belay_http_body_bytes") == 0 })
}
