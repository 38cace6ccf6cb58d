//go:build interop

package chaos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// TestMutants runs owners built with one safeguard taken out.
func TestMutants(t *testing.T) {
	for _, m := range []struct {
		name, file, from, to string
		promise              int
		faults               func(*Run)
	}{
		{
			name: "fencing off", promise: oneWriter, file: "streams/publish.go",
			from: "header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expect, 10))",
			to:   "if streamNamed(stream).Content != Logs { header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expect, 10)) }",
			faults: func(r *Run) {
				r.progress(24)
				for _, owner := range r.owners {
					r.play(r.deck(1, fault{freezeOwner.name, freeze(func(*Run, *rand.Rand) *testbed.Program { return owner }, pastGrace)}))
				}
			},
		},
		{
			name: "replay from the wrong frame", promise: outlivesOwner, file: "actors/adopt.go",
			from: "s.attach(s.dialer(), left.Runner, left.Frame)", to: "s.attach(s.dialer(), left.Runner, left.Frame+1)",
			faults: func(r *Run) {
				for range 3 {
					r.progress(24)
					r.blackout(rand.New(rand.NewPCG(1, 1)), r.owners)
				}
			},
		},
		{
			name: "deduplication off", promise: oneTurn, file: "actors/internal/decide/commands.go",
			from: "if seen {", to: "if seen && false {",
			faults: func(r *Run) { r.progress(60) },
		},
	} {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			owner := harness.Mutant(t, "./cmd/owner", harness.Edit{File: m.file, From: m.from, To: m.to})
			_, e := run(t, plan{
				seed: *seed, edges: chosenEdges(t, "api"), owner: owner,
				lanes: 1, pace: 4, store: 96 << 20, faults: m.faults, settle: 5 * time.Second,
			})
			_, violations := check(e)
			for _, v := range violations {
				if v.Promise == m.promise {
					t.Logf("caught, with %d violations, such as %v", len(violations), v)
					return
				}
			}
			t.Errorf("the checker found no violation of promise %d, only %v", m.promise, violations)
		})
	}
}
