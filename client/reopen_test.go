package client_test

import (
	"errors"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestReopenedSessionHasTheRightsOfItsNewClient(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	ctx := harness.Context(t)
	kim := r.User("kim", events.Driver)
	created, err := kim.Open(ctx, events.Spec{})
	harness.Must(t, err)
	opened, err := r.Client.Session(ctx, created.ID())
	harness.Must(t, err)

	if _, err := r.User("lee", events.Driver).Reopen(ctx, opened); !errors.Is(err, events.ErrForbidden) {
		t.Errorf("someone who may not read the session reopened it with %v", err)
	}
	reopened, err := kim.Reopen(ctx, opened)
	harness.Must(t, err)
	_, err = reopened.Submit(ctx, client.Input{Text: "hello"})
	harness.Must(t, err)
	ended := func(state *events.State) bool { return state.Generation == 1 && !state.HasWork() }
	harness.Until(t, opened, "the turn", ended)
	if by := harness.Turn(t, opened, 1).Admission.By; by.User != "kim" {
		t.Errorf("the prompt is from %v", by)
	}
}
