package client

import (
	"context"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// A session that is bound to a place usually has a personal binding of the same kind
// too, with the same news. If their rings went to two edges, each would load the session
// and be woken by every commit. So the edge that claims the place takes the personal
// binding along, with the state that it has read, and the others pass over its rings.
// If that edge does not, the sweep still finds it.

// takeAlong starts the personal delivery of a session whose place has just been claimed here.
func (p *dispatcher) takeAlong(ctx context.Context, d *Delivery) {
	if d.Binding.Place == "" {
		return
	}
	at := d.cursor.Outlet
	at.Binding = personalBinding
	p.dispatch(ctx, at, summons{rung: true, due: true, reader: d.link.reader})
}

// hasPlace reports whether a session is bound to a place on the edges that serve an outlet.
func hasPlace(state *events.State, at streams.Outlet) bool {
	return slices.ContainsFunc(state.Bindings, func(b events.Binding) bool { return b.Kind == at.Kind && b.Place != "" })
}
