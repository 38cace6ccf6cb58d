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

// holders has the id of the edge that is delivering for each outlet.
type holders map[streams.Outlet]string

// heldElsewhere lets a sweep pass over what other edges are delivering for, at one
// question for each edge. Otherwise every edge would ask about every busy outlet, and
// more edges would not mean less work for each. What it leaves out is asked about singly.
func (p *dispatcher) heldElsewhere(ctx context.Context) holders {
	p.mu.Lock()
	peers := slices.Collect(maps.Keys(p.peers))
	p.mu.Unlock()
	elsewhere := holders{}
	for _, edge := range peers {
		held, _ := p.direct.store.HeldBy(ctx, edge)
		for _, at := range held {
			elsewhere[at] = edge
		}
		if len(held) == 0 {
			p.mu.Lock()
			delete(p.peers, edge)
			p.mu.Unlock()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.elsewhere = elsewhere
	return elsewhere
}

// passOn gives a ring to the edge that held its outlet at the last sweep, and reports
// whether that edge still does. Many rings are for such an outlet, and need no read.
func (p *dispatcher) passOn(ctx context.Context, at streams.Outlet) bool {
	p.mu.Lock()
	edge := p.elsewhere[at]
	p.mu.Unlock()
	if edge == "" {
		return false
	}
	holds, _ := p.direct.store.AskEdge(ctx, edge, at)
	return holds
}
