package client

import (
	"context"
	"time"

	"github.com/belay/belay/streams"
)

// departTimeout bounds an edge's last writes. If they fail, it is taken for killed.
const departTimeout = 2 * time.Second

// handOver passes on an outlet whose delivery here was cut short by a stop. It does
// not wait for the other deliveries to end: asked about this one, the edge says no.
func (p *dispatcher) handOver(at streams.Outlet) {
	p.rings.close() // or the ring might come back here
	p.direct.store.HandOver(at)
}

// depart spares the other edges, and this one's successor, the wait that tells a
// dead edge from a slow one. It needs every delivery here to have ended.
func (p *dispatcher) depart(ctx context.Context, kind string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), departTimeout)
	defer cancel()
	if err := p.direct.store.Depart(ctx, p.id); err != nil {
		p.log.Warn("cannot record a clean stop, so other edges will wait a few seconds to take over", "error", err)
		return
	}
	// A ring that came here during the stop was dropped.
	marked, _ := p.direct.store.Marked(ctx, kind)
	elsewhere := p.heldElsewhere(ctx)
	for _, at := range marked {
		if elsewhere[at] == "" {
			p.direct.store.HandOver(at)
		}
	}
	_ = p.direct.store.ForgetDepartures(ctx) // the next edge to stop tries again
}
