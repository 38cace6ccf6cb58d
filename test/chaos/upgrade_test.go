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
	replace := func(r *Run, programs []*testbed.Program, path string) {
		for _, p := range programs {
			r.progress(24)
			if status := p.Stop(); status != 0 {
				t.Errorf("%s exited with %d", p.Name, status)
			}
			p.Install(path)
			p.Start()
			p.Ready()
		}
	}
	r, e := run(t, plan{
		seed: *seed, edges: chosenEdges(t, *onlyEdges), owner: old.Owner, release: old,
		lanes: 1, pace: 4, store: 256 << 20, drain: 30 * time.Second, settle: harness.Patience,
		faults: func(r *Run) {
			replace(r, r.owners, owner)
			replace(r, r.edges, edge)
			// Now that every owner can adopt, a crash costs nothing either.
			r.progress(24)
			r.blackout(r.deck(1).rng, r.owners)
			r.progress(60)
			replace(r, r.edges, old.Edge)
			replace(r, r.owners, old.Owner)
			r.progress(24)
		},
	})
	if f := judge(t, r, e); f.Adopted == 0 || f.Lost > 0 {
		t.Errorf("%d turns were adopted, and %d lost", f.Adopted, f.Lost)
	}
}
