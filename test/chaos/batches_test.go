package chaos

import (
	"flag"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

var batches = flag.Bool("batches", false, "run TestGroupCommit")

// Group commit is off on a cluster, where it is slower, and elsewhere it begins only
// under a heavy load. These owners use it whenever two writes wait.
func TestGroupCommit(t *testing.T) {
	if !*batches {
		t.Skip("runs with -batches")
	}
	owner := harness.Mutant(t, "./cmd/owner",
		harness.Edit{File: "streams/provision.go", From: "s.OnTurnPath() && replicas == 1", To: "s.OnTurnPath()"},
		harness.Edit{File: "streams/group.go", From: "maxSingles = 8", To: "maxSingles = 1"},
		harness.Edit{File: "streams/group.go", From: "minBatch = 24", To: "minBatch = 2"},
	)
	r, e := run(t, plan{
		seed: *seed, edges: chosenEdges(t, "api"), owner: owner,
		lanes: 8, pace: 4, store: 256 << 20, shards: 4, settle: harness.Patience,
		faults: func(r *Run) {
			faults := r.deck(1, killOwner, freezeOwner, reloadOwner, killLeader, killAll)
			for range 2 * len(faults.cards) {
				r.progress(96)
				r.play(faults)
			}
			r.progress(96)
		},
	})
	judge(t, r, e)
	t.Logf("%d commits were stored in batches", r.batched)
	if r.batched == 0 {
		t.Error("the run tested nothing")
	}
}
