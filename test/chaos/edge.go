package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/testbed"
)

// Edge is one way into Belay.
type Edge struct {
	// Name is in lower-case letters.
	Name string
	// Gates says that the Sender answers permission gates, so inputs may ask.
	Gates bool
	// Lanes is how many inputs it has under way at once in the short run. The
	// default is 2, and the long run has four times as many.
	Lanes int
	// OwnerTOML is whole sections to add to the owners' configuration, such as [users.NAME].
	OwnerTOML string
	// Unreleased keeps it out of a run for as long as that is on the released programs.
	Unreleased bool
	// HostsOnly leaves it out of the runs on loopback, unless -edges names it.
	HostsOnly bool
	// Pace, if set, replaces the run's limit on the inputs a second from one lane.
	Pace rate.Limit
	// Script, if set, writes each input's text and what is expected of it, in place of the usual mix.
	Script func(*Input, *rand.Rand)
	Start  func(*Run) Sender
}

// Sender takes one input from its sending to its ending.
type Sender func(ctx context.Context, in Input) error

var joined []Edge

// Join adds an edge to every run. It is called from an init function.
func Join(e Edge) { joined = append(joined, e) }

// Input is a prompt for the fake agent.
type Input struct {
	// Tag is unique, and is in Text. It is how the checker knows the input in
	// the log and in the agent's journal, and it makes a good input id.
	Tag  string
	Text string
	// Asks says that the turn opens one permission gate, whose command is Tag.
	Asks bool
	// Lane numbers the caller, from 0 within each edge. A lane sends one input at a time.
	Lane int
	// Repeat asks the Sender to deliver the input twice even if nothing fails,
	// where its surface promises to drop repeats.
	Repeat bool

	reply string // that a completed turn ends with; empty if a verdict decides it
	// later is what the agent then says by itself, in a turn of its own.
	later string
}

func newInput(e Edge, lane, n int, rng *rand.Rand) Input {
	in := Input{Tag: fmt.Sprintf("chaos%s%dx%dz", e.Name, lane, n), Lane: lane, Repeat: rng.IntN(5) == 0}
	if e.Script != nil {
		e.Script(&in, rng)
		return in
	}
	switch roll := rng.IntN(10); {
	case roll < 2 && e.Gates:
		in.Text, in.Asks = "[ask] "+in.Tag, true
	case roll < 4:
		in.Text, in.reply = "[chunks 20] "+in.Tag, fakeagent.Chunks(20)
	case roll < 6:
		in.Text, in.reply = "[slow 6 80] "+in.Tag, fakeagent.Chunks(6)
	default:
		in.Text, in.reply = "say "+in.Tag, "say "+in.Tag
	}
	return in
}

// Retry calls try until it succeeds or ctx ends. It then returns the last error from before that.
func Retry(ctx context.Context, try func() error) error {
	var last error
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, 500*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !pause(ctx, wait) {
			return fmt.Errorf("gave up: %w", last)
		}
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Edge starts `edge KIND...` as the NATS edge user, with toml added to its
// configuration, and waits until it is ready. Faults kill, freeze and restart
// it, and cut and slow its link. Its URL stays the same.
func (r *Run) Edge(name, toml string, kinds ...string) *testbed.Program {
	if r.plan.hosts && r.Cluster.Release == nil { // or each restart would index the whole log again
		toml = fmt.Sprintf("[index]\ndir = %q\n", filepath.Join(r.Cluster.Dir, name+"-index")) + toml
	}
	p := r.Cluster.Edge(name, toml, kinds...)
	p.Ready()
	r.edges = append(r.edges, p)
	r.links = append(r.links, p.Links...)
	if p.Host != nil {
		r.hosts = append(r.hosts, p.Host)
	}
	return p
}

// EdgeProcess is [Run.EdgeConfig] for a process, which the edge must start with the host's Do.
func (r *Run) EdgeProcess(name, toml string) (*config.Config, *testbed.Host) {
	if r.Cluster.Network == nil {
		return r.EdgeConfig(name, toml), nil
	}
	cfg, _, host := r.Cluster.Place(name, localcluster.Edge, toml)
	r.hosts = append(r.hosts, host)
	return cfg, host
}

// EdgeConfig writes a configuration as [Run.Edge] does, for a client that runs
// in the test itself. Its Path is the file. Faults cut and slow its link.
func (r *Run) EdgeConfig(name, toml string) *config.Config {
	cfg, link := r.Cluster.Config(name, localcluster.Edge, toml)
	r.links = append(r.links, link)
	return cfg
}

// Offer adds a fault of the edge's own, such as killing a process that it runs
// or making its fake platform fail. When inject returns, the fault is over or
// the Sender will mend it.
func (r *Run) Offer(name string, inject func()) {
	r.offered = append(r.offered, fault{name, func(*Run, *rand.Rand) { inject() }})
}

// Go runs work, such as a viewer, until every input has ended and ctx with it.
func (r *Run) Go(work func(ctx context.Context)) { r.background.Go(func() { work(r.watching) }) }

// Finally adds a step for when every input has ended and the log is at rest,
// before the work of [Run.Go] is ended. It is the place to wait for deliveries
// that are still due, and to report what they showed. An error fails the run.
func (r *Run) Finally(step func(ctx context.Context) error) { r.finally = append(r.finally, step) }
