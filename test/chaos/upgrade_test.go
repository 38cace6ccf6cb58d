//go:build interop

package chaos

import (
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// TestUpgradeAndRollBack replaces one process at a time under load, on the
// release's nats.conf. No fault excuses a lost turn, so none may be lost.
func TestUpgradeAndRollBack(t *testing.T) {
	old := testbed.BuildRelease(t)
	owner, edge := harness.Program(t, "./cmd/owner"), harness.Program(t, "./cmd/edge")
	r, e := run(t, plan{
		seed: *seed, edges: chosenEdges(t, *onlyEdges), owner: old.Owner, release: old,
		lanes: 1, pace: 4, store: 256 << 20, drain: 30 * time.Second, settle: harness.Patience,
		faults: func(r *Run) {
			r.replace(r.owners, owner)
			r.replace(r.edges, edge)
			// Now that every owner can adopt, a crash costs nothing either.
			r.progress(24)
			r.blackout(r.deck(1).rng, r.owners)
			r.progress(60)
			r.replace(r.edges, old.Edge)
			r.replace(r.owners, old.Owner)
			r.progress(24)
		},
	})
	if f := judge(t, r, e); f.Adopted == 0 || f.Lost > 0 {
		t.Errorf("%d turns were adopted, and %d lost", f.Adopted, f.Lost)
	}
}

// replace gives programs another build, one at a time.
func (r *Run) replace(programs []*testbed.Program, path string) {
	for _, p := range programs {
		r.progress(24)
		if status := p.Stop(); status != 0 {
			r.T.Errorf("%s exited with %d", p.Name, status)
		}
		p.Install(path)
		p.Start()
		p.Ready()
	}
}
