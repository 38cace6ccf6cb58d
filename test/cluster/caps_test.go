package cluster

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// Turns on two owners take their steps together, which is the worst case for a cap, and one
// owner is killed among them. docs/spending.md has the bound on the overshoot.
func TestACapHoldsAcrossTwoOwners(t *testing.T) {
	t.Parallel()
	const limit, step, turns = 1.0, 0.07, 4
	p := newPool(t, testbed.StartDirect(t, 1<<30), "capped")
	// In this zone it is about noon.
	toml := fmt.Sprintf("%s[caps]\ndaily = %v\ntime_zone = \"Etc/GMT%+d\"\n", shortGrace, limit, time.Now().UTC().Hour()-12)
	first := p.owner(toml)
	var sessions []*client.Session
	holders := map[string]bool{}
	prompt := fmt.Sprintf("[steps 100 %.0f]", step*1000)
	begin := func(s *client.Session) {
		p.submit(s, prompt)
		holder := harness.Until(t, s, "a gate", func(s *events.State) bool { return len(s.Gates) == 1 }).Holder
		holders[holder] = true
		sessions = append(sessions, s)
	}
	for range turns / 2 {
		begin(p.session())
	}
	p.owner(toml)
	for len(sessions) < turns {
		s := p.session()
		_, err := s.Control(harness.Context(t), events.Command{Kind: events.KindOpen})
		harness.Must(t, err)
		if state, _ := s.State(t.Context()); len(holders) == 2 || !holders[state.Holder] {
			begin(s)
		}
	}

	for round := 1; ; round++ {
		gates := map[*client.Session]string{}
		for _, s := range sessions {
			state := harness.Until(t, s, "a gate or the end", func(s *events.State) bool {
				return s.Turn == nil || len(s.Gates) == 1 && len(s.Issued) == round
			})
			if state.Turn != nil {
				gates[s] = state.Gates[0].ID
			}
		}
		if len(gates) == 0 {
			break
		}
		for s, gate := range gates {
			allow := &events.Answer{Gate: gate, Verdict: events.Allow}
			_, err := s.Post(harness.Context(t), events.Command{Kind: events.KindAnswer, Answer: allow})
			harness.Must(t, err)
		}
		if round == 4 {
			first.Kill() // as the steps that reach the cap are taken
		}
	}

	logged := 0.0
	for _, s := range sessions {
		if r := p.wait(s, prompt, events.Failed); r.Code != events.ErrOverCap.Code {
			t.Errorf("a turn ended as %+v", r)
		}
		for _, report := range harness.Logged[events.UsageAdded](t, s) {
			logged += report.Usage.Cost
		}
	}
	t.Logf("%d turns with steps of %v spent %.2f under a cap of %v", turns, step, logged, limit)
	if logged < limit || logged >= limit+turns*step {
		t.Errorf("the turns spent %v", logged)
	}
	caps, err := p.client.Caps(harness.Context(t))
	harness.Must(t, err)
	if len(caps.Caps) != 1 || !caps.Caps[0].Reached || math.Abs(caps.Caps[0].Spent-logged) > 1e-9 {
		t.Errorf("the logs have %v, and the caps are %+v", logged, caps)
	}
	s := p.session()
	if r, _ := s.Run(harness.Context(t), client.Input{Text: "refused"}); r.Code != events.ErrOverCap.Code {
		t.Errorf("a new prompt ended as %+v", r)
	}
	_, err = p.client.LiftCap(harness.Context(t), client.Lift{Spender: events.Operator, Period: "daily"})
	harness.Must(t, err)
	p.run(s, "lifted")
}
