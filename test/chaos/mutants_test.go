//go:build interop

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// mutant is an owner with one safeguard taken out.
type mutant struct {
	name    string
	promise int
	// edits have BROKEN for a condition that is true in this mutant alone, so that one build serves for all.
	edits []harness.Edit
	// faults calls mutate, which restarts the owners as the mutant, and then gives it the chance to do harm.
	faults func(r *Run, mutate func())
}

var mutants = []mutant{
	{
		name: "fencing off", promise: oneWriter,
		edits: []harness.Edit{{
			File: "streams/publish.go",
			From: "header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expect, 10))",
			To: "if !BROKEN || streamNamed(stream).Content != Logs {" +
				"header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expect, 10)) }",
		}},
		faults: func(r *Run, mutate func()) {
			mutate()
			r.progress(24)
			for _, owner := range r.owners {
				owner.Freeze()
				pause(r.T.Context(), pastGrace)
				owner.Thaw()
			}
		},
	},
	{
		name: "replay from the wrong frame", promise: outlivesOwner,
		edits: []harness.Edit{{
			File: "actors/adopt.go",
			From: "s.agent.runner = s.attach(s.dialer(), left.Runner, left.Frame)",
			To:   "if BROKEN { left.Frame++ }; s.agent.runner = s.attach(s.dialer(), left.Runner, left.Frame)",
		}},
		faults: func(r *Run, mutate func()) {
			for range 3 {
				r.progress(24)
				mutate()
			}
		},
	},
	{
		name: "deduplication off", promise: oneTurn,
		edits: []harness.Edit{{File: "actors/internal/decide/commands.go", From: "if seen {", To: "if seen && !BROKEN {"}},
		faults: func(r *Run, mutate func()) {
			mutate()
			r.progress(60)
		},
	},
	{
		name: "damage ignored", promise: damageReported,
		edits: []harness.Edit{
			{File: "streams/ledger.go", From: "case len(damage) == 0:", To: "case len(damage) == 0 || BROKEN:"},
			{File: "streams/ledger.go", From: "for s.ledger.keeping.Load() {", To: "for s.ledger.keeping.Load() && !BROKEN {"},
		},
		faults: func(r *Run, mutate func()) {
			r.loseCommits()
			r.awaitDamageReport()
			mutate()
			_, err := r.open(harness.Context(r.T), events.Spec{Name: "after the damage"})
			harness.Must(r.T, err)
			harness.Eventually(r.T, "an owner to write", func() bool { return r.logBreaks(damageReported) })
		},
	},
}

// TestMutants shows that the checker catches each.
func TestMutants(t *testing.T) {
	owner := buildMutants(t)
	// They mostly wait, and t.Parallel would allow only one for each core.
	var running sync.WaitGroup
	for _, m := range mutants {
		running.Go(func() { t.Run(m.name, func(t *testing.T) { m.test(t, owner) }) })
	}
	running.Wait()
}

func (m mutant) test(t *testing.T, owner string) {
	_, e := run(t, plan{
		seed: *seed, edges: chosenEdges(t, "api"), owner: owner,
		lanes: 1, pace: 4, store: 96 << 20, settle: 5 * time.Second,
		faults: func(r *Run) {
			m.faults(r, func() {
				r.Cluster.Env = append(r.Cluster.Env, "MUTANT="+m.name)
				r.blackout(rand.New(rand.NewPCG(1, 1)), r.owners)
			})
		},
	})
	_, violations := check(e)
	i := slices.IndexFunc(violations, func(v Violation) bool { return v.Promise == m.promise })
	if i < 0 {
		t.Fatalf("the checker found no violation of promise %d, only %v", m.promise, violations)
	}
	t.Logf("caught, with %d violations, such as %v", len(violations), violations[i])
}

// buildMutants builds an owner that is whichever mutant $MUTANT names, or else sound.
func buildMutants(t *testing.T) (program string) {
	var edits []harness.Edit
	for _, m := range mutants {
		for _, edit := range m.edits {
			if !slices.ContainsFunc(edits, func(e harness.Edit) bool { return e.File == edit.File }) {
				edits = append(edits, harness.Edit{File: edit.File, From: "import (", To: `import (mutantos "os";`})
			}
			edit.To = strings.ReplaceAll(edit.To, "BROKEN", fmt.Sprintf(`(mutantos.Getenv("MUTANT") == %q)`, m.name))
			edits = append(edits, edit)
		}
	}
	return harness.Mutant(t, "./cmd/owner", edits...)
}

func (r *Run) streamDir(node int, stream string) string {
	return filepath.Join(r.Cluster.StoreDir(node), "jetstream", "BELAY", "streams", stream)
}

// loseCommits is a power cut on disks that do not honour a sync: every node loses the end of the log.
func (r *Run) loseCommits() {
	r.progress(24)
	log, err := r.Cluster.JetStream.Stream(harness.Context(r.T), "BELAY_LOG")
	harness.Must(r.T, err)
	images := map[string]string{} // by the folder that each is a copy of
	for i, node := range r.Cluster.Servers {
		node.Freeze()
		images[r.streamDir(i, "BELAY_LOG")] = r.T.TempDir()
		raft := filepath.Join(r.Cluster.StoreDir(i), "jetstream", "SYS", "_js_", log.CachedInfo().Cluster.RaftGroup)
		images[raft] = r.T.TempDir()
	}
	for dir, image := range images {
		harness.Must(r.T, os.CopyFS(image, os.DirFS(dir)))
	}
	for _, node := range r.Cluster.Servers {
		node.Thaw()
	}
	r.progress(24)
	r.awaitLedger()

	everything := slices.Concat(r.owners, r.Cluster.Servers)
	for _, p := range everything {
		p.Kill()
	}
	for dir, image := range images {
		harness.Must(r.T, os.RemoveAll(dir))
		harness.Must(r.T, os.CopyFS(dir, os.DirFS(image)))
	}
	r.said.damaged = time.Now()
	for _, node := range r.Cluster.Servers {
		node.Start()
	}
	r.awaitNodes()
	for _, owner := range r.owners {
		owner.Start()
	}
}

func (r *Run) awaitNodes() {
	for _, node := range r.Cluster.Servers {
		node.Ready()
	}
}

// awaitLedger returns once the owners have written down where the log ends twice more.
func (r *Run) awaitLedger() {
	seen := map[uint64]bool{}
	harness.Eventually(r.T, "the ledger to move on", func() bool {
		ctx, cancel := context.WithTimeout(r.T.Context(), 3*time.Second)
		defer cancel()
		if snapshots, err := r.Cluster.JetStream.Stream(ctx, "BELAY_SNAPSHOTS"); err == nil {
			if ledger, err := snapshots.GetLastMsgForSubject(ctx, "belay.snap.ledger"); err == nil {
				seen[ledger.Sequence] = true
			}
		}
		return len(seen) > 2
	})
}

// awaitDamageReport shows that sound owners pass the check which the mutant must fail.
func (r *Run) awaitDamageReport() {
	for _, owner := range r.owners {
		harness.Eventually(r.T, owner.Name+" to name the damage", func() bool {
			status, body := owner.Get("/readyz")
			return status == http.StatusServiceUnavailable && strings.Contains(body, "the store is damaged")
		})
	}
	if r.logBreaks(damageReported) {
		r.T.Fatal("a sound owner wrote to the damaged store")
	}
}

// logBreaks reports whether the log, as it is now, shows a promise to be broken.
func (r *Run) logBreaks(promise int) bool {
	logs, err := r.readLog(harness.Context(r.T))
	harness.Must(r.T, err)
	_, violations := check(evidence{said: &testimony{damaged: r.said.damaged}, logs: logs})
	return broke(violations, promise)
}
