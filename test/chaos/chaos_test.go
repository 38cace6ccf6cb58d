package chaos

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

var (
	seed      = flag.Uint64("seed", 1, "picks the inputs, the faults and their victims")
	onlyEdges = flag.String("edges", "", "the edges to run, with commas between them (default all)")
	long      = flag.Float64("long", 0, "run TestLong at this `scale`; 1 is 200 faults and 20,000 inputs")
)

func chosenEdges(t *testing.T, names string) []Edge {
	edges := slices.DeleteFunc(slices.Clone(joined), func(e Edge) bool {
		return names == "" && e.HostsOnly || names != "" && !slices.Contains(strings.Split(names, ","), e.Name)
	})
	if len(edges) == 0 {
		t.Fatalf("no edge is named %q", names)
	}
	return edges
}

func TestChaos(t *testing.T) {
	testbed.SkipUnlessAsked(t) // before the owner is built

	const work = 24 // inputs between faults
	r, e := run(t, plan{
		seed: *seed, edges: chosenEdges(t, *onlyEdges), owner: harness.Program(t, "./cmd/owner"),
		lanes: 1, pace: 4, store: 64 << 20, shards: 4, settle: harness.Patience,
		faults: func(r *Run) {
			r.progress(work)
			owners, edges := r.deck(1, killOwner, freezeOwner, reloadOwner, loseRunner), r.deck(2, r.edgeFaults()...)
			r.together(
				func() {
					for range owners.cards {
						r.play(owners)
					}
					r.play(r.deck(3, killLeader))
				},
				func() {
					for range edges.cards {
						r.play(edges)
						r.hold(edges.rng, 200*time.Millisecond)
					}
				},
			)
			r.progress(work)
			r.play(r.deck(4, fillStore))
			r.progress(work)
			r.play(r.deck(5, killAll))
			r.progress(work)
		},
	})
	if f := judge(t, r, e); f.Adopted == 0 || f.Completed == 0 {
		t.Error("the run tested nothing: it has no adopted turn, or no completed turn")
	}
	if !t.Failed() {
		t.Run("the checker notices", func(t *testing.T) { testDoctored(t, e) })
	}
}

// TestLong plays rounds. In each, faults of nodes, owners and edges overlap, and
// then one fault hits the whole cluster.
func TestLong(t *testing.T) {
	if *long <= 0 {
		t.Skip("runs with -long 1")
	}
	faults, inputs := int(*long*200), int64(*long*20000)
	r, e := run(t, plan{
		seed: *seed, edges: chosenEdges(t, *onlyEdges), owner: harness.Program(t, "./cmd/owner"),
		lanes: 4, pace: 8, store: 256<<20 + inputs*(32<<10), shards: 4, settle: 2 * harness.Patience,
		faults: func(r *Run) {
			nodes, owners, edges, whole := r.deck(1, nodeFaults...), r.deck(2, ownerFaults...), r.deck(3, r.edgeFaults()...), r.deck(4, wholeFaults...)
			for r.faults() < faults || r.accepted() < inputs {
				var over atomic.Bool
				meanwhile := func(d *deck) func() {
					return func() {
						for !over.Load() {
							r.play(d)
							r.hold(d.rng, 1500*time.Millisecond)
						}
					}
				}
				r.progress(100)
				r.together(meanwhile(owners), meanwhile(edges), func() {
					defer over.Store(true)
					for range 2 {
						r.play(nodes)
						r.progress(min(inputs/6, 1100))
					}
				})
				if r.faults() < faults || r.accepted() < inputs {
					r.play(whole)
				}
			}
		},
	})
	if f := judge(t, r, e); int64(f.Accepted) < inputs {
		t.Errorf("only %d inputs were accepted", f.Accepted)
	}
}

func (r *Run) faults() (total int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.injected {
		total += n
	}
	return total
}

// judge prints the run's figures, and fails the test for each broken promise.
func judge(t *testing.T, r *Run, e evidence) figures {
	f, violations := check(e)
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.injected)) {
		fmt.Fprintf(&table, "%6d  %s\n", r.injected[name], name)
	}
	t.Logf("seed %d, %s, %d faults:\n%s%+v\n%d violations", r.plan.seed, time.Since(r.began).Round(time.Second), r.faults(), &table, f, len(violations))
	for _, v := range violations[:min(len(violations), 30)] {
		t.Error(v)
	}
	return f
}

func (r *Run) accepted() (total int64) {
	r.said.mu.Lock()
	defer r.said.mu.Unlock()
	for _, a := range r.said.inputs {
		if a.accepted {
			total++
		}
	}
	return total
}
