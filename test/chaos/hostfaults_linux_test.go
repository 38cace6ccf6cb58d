//go:build interop

package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

var (
	hostOwnerFaults = slices.Concat(ownerProcessFaults, networkFaults("an owner", hostOf(anyOwner), pastGrace), []fault{
		{"partition an owner until its turns are lost", strandOwner},
		{"partition an owner from one node", splitFromNode(anyOwner)},
		{"throttle an owner", throttle(anyOwner)},
	})

	fillDisk       = fault{"fill a node's disk", fillNodeDisk}
	hostNodeFaults = slices.Concat(nodeProcessFaults, networkFaults("the log's leader", hostOf(logLeader), 5*time.Second), []fault{
		fillDisk,
		{"partition the log's leader from the other nodes", splitFromPeers},
		{"partition a node from one other", splitFromNode(anyNode)},
		{"throttle a node", throttle(anyNode)},
	})

	damageNode = fault{"damage a node's log, and let it lead", damageLeader}
)

func hostOf(who victim) target {
	return func(r *Run, rng *rand.Rand) *testbed.Host { return who(r, rng).Host }
}

func throttle(who victim) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		defer who(r, rng).Host.Throttle("2mbit")()
		r.hold(rng, 2*time.Second)
	}
}

func (r *Run) nodesBut(p *testbed.Program) (hosts []*testbed.Host) {
	for _, node := range r.Cluster.Servers {
		if node != p {
			hosts = append(hosts, node.Host)
		}
	}
	return hosts
}

func splitFromNode(who victim) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		p := who(r, rng)
		defer r.dropBetween(p.Host, []*testbed.Host{pick(rng, r.nodesBut(p))}, 100, 100)()
		r.hold(rng, pastGrace)
	}
}

// splitFromPeers leaves a deposed leader in reach of its clients.
func splitFromPeers(r *Run, rng *rand.Rand) {
	leader := logLeader(r, rng)
	defer r.dropBetween(leader.Host, r.nodesBut(leader), 100, 100)()
	r.hold(rng, 7*time.Second)
}

// strandOwner is the one partition that may cost turns: it outlasts the wait for a runner.
func strandOwner(r *Run, rng *rand.Rand) {
	owner, began := anyOwner(r, rng), time.Now()
	runners := owner.Runners()
	heal := r.dropBetween(owner.Host, r.Cluster.Network.Others(owner.Host), 100, 100)
	maps.Copy(runners, owner.Runners())
	r.hold(rng, grace+12*time.Second)
	maps.Copy(runners, owner.Runners())
	heal()
	for _, session := range runners {
		r.mayLoseTurn(session, began)
	}
}

// fillNodeDisk ends as the manual says: with room made, and the node restarted.
func fillNodeDisk(r *Run, rng *rand.Rand) {
	r.awaitNodes()
	i := rng.IntN(len(r.Cluster.Servers))
	node := r.Cluster.Servers[i]
	const complaint = "no space left on device"
	before := strings.Count(node.Log(), complaint)
	free := r.Cluster.FillDisk(i)
	harness.Eventually(r.T, node.Name+" to fail to write", func() bool { return strings.Count(node.Log(), complaint) > before })
	r.hold(rng, 2*time.Second)
	free()
	node.Process().Kill() // it may have ended by itself
	node.Start()
	node.Ready()
}

// damageLeader flips a bit in one node's copy of the log while it is down, and then has it lead.
// Programs may stop, if they say why. It ends as the manual says: with the node replaced.
func damageLeader(r *Run, rng *rand.Rand) {
	r.awaitNodes()
	i := rng.IntN(len(r.Cluster.Servers))
	node, stream := r.Cluster.Servers[i], pick(rng, r.shardsOf("BELAY_LOG"))
	node.Kill()
	began := time.Now()
	blocks, err := filepath.Glob(filepath.Join(r.streamDir(i, stream), "msgs", "*.blk"))
	harness.Must(r.T, err)
	block := pick(rng, blocks)
	data, err := os.ReadFile(block)
	harness.Must(r.T, err)
	if len(data) > 0 {
		data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
	}
	harness.Must(r.T, os.WriteFile(block, data, 0o600))
	node.Start()
	node.Ready()
	r.lead(node, stream)
	r.hold(rng, 3*time.Second)

	node.Stop()
	r.said.damagedNodes = append(r.said.damagedNodes, period{began, time.Now()})
	harness.Must(r.T, os.RemoveAll(filepath.Join(r.Cluster.StoreDir(i), "jetstream")))
	node.Start()
	r.awaitNodes()
	for _, p := range slices.Concat(r.owners, r.edges) {
		r.restartAfterDamage(p)
	}
}

// restartAfterDamage is a service manager, for a program that has stopped and said why.
func (r *Run) restartAfterDamage(p *testbed.Program) {
	harness.Eventually(r.T, p.Name+" to be ready, or to stop", func() bool {
		status, _ := p.Get("/readyz")
		return status == http.StatusOK || p.Process().Exited()
	})
	if !p.Process().Exited() {
		return
	}
	log := p.Log()
	if p.Process().Wait() != 1 || !strings.Contains(log[max(len(log)-4000, 0):], "the store is damaged") {
		r.Violation(damageReported, "%s stopped while a damaged node led, and did not name the damage", p.Name)
	}
	r.T.Logf("%s reported the damage, and stopped", p.Name)
	p.Start()
	p.Ready()
}

// lead makes a node the leader of a stream.
func (r *Run) lead(node *testbed.Program, stream string) {
	nc := r.Cluster.Connect(r.Cluster.Direct(localcluster.Owner))
	defer nc.Close()
	harness.Eventually(r.T, node.Name+" to lead "+stream, func() bool {
		if r.Cluster.Leader(stream) == node {
			return true
		}
		request := fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, node.Name)
		_, _ = nc.Request("$JS.API.STREAM.LEADER.STEPDOWN."+stream, request, 3*time.Second) // the next look tells
		return false
	})
}
