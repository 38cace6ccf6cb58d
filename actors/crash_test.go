package actors_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// survivors are real runners on NATS that no owner's death touches.
type survivors struct {
	t       *testing.T
	network streams.RunnerNetwork
	driver  agents.Driver
}

func (survivors) Fingerprint(string) string { return "test" }
func (survivors) Dead(string) bool          { return false }
func (survivors) Kill(string)               {}

func (s survivors) Start(_ context.Context, _ string, at streams.Address, _ string, _ func()) (string, error) {
	return s.start(at, "test")
}

func (s survivors) start(at streams.Address, fingerprint string) (string, error) {
	id := runner.NewID("test")
	r, err := runner.New(runner.Config{
		ID: id, Session: at.Session, Driver: s.driver, Network: s.network, Fingerprint: fingerprint,
	})
	if err == nil {
		s.t.Cleanup(r.Close)
	}
	return id, err
}

// changing are survivors whose settings change once an agent has been told anything.
type changing struct {
	survivors
	told *heard
}

func (c changing) Fingerprint(string) string { return fmt.Sprint(c.told.String() == "") }

func (c changing) Start(_ context.Context, _ string, at streams.Address, _ string, _ func()) (string, error) {
	return c.start(at, c.Fingerprint(""))
}

// heard is all that reached an agent.
type heard struct {
	mu    sync.Mutex
	lines []string
}

func (h *heard) add(line string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines = append(h.lines, line)
}

func (h *heard) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.lines, "; ")
}

// twoGates has text, a tool whose output is a blob, calls, and two gates.
func twoGates(h *heard) rig.Script {
	return func(ctx context.Context, host agents.Host, prompt string) error {
		h.add("prompt " + prompt)
		if _, err := host.History(ctx, 0); err != nil {
			return err
		}
		for _, name := range []string{"first", "second"} {
			tool := events.Tool{ID: name, Kind: "execute", Command: name, Status: events.ToolPending}
			_ = host.Emit(events.Chunk{Kind: events.PartText, Text: "before the " + name})
			_ = host.Emit(events.ToolUpdated{Tool: tool})
			gate := host.Ask(agents.Request{Tool: new(tool)})
			verdict, err := gate.Wait(ctx)
			if err != nil {
				return err
			}
			gate.Delivered()
			h.add(name + " " + string(verdict.Verdict))
			if err := host.Sync(ctx); err != nil {
				return err
			}
			tool.Status, tool.Output = events.ToolCompleted, strings.Repeat(name, 20<<10)
			_ = host.Emit(events.ToolUpdated{Tool: tool})
			_ = host.Emit(events.UsageAdded{Usage: events.Usage{OutputTokens: 7}})
		}
		return host.Emit(events.Chunk{Kind: events.PartText, Text: "done"})
	}
}

// scene is an agent, and what people do with it.
type scene struct {
	driver func(*heard) agents.Driver
	play   func(*testing.T, *client.Session)
	// told is all that must reach the agent. The transcript has so many lines, and one of them is line.
	told  string
	lines int
	line  string
	caps  spending.Caps
	// changesSettings has the agent's settings change during the first turn.
	changesSettings bool
}

var gatedTurn = scene{
	driver: func(h *heard) agents.Driver { return twoGates(h) },
	play: func(t *testing.T, s *client.Session) {
		submit(t, s, "a", "work")
		answer(t, s, "g1-1", events.Allow)
		answer(t, s, "g1-2", events.Deny)
		wantEnding(t, s, "a", events.Completed, "done")
	},
	told: "prompt work; first allow; second deny", lines: 17, line: "g1-2 denied by admin (api)",
}

func answer(t *testing.T, s *client.Session, gate string, verdict events.Verdict) {
	t.Helper()
	harness.Until(t, s, gate, func(s *events.State) bool { _, open := s.Gate(gate); return open || s.Lost })
	control(t, s, events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Gate: gate, Verdict: verdict}})
}

// crashTrial plays a scene in a pool of its own, and kills its owner the nth
// time that it comes to a step. It reports whether it came that far.
func crashTrial(t *testing.T, r *rig.Rig, scene scene, step string, n int) (transcript string, crashed bool) {
	var told heard
	driver := scene.driver(&told)
	cfg := actors.Config{
		Pool: client.NewID(), Solo: true, DefaultAgent: "a", Drivers: map[string]agents.Driver{"a": driver}, AdoptWithin: time.Minute,
		Processes: survivors{t, r.Store.RunnerNetwork(), driver}, Log: slog.New(slog.DiscardHandler),
	}
	cfg.Roots.Default = r.Workspace
	cfg.Caps = scene.caps
	if scene.changesSettings {
		cfg.Processes = changing{survivors{t, r.Store.RunnerNetwork(), driver}, &told}
	}

	nc := r.Connect()
	store, err := streams.New(nc, 0)
	harness.Must(t, err)
	defer store.Close()
	var count atomic.Int32
	dead := make(chan struct{})
	first, err := actors.Start(store, actors.WithTrace(cfg, func(at string) {
		if at == step && int(count.Add(1)) == n {
			// All that it has sent arrives, and nothing more does.
			_ = nc.Flush()
			nc.Close()
			close(dead)
		}
	}))
	harness.Must(t, err)
	ended := make(chan struct{})
	var owners sync.WaitGroup
	owners.Go(func() {
		defer first.Kill()
		select {
		case <-dead:
			crashed = true
			first.Kill()
			second := r.Owner(cfg)
			<-ended
			second.Kill()
		case <-ended:
		}
	})
	defer owners.Wait()
	defer close(ended)

	ctx := harness.Context(t)
	s, err := r.Client.Open(ctx, events.Spec{Pool: cfg.Pool})
	harness.Must(t, err)
	scene.play(t, s)
	if got := told.String(); got != scene.told {
		t.Fatalf("the agent was told: %s", got)
	}
	return transcriptOf(t, s), crashed
}

// transcriptOf lists the events from the agent and about its gates, and the turn that they fold to.
func transcriptOf(t *testing.T, s *client.Session) string {
	var lines []string
	for e, err := range s.Events(harness.Context(t), 0) {
		harness.Must(t, err)
		switch b := e.Body.(type) {
		case events.Chunk, events.ToolUpdated, events.UsageAdded, events.VerdictReported, events.GateWithdrawn, events.Notice,
			events.BackgroundChanged:
			data, _ := json.Marshal(b)
			lines = append(lines, events.TypeOf(b)+" "+events.Cut(string(data), 120))
		case events.TurnStarted:
			lines = append(lines, fmt.Sprint("turn ", b.Generation))
		case events.GateOpened:
			lines = append(lines, "opened "+b.Gate.ID+" "+b.Gate.Tool.Command)
		case events.GateSettled:
			lines = append(lines, b.Resolution.Gate+" "+b.Resolution.String())
		case events.TurnEnded:
			lines = append(lines, fmt.Sprintf("%s %s %q %+v", b.Receipt.Kind, b.Turn.Outcome, b.Turn.Reply(), b.Turn.Usage))
		}
	}
	return strings.Join(lines, "\n")
}

func TestTurnIsTheSameWhereverItsOwnerDies(t *testing.T) { crashEverywhere(t, gatedTurn) }

// New settings have the runner replaced as soon as its turn ends, if another is waiting.
func TestARunnerIsKeptUntilItsTurnsEndIsStored(t *testing.T) {
	t.Parallel()
	replaced := scene{
		changesSettings: true, told: "prompt first; prompt second",
		driver: func(h *heard) agents.Driver {
			return rig.Script(func(ctx context.Context, host agents.Host, prompt string) error {
				h.add("prompt " + prompt)
				if prompt == "first" {
					gate := host.Ask(agents.Request{Tool: &events.Tool{ID: "t", Kind: "execute", Command: "wait"}})
					if _, err := gate.Wait(ctx); err != nil {
						return err
					}
				}
				return host.Emit(events.Chunk{Kind: events.PartText, Text: "done"})
			})
		},
		play: func(t *testing.T, s *client.Session) {
			submit(t, s, "a", "first")
			submit(t, s, "b", "second")
			answer(t, s, "g1-1", events.Allow)
			wantEnding(t, s, "a", events.Completed, "done")
			wantEnding(t, s, "b", events.Completed, "done")
		},
	}
	r := rig.New(t)
	for n, crashed := 1, true; crashed; n++ {
		_, crashed = crashTrial(t, r, replaced, "before a commit", n)
	}
}

func crashEverywhere(t *testing.T, scene scene) {
	t.Parallel()
	r := rig.New(t)
	want, _ := crashTrial(t, r, scene, "", 0)
	for _, step := range actors.Steps {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			n := 1
			for crashed := true; crashed; n++ {
				var got string
				if got, crashed = crashTrial(t, r, scene, step, n); got != want {
					t.Fatalf("after a crash at number %d the transcript is\n%s\nand with none it is\n%s", n, got, want)
				}
			}
			if t.Logf("%d crashes", n-2); n < 6 {
				t.Errorf("the turn came to this step only %d times", n-2)
			}
		})
	}
	if lines := strings.Split(want, "\n"); len(lines) != scene.lines || !slices.Contains(lines, scene.line) {
		t.Errorf("the transcript is\n%s", want)
	}
}

// Each owner believes that it holds the session, as after a freeze.
func TestTwoOwnersCannotBothCommandTheAgent(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	var told heard
	driver := twoGates(&told)
	cfg := actors.Config{
		DefaultAgent: "a", Drivers: map[string]agents.Driver{"a": driver}, AdoptWithin: time.Minute,
		Processes: survivors{t, r.Store.RunnerNetwork(), driver},
	}
	// The old owner freezes when it has stored the verdict, and is about to send it.
	var settled atomic.Bool
	frozen, thaw := make(chan struct{}), make(chan struct{})
	freezing := actors.WithTrace(cfg, func(at string) {
		if at == "before an order" && settled.Swap(false) {
			close(frozen)
			<-thaw
		}
	})
	freezing.OnCommit = func(c events.Commit, _ time.Duration) {
		for _, e := range c.Events {
			if _, ok := e.Body.(events.GateSettled); ok {
				settled.Store(true)
			}
		}
	}
	old := r.Owner(freezing)
	wake := sync.OnceFunc(func() { close(thaw) })
	defer wake() // or a failure would wait for the owner to stop
	s := r.Session("s")
	submit(t, s, "a", "work")
	harness.Gates(t, s, 1)
	_, err := s.Post(harness.Context(t), events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Verdict: events.Allow}})
	harness.Must(t, err)
	harness.Receive(t, "the freeze", frozen)

	// Only its actor is frozen, so it answers sweeps. The test rings instead, until the new owner is listening.
	cfg.Predecessor = old.ID()
	next := r.Owner(cfg)
	harness.Eventually(t, "the new owner's claim", func() bool {
		r.Store.RingOwner(next.ID(), streams.Address{Pool: "default", Session: s.ID()})
		head, err := r.Store.Head(t.Context(), s.ID())
		return err == nil && head.Holder == next.ID()
	})
	harness.Until(t, s, "the second gate", func(state *events.State) bool {
		_, open := state.Gate("g1-2")
		return open
	})

	// It wakes up and is told to stop its agents, with the verdict still to send.
	wake()
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	harness.Must(t, old.Stop(stopped))
	control(t, s, events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Gate: "g1-2", Verdict: events.Deny}})
	wantEnding(t, s, "a", events.Completed, "done")
	if got := told.String(); got != "prompt work; first allow; second deny" {
		t.Errorf("the agent was told: %s", got)
	}
}
