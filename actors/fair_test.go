package actors_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// resident is a script that counts against max_agents.
type resident struct{ rig.Script }

func (resident) Resident() bool { return true }

func withDriver(cfg actors.Config, driver agents.Driver) actors.Config {
	cfg.DefaultAgent = "script"
	cfg.Drivers = map[string]agents.Driver{"script": driver}
	return cfg
}

func open(t *testing.T, c *client.Client) *client.Session {
	t.Helper()
	s, err := c.Open(harness.Context(t), events.Spec{})
	harness.Must(t, err)
	return s
}

// queue sends a prompt to a new session, and returns once it waits for an agent.
func queue(t *testing.T, c *client.Client, text string) *client.Session {
	t.Helper()
	s := open(t, c)
	submit(t, s, text, text)
	harness.Until(t, s, "the wait", func(s *events.State) bool { return strings.Contains(s.Waiting, "in use") })
	return s
}

func TestWaitingTurnsTakeAgentsInRotation(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	started := make(chan string, 16)
	proceed := make(chan struct{})
	script := func(ctx context.Context, _ agents.Host, prompt string) error {
		started <- prompt
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return nil
	}
	r.Owner(withDriver(actors.Config{MaxAgents: 1, SpareAgents: -1}, resident{script}))
	route := r.Client.As(events.Principal{User: "route:ci", Role: events.Driver})
	kim := r.User("kim", events.Driver)

	// The route floods both one session and new ones.
	deep := open(t, route)
	submit(t, deep, "deep1", "deep1")
	order := []string{<-started}
	submit(t, deep, "deep2", "deep2")
	for i := range 3 {
		queue(t, route, fmt.Sprint("route", i))
	}
	queue(t, kim, "kim0")
	queue(t, kim, "kim1")
	close(proceed)
	wantEnding(t, deep, "deep2", events.Completed, "")
	for len(started) > 0 {
		order = append(order, <-started)
	}
	if got := strings.Join(order, " "); got != "deep1 route0 kim0 route1 kim1 route2 deep2" {
		t.Errorf("the turns started as %s", got)
	}
}

func TestOpenGatesKeepNoOtherUserWaiting(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner := r.Owner(actors.Config{MaxAgents: 1})
	kim := r.User("kim", events.Driver)
	gated := open(t, kim)
	submit(t, gated, "a", "[ask] ls")
	harness.Gates(t, gated, 1)
	queue(t, kim, "behind")

	// The second session needs the spare place that the first one's idle agent has.
	lee := r.User("lee", events.Driver)
	for range 2 {
		if got := run(t, open(t, lee), "", "hello"); got.Reply != "echo: hello" {
			t.Fatalf("got %+v", got)
		}
	}
	if live, waiting := owner.Agents(); live != 2 || waiting != 1 {
		t.Errorf("%d agents are live and %d waiting", live, waiting)
	}
}

func TestFullOwnerReleasesTheLongestIdleSession(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	script := rig.Script(func(ctx context.Context, _ agents.Host, prompt string) error {
		if prompt == "hang" {
			<-ctx.Done()
		}
		return nil
	})
	r.Owner(withDriver(actors.Config{MaxSessions: 2, ReleaseAfter: 100 * harness.Patience}, script))
	busy := open(t, r.Client)
	submit(t, busy, "a", "hang")
	harness.Until(t, busy, "the turn", (*events.State).Running)

	idle := open(t, r.Client)
	run(t, idle, "", "first")
	if got := run(t, open(t, r.Client), "", "second"); got.Outcome != events.Completed {
		t.Fatalf("got %+v", got)
	}
	harness.Until(t, idle, "the release", func(s *events.State) bool { return s.Holder == "" })
	if state, err := busy.State(t.Context()); err != nil || !state.Running() || state.Epoch != 1 {
		t.Errorf("the busy session is %+v, %v", state, err)
	}
}
