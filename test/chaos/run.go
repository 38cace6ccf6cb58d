package chaos

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// grace is the owners' takeover_grace. It is below the default, so that a run
// has more takeovers, mistaken ones among them.
const grace = 2 * time.Second

// announcingAgent says when it is at work and when idle, so its own turns end at once.
const announcingAgent = "announcing"

// plan says what a run is made of.
type plan struct {
	seed  uint64
	edges []Edge
	owner string // the program
	// release, if set, is the one that the cluster starts on, with its nats.conf.
	release *testbed.Release
	// hosts puts each program on one of its own.
	hosts bool
	// drain is the owners' drain_timeout. The default is two seconds.
	drain time.Duration
	// lanes multiplies each edge's; pace is the most inputs a second from one lane.
	lanes int
	pace  rate.Limit
	store int64
	// shards, if set, is nats.shards.
	shards int
	// faults injects them, and its return ends the sending.
	faults func(*Run)
	// settle is how long the inputs under way then have to end.
	settle time.Duration
}

// Run is one cluster under load and faults.
type Run struct {
	T       testing.TB
	Cluster *testbed.Cluster
	// Operator is an admin whose link no fault cuts.
	Operator *client.Client

	// batched counts the commits that were stored in batches, once the log has been read.
	batched int

	// Fixed once the edges have started.
	plan          plan
	owners, edges []*testbed.Program
	links         []*testbed.Link // of edges
	hosts         []*testbed.Host // of edges
	// join starts more edges, and their lanes. No fault may be under way.
	join     func([]Edge)
	offered  []fault
	finally  []func(context.Context) error
	watching context.Context
	began    time.Time

	background sync.WaitGroup
	ended      atomic.Int64 // inputs whose Sender has returned
	said       testimony

	mu       sync.Mutex
	injected map[string]int
}

// run carries out a plan, and returns the evidence.
func run(t testing.TB, p plan) (*Run, evidence) {
	start := testbed.StartOn
	if p.hosts {
		start = testbed.StartOnHosts
	}
	r := &Run{T: t, Cluster: start(t, p.store, p.release), plan: p, injected: map[string]int{}}
	r.said.inputs = map[string]*account{}
	r.said.runnersLost = map[string][]period{}
	r.said.storedAt = map[[sha256.Size]byte]time.Time{}
	r.said.notes = map[string][]string{}
	r.Cluster.Shards = p.shards
	r.startOwners()
	r.Operator = r.Cluster.Client()
	snapshots := r.overhearSnapshots()
	var stopWatching context.CancelFunc
	r.watching, stopWatching = context.WithCancel(t.Context())
	defer r.background.Wait()
	defer stopWatching()
	r.Go(r.discardLostTurns)

	var lanes sync.WaitGroup
	defer lanes.Wait()
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	sending, stopSending := context.WithCancel(ctx)
	defer stopSending()
	r.join = func(edges []Edge) {
		senders := make([]Sender, len(edges))
		for i, e := range edges {
			senders[i] = e.Start(r)
		}
		for i, e := range edges {
			for lane := range cmp.Or(e.Lanes, 2) * p.lanes {
				lanes.Go(func() { r.lane(ctx, sending, e, senders[i], lane) })
			}
		}
	}
	r.join(slices.DeleteFunc(slices.Clone(p.edges), func(e Edge) bool { return e.Unreleased && p.release != nil }))

	r.began = time.Now()
	p.faults(r)
	for _, program := range slices.Concat(r.owners, r.edges) {
		program.Ready()
	}
	stopSending()
	defer time.AfterFunc(p.settle, giveUp).Stop()
	lanes.Wait()
	inboxes := r.rest(ctx)
	for _, step := range r.finally {
		if err := step(ctx); err != nil {
			r.Violation(shownStored, "an edge did not catch up: %v", err)
		}
	}
	stopWatching()
	r.background.Wait()

	journal := r.Cluster.Journal() // before the log, which it may never be ahead of
	// A long run's log is large.
	reading, stopReading := context.WithTimeout(t.Context(), 4*harness.Patience)
	defer stopReading()
	logs, err := r.readLog(reading)
	harness.Must(t, err)
	r.keep(logs)
	if p.owner == harness.Program(t, "./cmd/owner") || p.hosts { // a mutant's log is not meant to fold
		snapshots.check(r, logs)
	}
	return r, evidence{said: &r.said, journal: journal, logs: logs, inboxes: inboxes}
}

func (r *Run) startOwners() {
	toml := fmt.Sprintf("max_agents = 256\ntakeover_grace = %q\ndrain_timeout = %q\nrelease_after = \"3s\"\nagent_idle = \"2s\"\n",
		grace, cmp.Or(r.plan.drain, 2*time.Second))
	for _, e := range r.plan.edges {
		toml += e.OwnerTOML + "\n"
	}
	for i := range 3 {
		name := fmt.Sprint("owner", i+1)
		agent := r.Cluster.AgentTOML(announcingAgent, name, "status")
		r.owners = append(r.owners, r.Cluster.OwnerFrom(r.plan.owner, name, toml+agent))
	}
	for _, p := range r.owners {
		p.Ready()
	}
}

func (r *Run) lane(ctx, sending context.Context, e Edge, send Sender, lane int) {
	rng := rand.New(rand.NewPCG(r.plan.seed, uint64(lane)<<8+uint64(e.Name[0])))
	pace := rate.NewLimiter(cmp.Or(e.Pace, r.plan.pace), 4)
	for n := 0; pace.Wait(sending) == nil; n++ {
		in := newInput(e, lane, n, rng)
		r.said.about(in.Tag, func(a *account) { a.Input = in })
		if err := send(ctx, in); err != nil {
			r.Violation(oneEnding, "the sender of %s saw no ending: %v", in.Tag, err)
			return
		}
		r.ended.Add(1)
	}
}

// discardLostTurns does what an operator would.
func (r *Run) discardLostTurns(ctx context.Context) {
	for pause(ctx, 500*time.Millisecond) {
		page, _ := r.Operator.List(ctx, client.Query{Limit: 500}) // after an error, it looks again
		for _, summary := range page.Sessions {
			if summary.Activity != events.ActivityLost {
				continue
			}
			if s, err := r.Operator.Session(ctx, summary.ID); err == nil {
				if state, err := s.State(ctx); err == nil && state.Lost {
					_, _ = s.Post(ctx, events.Command{Kind: events.KindDiscard, Generation: state.Generation})
				}
			}
		}
	}
}

// rest waits for every inbox to be empty, which means that no session has work
// left. It returns those that never were.
func (r *Run) rest(ctx context.Context) map[string]uint64 {
	for {
		inboxes, err := r.unsettled(r.T.Context())
		if err == nil && len(inboxes) == 0 {
			return nil
		}
		if !pause(ctx, 100*time.Millisecond) {
			harness.Must(r.T, err)
			return inboxes
		}
	}
}

func (r *Run) deck(stream uint64, cards ...fault) *deck {
	return &deck{rng: rand.New(rand.NewPCG(r.plan.seed, 1<<32+stream)), cards: cards}
}

// play injects a deck's next fault.
func (r *Run) play(d *deck) {
	if len(d.cards) == 0 {
		return
	}
	f := d.deal()
	r.T.Logf("%s %6d inputs: %s", time.Now().UTC().Format("15:04:05.0"), r.ended.Load(), f.name)
	f.inject(r, d.rng)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.injected[f.name]++
}

// progress waits until n more inputs have ended, so that the next fault finds
// the cluster at work.
func (r *Run) progress(n int64) {
	r.T.Helper()
	// A slow machine may take as long as it likes, so long as it does not stand still.
	for last, goal := r.ended.Load(), r.ended.Load()+n; last < goal; last = r.ended.Load() {
		harness.Eventually(r.T, "an input to end", func() bool { return r.ended.Load() > last })
	}
}

// together runs tracks at once, and returns when all have.
func (r *Run) together(tracks ...func()) {
	var wg sync.WaitGroup
	for _, track := range tracks {
		wg.Go(track)
	}
	if wg.Wait(); r.T.Failed() {
		r.T.FailNow()
	}
}
