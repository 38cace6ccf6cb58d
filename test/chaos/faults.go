package chaos

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// fault breaks something, and has mended it by the time that it returns.
type fault struct {
	name   string
	inject func(*Run, *rand.Rand)
}

// victim picks whom a fault hits.
type victim func(*Run, *rand.Rand) *testbed.Program

func anyOwner(r *Run, rng *rand.Rand) *testbed.Program { return pick(rng, r.owners) }
func anyNode(r *Run, rng *rand.Rand) *testbed.Program  { return pick(rng, r.Cluster.Servers) }
func anyEdge(r *Run, rng *rand.Rand) *testbed.Program  { return pick(rng, r.edges) }

func logLeader(r *Run, rng *rand.Rand) *testbed.Program   { return r.leader("BELAY_LOG", rng) }
func inboxLeader(r *Run, rng *rand.Rand) *testbed.Program { return r.leader("BELAY_INBOX", rng) }

// leader is that of any one shard of the stream.
func (r *Run) leader(stream string, rng *rand.Rand) *testbed.Program {
	return r.Cluster.Leader(pick(rng, r.shardsOf(stream)))
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// hold lets a fault last for between d and half as long again.
func (r *Run) hold(rng *rand.Rand, d time.Duration) {
	pause(r.T.Context(), d+time.Duration(rng.Int64N(int64(d/2))))
}

func kill(who victim, d time.Duration) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		p := who(r, rng)
		p.Kill()
		r.hold(rng, d)
		p.Start()
	}
}

func restart(who victim) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		p := who(r, rng)
		p.Stop()
		p.Start()
	}
}

func freeze(who victim, d time.Duration) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		p := who(r, rng)
		p.Freeze()
		r.hold(rng, d)
		p.Thaw()
	}
}

// anyRunner returns zero if no owner has one.
func anyRunner(r *Run, rng *rand.Rand) (pid int, session string) {
	runners := map[int]string{}
	for _, owner := range r.owners {
		maps.Copy(runners, owner.Runners())
	}
	if len(runners) == 0 {
		return 0, ""
	}
	pid = pick(rng, slices.Sorted(maps.Keys(runners)))
	return pid, runners[pid]
}

func killRunner(r *Run, rng *rand.Rand) {
	if pid, session := anyRunner(r, rng); pid != 0 {
		r.mayLoseTurn(session, time.Now())
		harness.SignalPID(pid, os.Kill)
	}
}

func freezeRunner(r *Run, rng *rand.Rand) {
	if pid, _ := anyRunner(r, rng); pid != 0 {
		testbed.FreezePID(pid, true)
		r.hold(rng, pastGrace)
		testbed.FreezePID(pid, false)
	}
}

// killMachine kills an owner and all the runners that it has started.
func killMachine(r *Run, rng *rand.Rand) {
	owner := anyOwner(r, rng)
	owner.Kill()
	for pid, session := range owner.Runners() {
		r.mayLoseTurn(session, time.Now())
		harness.SignalPID(pid, os.Kill)
	}
	owner.Start()
}

func reload(who victim) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		p := who(r, rng)
		p.Ready() // before that, it does not listen for the signal
		p.Process().Signal(syscall.SIGHUP)
	}
}

// stretch picks the links that a fault hits.
type stretch func(*Run, *rand.Rand) []*testbed.Link

func linksOf(who victim) stretch {
	return func(r *Run, rng *rand.Rand) []*testbed.Link { return who(r, rng).Links }
}

func anEdgeLink(r *Run, rng *rand.Rand) []*testbed.Link { return []*testbed.Link{pick(rng, r.links)} }

func cut(where stretch, d time.Duration) func(*Run, *rand.Rand) {
	return impair(where, d, (*testbed.Link).Cut)
}

func slow(where stretch, d time.Duration) func(*Run, *rand.Rand) {
	return impair(where, d, func(l *testbed.Link) { l.Slow(100 * time.Millisecond) })
}

func impair(where stretch, d time.Duration, harm func(*testbed.Link)) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		for _, l := range where(r, rng) {
			harm(l)
			defer l.Heal()
		}
		r.hold(rng, d)
	}
}

// pastGrace is long enough for other owners to take a silent one's sessions.
const pastGrace = grace + 2*time.Second

var (
	killOwner   = fault{"kill -9 an owner", kill(anyOwner, 300*time.Millisecond)}
	freezeOwner = fault{"SIGSTOP an owner", freeze(anyOwner, pastGrace)}
	reloadOwner = fault{"reload an owner", reload(anyOwner)}
	loseRunner  = fault{"kill -9 a runner", killRunner}
	// These faults need no link, so runs on hosts have them too.
	ownerProcessFaults = []fault{
		killOwner, freezeOwner, reloadOwner, loseRunner,
		{"SIGSTOP a runner", freezeRunner},
		{"kill -9 an owner and its runners", killMachine},
		{"SIGTERM an owner", restart(anyOwner)},
	}
	ownerFaults = slices.Concat(ownerProcessFaults, []fault{
		{"cut an owner's link", cut(linksOf(anyOwner), pastGrace)},
		{"slow an owner's link", slow(linksOf(anyOwner), time.Second)},
	})

	killLeader        = fault{"kill -9 the log's leader", kill(logLeader, 2*time.Second)}
	nodeProcessFaults = []fault{
		killLeader,
		{"kill -9 the inbox's leader", kill(inboxLeader, 2*time.Second)},
		{"kill -9 a node", kill(anyNode, time.Second)},
		{"SIGSTOP the log's leader", freeze(logLeader, 7*time.Second)},
		{"SIGSTOP a node", freeze(anyNode, 2*time.Second)},
	}
	nodeFaults = slices.Concat(nodeProcessFaults, []fault{
		{"cut the log's leader off", cut(linksOf(logLeader), 7*time.Second)},
		{"cut a node off", cut(linksOf(anyNode), 2*time.Second)},
		{"slow a node's routes", slow(linksOf(anyNode), 2*time.Second)},
	})

	fillStore          = fault{"fill the store", fill(1)}
	killAll            = fault{"kill -9 all but the runners", killEverything}
	wholeProcessFaults = []fault{
		killAll,
		{"kill -9 every owner", func(r *Run, rng *rand.Rand) { r.blackout(rng, r.owners) }},
		{"restart everything in turn", rollingRestart},
	}
	wholeFaults = slices.Concat(wholeProcessFaults, []fault{fillStore, {"fill the store to 96%", fill(0.96)}})
)

// edgeFaults depends on the edges that have joined.
func (r *Run) edgeFaults() []fault {
	faults := slices.Clone(r.offered)
	if len(r.links) > 0 {
		faults = append(faults, fault{"cut an edge's link", cut(anEdgeLink, 2500*time.Millisecond)}, fault{"slow an edge's link", slow(anEdgeLink, time.Second)})
	}
	if len(r.hosts) > 0 {
		anEdgeHost := func(r *Run, rng *rand.Rand) *testbed.Host { return pick(rng, r.hosts) }
		faults = append(faults, networkFaults("an edge", anEdgeHost, 2*time.Second)...)
	}
	if len(r.edges) > 0 {
		faults = append(faults, fault{"SIGSTOP an edge", freeze(anyEdge, time.Second)}, fault{"SIGTERM an edge", restart(anyEdge)},
			fault{"reload an edge", reload(anyEdge)})
	}
	for _, p := range r.edges {
		faults = append(faults, fault{"kill -9 an edge", kill(func(*Run, *rand.Rand) *testbed.Program { return p }, 200*time.Millisecond)})
	}
	return faults
}

func fill(share float64) func(*Run, *rand.Rand) {
	return func(r *Run, rng *rand.Rand) {
		defer r.Cluster.Fill(share)()
		r.hold(rng, 1500*time.Millisecond)
	}
}

func (r *Run) blackout(rng *rand.Rand, programs []*testbed.Program) {
	for _, p := range programs {
		p.Kill()
	}
	r.hold(rng, 500*time.Millisecond)
	for _, i := range rng.Perm(len(programs)) {
		programs[i].Start()
	}
}

func killEverything(r *Run, rng *rand.Rand) {
	r.blackout(rng, slices.Concat(r.Cluster.Servers, r.owners, r.edges))
}

func rollingRestart(r *Run, _ *rand.Rand) {
	for _, p := range slices.Concat(r.Cluster.Servers, r.owners, r.edges) {
		p.Stop()
		p.Start()
		p.Ready()
	}
}

// deck deals its faults in a seeded order, each once before any twice.
type deck struct {
	rng         *rand.Rand
	cards, left []fault
}

func (d *deck) deal() fault {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.cards)
		d.rng.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	f := d.left[0]
	d.left = d.left[1:]
	return f
}
