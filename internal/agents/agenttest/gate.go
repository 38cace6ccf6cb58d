package agenttest

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// Person is who settles gates.
var Person = events.Principal{User: "kim", Via: "test"}

var validKey = regexp.MustCompile(`^\w{0,64}$`)

// Gate is a request that a driver made, with both ends' methods.
type Gate struct {
	agents.Request

	host       *Host
	id         string
	generation uint64

	// The host's mu guards these.
	resolution *events.Resolution
	withdrawn  bool
	delivered  bool
}

// Ask implements [agents.Host]. A gate outside a turn is withdrawn at once.
func (h *Host) Ask(request agents.Request) agents.Gate {
	defer h.lock()()
	g := &Gate{Request: request, host: h, generation: h.state.Generation}
	g.id = fmt.Sprintf("%d-%d", g.generation, len(h.gates)+1)
	sameKey := func(o *Gate) bool { return g.Key != "" && o.Key == g.Key && o.generation == g.generation }
	switch {
	case !validKey.MatchString(g.Key) || slices.ContainsFunc(h.gates, sameKey):
		_ = h.breach("asked with the key %q, which is malformed or in use", g.Key)
	case g.Tool == nil && len(g.Questions) == 0:
		_ = h.breach("asked with neither a tool nor a question")
	}
	h.gates = append(h.gates, g)

	gate := events.Gate{ID: g.id, Generation: g.generation, Kind: events.GatePermission, Tool: g.Tool}
	if g.Tool == nil {
		gate.Kind = events.GateQuestion
	}
	h.apply(events.GateOpened{Gate: gate})
	switch {
	case h.closed || h.state.Turn == nil || h.state.Stopping != nil:
		g.withdraw("no turn is running")
	case h.allowAll && g.Tool != nil:
		g.settle(events.Answer{Verdict: events.Allow})
	}
	return g
}

// AllowAll allows every later permission as it is asked for.
func (h *Host) AllowAll() {
	defer h.lock()()
	h.allowAll = true
}

// NextGate waits for the oldest gate that it has not yet returned.
func (h *Host) NextGate() (g *Gate) {
	h.t.Helper()
	h.await("a gate", func() bool { return h.taken < len(h.gates) || h.state.Turn == nil })
	defer h.lock()()
	if h.taken == len(h.gates) {
		h.t.Fatalf("the turn asked nothing, and ended %s: %s", h.last.Outcome, h.last.Reason)
	}
	h.taken++
	return h.gates[h.taken-1]
}

// Gates returns every gate so far.
func (h *Host) Gates() []*Gate {
	defer h.lock()()
	return slices.Clone(h.gates)
}

func (h *Host) withdrawAll(reason string) {
	for _, g := range h.gates {
		g.withdraw(reason)
	}
}

// Allow settles the gate with an approval.
func (g *Gate) Allow() { g.Settle(events.Answer{Verdict: events.Allow}) }

// Deny settles the gate with a denial.
func (g *Gate) Deny(reason string) { g.Settle(events.Answer{Verdict: events.Deny, Reason: reason}) }

// Settle gives [Person]'s answer. It fails the test if the gate is not open.
func (g *Gate) Settle(answer events.Answer) {
	defer g.host.lock()()
	if !g.open() {
		g.host.t.Errorf("gate %s is not open", g.id)
		return
	}
	g.settle(answer)
}

// Expire settles the gate as the actor does when nobody answers in time.
func (g *Gate) Expire() {
	defer g.host.lock()()
	g.resolution = &events.Resolution{Answer: events.Answer{Gate: g.id, Verdict: events.Skip}, Expired: true}
	if g.Tool != nil {
		g.resolution.Verdict = events.Deny
		g.resolution.Reason = "nobody answered in time"
	}
	g.host.apply(events.GateSettled{Resolution: *g.resolution})
}

func (g *Gate) open() bool { return g.resolution == nil && !g.withdrawn }

func (g *Gate) settle(answer events.Answer) {
	answer.Gate = g.id
	g.resolution = &events.Resolution{Answer: answer, By: &Person}
	g.host.apply(events.GateSettled{Resolution: *g.resolution})
}

// Wait implements [agents.Gate].
func (g *Gate) Wait(ctx context.Context) (events.Resolution, error) {
	defer g.host.lock()()
	if err := g.host.until(ctx, func() bool { return !g.open() }); err != nil {
		return events.Resolution{}, err
	}
	if g.resolution == nil {
		return events.Resolution{}, agents.ErrWithdrawn
	}
	return *g.resolution, nil
}

// Withdraw implements [agents.Gate]. A test may call it too.
func (g *Gate) Withdraw(reason string) {
	defer g.host.lock()()
	g.withdraw(reason)
}

func (g *Gate) withdraw(reason string) {
	if g.open() {
		g.host.apply(events.GateWithdrawn{Gate: g.id, Reason: reason})
	}
	g.withdrawn = !g.delivered
}

// AwaitWithdrawn returns once the gate is withdrawn or its verdict superseded.
func (g *Gate) AwaitWithdrawn() {
	g.host.t.Helper()
	g.host.await("a withdrawal", func() bool { return g.withdrawn })
}

// Delivered implements [agents.Gate].
func (g *Gate) Delivered() {
	defer g.host.lock()()
	if g.resolution == nil {
		_ = g.host.breach("delivered a verdict that nobody gave")
		return
	}
	g.delivered = !g.withdrawn
}

// Delivery is what became of the verdict. It is empty until that is known, and
// for a gate that had none.
func (g *Gate) Delivery() events.Delivery {
	defer g.host.lock()()
	switch {
	case g.delivered:
		return events.Delivered
	case g.withdrawn && g.resolution != nil:
		return events.Superseded
	}
	return ""
}
