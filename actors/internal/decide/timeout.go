package decide

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// A session's own gate timeout lies between these, unless it is none.
const (
	minGateTimeout = time.Second
	maxGateTimeout = 30 * 24 * time.Hour
)

func (m *Machine) checkGateTimeout(c events.Command, _ Facts) *events.Error {
	timeout := c.Change.GateTimeout
	if timeout == "" {
		return nil
	}
	// A waiting turn holds one of the owner's agents, and a short wait denies what an approver might allow.
	if refusal := needs(c, events.Approver, "setting the gate timeout"); refusal != nil {
		return refusal
	}
	if _, ok := parseGateTimeout(timeout); !ok && timeout != events.TimeoutNone && timeout != events.TimeoutDefault {
		const advice = "give a time from 1s to 30d, such as 8h, or none or default"
		return events.ErrInvalid.With("%q is not a gate timeout; %s", events.Cut(timeout, 64), advice)
	}
	return nil
}

func parseGateTimeout(text string) (_ time.Duration, ok bool) {
	scale := time.Duration(1)
	if days, found := strings.CutSuffix(text, "d"); found && strings.Trim(days, "0123456789.") == "" {
		text = days + "h"
		scale = 24
	}
	d, err := time.ParseDuration(text)
	ok = err == nil && len(text) <= 32 && d <= maxGateTimeout/scale && d*scale >= minGateTimeout && d > 0
	return d * scale, ok
}

// gateExpiry is when a gate that begins to wait now expires, under a session's timeout. Zero is never.
func (m *Machine) gateExpiry(timeout string) time.Time {
	if timeout == events.TimeoutNone {
		return time.Time{}
	}
	if own, ok := parseGateTimeout(timeout); ok {
		return m.now.Add(own)
	}
	return m.now.Add(m.rules.GateTimeout)
}

const askAgain = "Nobody answered a request of yours in time, so it expired. That was not a refusal. " +
	"Someone is here now: ask again for what you still need, and carry on with the task."

// carryOn follows a turn in which a request expired with one in which the agent can ask again.
// It allows nothing. It happens once, since afterwards the session is busy or at a later turn.
func (m *Machine) carryOn(c events.Command, f Facts) *events.Error {
	s := m.State
	if c.Generation != s.Generation || s.Busy() || s.LastExpired == 0 {
		return events.ErrStale.With("the session has already gone on from the request that expired")
	}
	if refusal := m.quiet(); refusal != nil {
		return refusal
	}
	inContext := len(f.Context) > 0 && f.Context[0].Generation == s.Generation
	if !inContext || f.Context[0].Admission.Kind == events.KindCompress {
		return events.ErrInvalid.With("turn %d cannot be carried on; send its request again", s.Generation)
	}
	if refusal := m.checkYes(c); refusal != nil {
		return refusal
	}
	last := f.Context[0]
	prompt := events.Prompt{Text: askAgain}
	if !begun(last) && last.Admission.Kind != events.KindUnprompted {
		prompt = last.Admission.Prompt
	}
	if c.ReplyTo == nil {
		c.ReplyTo = last.Admission.ReplyTo // whoever asked still wants the answer
	}
	a := m.admissionAfter(last, c, prompt)
	a.AfterExpiry = true
	m.enqueue(a)
	return nil
}

// expiredIn reports whether a request expired in a recent turn, so that a late press is told why it is late.
func (m *Machine) expiredIn(generation uint64) bool {
	return slices.ContainsFunc(m.State.Receipts, func(r events.Receipt) bool {
		return r.Generation == generation && r.Expired > 0
	})
}

// begun reports whether the agent said or did anything but ask. If not, the prompt itself is
// what to go on with: behind a budget gate the agent never had it, and a shell can use nothing else.
func begun(turn events.Turn) bool {
	return slices.ContainsFunc(turn.Parts, func(p events.Part) bool {
		allowed := p.Resolution != nil && p.Resolution.Verdict == events.Allow
		return allowed || p.Kind == events.PartText || p.Tool != nil && p.Tool.Status == events.ToolCompleted
	})
}
