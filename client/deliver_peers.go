package client

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/streams"
)

// held answers another edge's sweep.
func (p *dispatcher) held() (outlets []streams.Outlet) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, w := range p.workers {
		if w.claimed {
			outlets = append(outlets, at)
		}
	}
	return outlets
}

// heldElsewhere lets a sweep pass over what other edges are delivering for, at one
// question for each edge. Otherwise every edge would ask about every busy outlet, and
// more edges would not mean less work for each. What it leaves out is asked about singly.
func (p *dispatcher) heldElsewhere(ctx context.Context) map[streams.Outlet]bool {
	p.mu.Lock()
	peers := slices.Collect(maps.Keys(p.peers))
	p.mu.Unlock()
	elsewhere := map[streams.Outlet]bool{}
	for _, edge := range peers {
		held, _ := p.direct.store.HeldBy(ctx, edge)
		for _, at := range held {
			elsewhere[at] = true
		}
		if len(held) == 0 {
			p.mu.Lock()
			delete(p.peers, edge)
			p.mu.Unlock()
		}
	}
	return elsewhere
}
