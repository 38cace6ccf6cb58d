package remote

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/transport/relay"
)

// unstarted is the driver of an agent that is never given a turn.
type unstarted struct{ agents.Driver }

func TestARunnerThatMayHaveMissedAStartWaitsForItsOwner(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cfg := Config{MaxAgents: 1, Idle: 2 * time.Minute, Drivers: map[string]agents.Driver{"a": unstarted{}}}
		m := &machine{cfg: cfg, runners: map[string]*launched{}}
		m.self.Store(&relay.Welcome{Name: "laptop", User: "kim"})
		defer m.close()
		launch := func() (relay.Launched, *launched) {
			id := ulid.Make().String()
			return m.launch(relay.Launch{Request: id, Session: id, Agent: "a", Time: time.Now()})
		}
		pass := func(d time.Duration, online bool) {
			for range d / seekEvery {
				time.Sleep(seekEvery) // on the bubble's clock
				m.tendOrphans(online)
			}
			synctest.Wait()
		}
		if first, _ := launch(); first.ID == "" {
			t.Fatalf("the launch ended as %+v", first)
		}
		m.all()[0].LinkLost()

		pass(time.Hour, false)
		pass(cfg.Idle/2, true)
		if answer, ending := launch(); answer.Busy == "" || ending != nil {
			t.Fatalf("it did not keep its place: %+v", answer)
		}
		pass(cfg.Idle, true)
		if len(m.all()) > 0 {
			t.Error("it still waits, though it is online and no owner wants it")
		}
	})
}
