package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

// An agent at a gate gives the woken owner nothing to commit, and a talking one
// gives it something at once. Either way it appends nothing, and the agent
// finishes its turn for the owner that adopted it.
func testWokenOwner(p *pool) {
	const silent, talking = "[ask] woken", "[slow 100000 50] woken"
	old := p.owner(shortGrace)
	sessions := map[string]*client.Session{silent: p.session(), talking: p.session()}
	p.ask(sessions[silent], silent)
	p.submit(sessions[talking], talking)
	holder := harness.Until(p, sessions[talking], "the agent to speak", func(s *events.State) bool {
		return s.Turn != nil && s.Turn.Reply() != ""
	}).Holder
	old.Freeze()
	p.owner(shortGrace)
	for _, s := range sessions {
		harness.Until(p, s, "the takeover", func(s *events.State) bool { return s.Holder != holder })
	}
	old.Thaw()
	harness.Eventually(p, "the woken owner to let go", func() bool { return metric(old, "belay_sessions_held") == 0 })
	if status := old.Stop(); status != 0 {
		p.Errorf("the woken owner exited with %d", status)
	}

	p.allow(sessions[silent])
	p.wait(sessions[silent], silent, events.Completed)
	_, err := sessions[talking].Cancel(harness.Context(p), talking)
	harness.Must(p, err)
	p.wait(sessions[talking], talking, events.Cancelled)

	store, err := streams.New(p.c.Connect(p.c.Direct(localcluster.Edge)), harness.Patience)
	harness.Must(p, err)
	defer store.Close()
	for text, s := range sessions {
		superseded := false
		for r, err := range store.Log(harness.Context(p), s.ID(), 0) {
			harness.Must(p, err)
			superseded = superseded || r.Holder != holder
			if superseded && r.Holder == holder {
				p.Errorf("the woken owner appended seq %d", r.First().Seq)
			}
		}
		if runs := len(p.prompts(text)); runs != 1 {
			p.Errorf("%q ran %d times", text, runs)
		}
	}
}

func testNoOwner(p *pool) {
	s, texts := p.session(), []string{"ownerless one", "ownerless two", "ownerless one", "ownerless three"}
	for _, text := range texts {
		if r := p.submit(s, text); r.Status != events.Accepted {
			p.Fatalf("got %+v", r)
		}
	}
	p.belay("cluster").Want(0, "Pool ownerless. Backlog: sessions 1, commands 4.\n  No owner is running.")

	first, second := p.c.Owner("ownerless1", `pool = "ownerless"`), p.c.Owner("ownerless2", `pool = "ownerless"`)
	first.Ready()
	second.Ready()
	for i, text := range slices.Delete(texts, 2, 3) {
		if r := p.wait(s, text, events.Completed); r.Generation != uint64(i+1) || len(p.prompts(text)) != 1 {
			p.Errorf("%q ran %d times, as turn %d", text, len(p.prompts(text)), r.Generation)
		}
	}
}

func testDrain(p *pool) {
	old := p.owner(`drain_timeout = "5m"`)
	working, asking := p.sessionOf("shell"), p.session()
	signal := filepath.Join(p.TempDir(), "go")
	work := fmt.Sprintf("echo begun; until [ -e %s ]; do sleep 0.02; done", signal)
	_, err := working.Submit(harness.Context(p), client.Input{ID: "work", Text: work, Yes: true})
	harness.Must(p, err)
	harness.Until(p, working, "the command to begin", func(s *events.State) bool {
		return s.Turn != nil && s.Turn.Reply() != ""
	})
	p.submit(working, "echo queued in a drain")
	p.ask(asking, "[ask] drain")

	old.Process().Signal(syscall.SIGTERM)
	p.unready(old, "draining")
	p.belay("cluster").Want(0, "draining")
	harness.Until(p, asking, "the turn at a gate to be handed over", func(s *events.State) bool { return s.Holder == "" })
	late := p.session()
	p.submit(late, "sent in a drain")

	harness.Must(p, os.WriteFile(signal, nil, 0o600))
	p.wait(working, "work", events.Completed)
	if status := old.Process().Wait(); status != 0 {
		p.Errorf("the owner exited with %d", status)
	}
	queued, sent := p.submit(working, "echo queued in a drain"), p.submit(late, "sent in a drain")
	if queued.Status != events.Queued || sent.Status != events.Accepted {
		p.Errorf("a draining owner took work: %+v and %+v", queued, sent)
	}

	p.owner(`takeover_grace = "1h"`) // a released session needs no grace
	p.allow(asking)
	p.wait(asking, "[ask] drain", events.Completed)
	harness.Gates(p, working, 1)
	p.allow(working)
	p.wait(working, "echo queued in a drain", events.Completed)
	p.wait(late, "sent in a drain", events.Completed)
}

func testOverdueDrain(p *pool) {
	const text = "[slow 60 50] overdue"
	old, s := p.owner(`drain_timeout = "100ms"`), p.session()
	p.submit(s, text)
	harness.Until(p, s, "the agent to speak", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() != "" })
	if status := old.Stop(); status != 0 {
		p.Errorf("the owner exited with %d", status)
	}
	p.owner(`takeover_grace = "1h"`)
	if r := p.wait(s, text, events.Completed); len(p.prompts(text)) != 1 {
		p.Errorf("got %+v, after %d runs", r, len(p.prompts(text)))
	}
}

// New sessions go to the newcomer until it has caught up, and then to both.
func testSpread(p *pool) {
	const before, after = 12, 24
	start := func(n int) {
		for range n {
			p.ask(p.sessionOf("shell"), "true")
		}
	}
	first := p.owner("")
	start(before)
	second := p.owner("")
	shown := func() (owners []client.Owner) {
		var pools []client.Pool
		harness.Must(p, json.Unmarshal([]byte(p.belay("cluster", "--json").Want(0).Stdout), &pools))
		for _, pool := range pools {
			if pool.Name == p.name {
				owners = pool.Owners
			}
		}
		return owners
	}
	harness.Eventually(p, "both owners to be heard", func() bool { return len(shown()) == 2 })
	start(after)

	a, b := metric(first, "belay_sessions_held"), metric(second, "belay_sessions_held")
	if a+b != before+after || max(a, b)-min(a, b) > before/2 {
		p.Errorf("the owners hold %d and %d sessions", a, b)
	}
	harness.Eventually(p, "belay cluster to show what they hold", func() bool {
		o := shown()
		return len(o) == 2 && o[0].Sessions == a && o[1].Sessions == b && o[0].Turns == a && o[0].PID == first.Process().Cmd.Process.Pid
	})
}

func testFullOwner(p *pool) {
	small, waiting := p.owner(shortGrace+"max_sessions = 1"), p.session()
	p.ask(p.sessionOf("shell"), "true")
	p.submit(waiting, "waits for room")
	p.unready(small, "the queue has stalled: session "+waiting.ID())
	if r, unheld := p.submit(waiting, "waits for room"), metric(small, "belay_unheld_sessions"); r.Status != events.Accepted || unheld != 1 {
		p.Errorf("got %+v, and %d unheld", r, unheld)
	}
	p.belay("cluster").Want(0, "full", "1/1")

	p.owner(shortGrace)
	p.wait(waiting, "waits for room", events.Completed)
	small.Ready()
}

func testMovedSession(p *pool) {
	first, s := p.owner(""), p.session()
	p.run(s, "the word is heron")
	first.Stop()
	first.Start()
	primed := func() (flags string) {
		for _, attached := range logged[events.AgentAttached](p, s) {
			flags += fmt.Sprint(attached.Primed, " ")
		}
		return flags
	}
	if r := p.run(s, "[recall] at home"); !strings.Contains(r.Reply, "heron") || strings.Contains(primed(), "true") {
		p.Errorf("beside its own state the agent recalls %q; primed: %s", r.Reply, primed())
	}

	first.Stop()
	p.owner("")
	if r := p.run(s, "[recall] moved"); !strings.Contains(r.Reply, "heron") || !strings.HasSuffix(primed(), "true ") || !p.prompts("[recall] moved")[0].Primed {
		p.Errorf("without its own state the agent recalls %q; primed: %s", r.Reply, primed())
	}
}
