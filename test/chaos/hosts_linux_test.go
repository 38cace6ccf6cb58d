//go:build interop

package chaos

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/deploy"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

var (
	lasting = flag.Duration("for", 0, "make TestHosts a long run, with faults for this long")
	calm    = flag.Duration("calm", 30*time.Second, "how long only edges are hit, in each round of a long TestHosts")
	upgrade = flag.Bool("upgrade", false, "start TestHosts on the last release, with its one shard, and upgrade it")
)

// TestHosts is the chaos test with every program on a host of its own.
func TestHosts(t *testing.T) {
	if !testbed.Enclose(t) {
		return
	}
	p := plan{
		seed: *seed, edges: slices.Clone(joined), owner: harness.Program(t, "./cmd/owner"), hosts: true,
		lanes: 1, pace: 2, store: 64 << 20, shards: 4, settle: 2 * harness.Patience,
	}
	if *onlyEdges != "" {
		p.edges = chosenEdges(t, *onlyEdges)
	}
	faults := shortHostFaults
	if *lasting > 0 {
		faults = longHostFaults
		p.edges = append(p.edges, bulkEdge)
		p.pace = 0.5
		p.store += int64(lasting.Minutes() * (256 << 20))
	}
	p.faults = faults
	if *upgrade {
		p.release = testbed.BuildRelease(t)
		p.owner = p.release.Owner
		p.shards = 0
		p.drain = 30 * time.Second
		p.faults = func(r *Run) {
			r.play(r.deck(0, fault{"upgrade from the last release", upgradeEverything}))
			faults(r)
		}
	}
	r, e := run(t, p)
	f := judge(t, r, e)
	if *onlyEdges != "" || t.Failed() {
		return
	}
	if f.Adopted == 0 || f.Background == 0 || f.Rewinds == 0 {
		t.Fatal("the run tested too little: it has no adopted turn, no turn that an agent began, or no rewind")
	}
	t.Run("the checker notices", func(t *testing.T) { testDoctoredWork(t, e) })
}

// shortHostFaults has each kind of fault that only hosts can have.
func shortHostFaults(r *Run) {
	r.progress(24)
	owners := r.deck(1, networkFaults("an owner", hostOf(anyOwner), pastGrace)[:3]...)
	others := r.deck(2, slices.Concat(networkFaults("a node", hostOf(anyNode), time.Second)[3:], []fault{fillDisk})...)
	playAll := func(d *deck) func() {
		return func() {
			for range d.cards {
				r.play(d)
			}
		}
	}
	r.together(playAll(owners), playAll(others))
	r.progress(24)
	r.play(r.deck(3, damageNode))
	r.progress(24)
}

// longHostFaults plays rounds. In each, faults of nodes, owners and edges overlap. Then one
// fault hits the whole cluster. Then only edges are hit for a while, and most inputs get through.
func longHostFaults(r *Run) {
	nodes, owners := r.deck(1, hostNodeFaults...), r.deck(2, hostOwnerFaults...)
	edges, whole := r.deck(3, r.edgeFaults()...), r.deck(4, append(slices.Clone(wholeProcessFaults), damageNode)...)
	var over atomic.Bool
	meanwhile := func(d *deck, gap time.Duration) func() {
		return func() {
			for !over.Load() {
				r.play(d)
				r.hold(d.rng, gap)
			}
		}
	}
	for end := time.Now().Add(*lasting); time.Now().Before(end); {
		r.progress(100)
		over.Store(false)
		r.together(meanwhile(owners, 2*time.Second), meanwhile(edges, 200*time.Millisecond), func() {
			defer over.Store(true)
			for i := 0; i < 3 && time.Now().Before(end); i++ {
				r.play(nodes)
				r.progress(100)
				r.hold(nodes.rng, 5*time.Second)
			}
		})
		r.play(whole)
		r.progress(100)
		over.Store(false)
		r.together(meanwhile(edges, 200*time.Millisecond), func() {
			defer over.Store(true)
			pause(r.T.Context(), min(*calm, time.Until(end)))
		})
	}
}

// upgradeEverything takes one process at a time, in the manual's order. Then the edges that need the new version join.
func upgradeEverything(r *Run, _ *rand.Rand) {
	harness.Must(r.T, os.WriteFile(filepath.Join(r.Cluster.Dir, "nats.conf"), deploy.NATSConf, 0o600))
	for _, node := range r.Cluster.Servers {
		r.progress(8)
		node.Stop()
		node.Start()
		node.Ready()
	}
	r.replace(r.edges, harness.Program(r.T, "./cmd/edge"))
	r.replace(r.owners, harness.Program(r.T, "./cmd/owner"))
	r.Cluster.Release = nil
	r.join(slices.DeleteFunc(slices.Clone(r.plan.edges), func(e Edge) bool { return !e.Unreleased }))
}
