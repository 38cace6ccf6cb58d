package decide

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/approval/answers"
)

const (
	maxAnswer = 32 << 10
	maxGrants = 64
)

// answer settles the gate that it names, and no other. A refused answer leaves
// the gate open.
func (m *Machine) answer(c events.Command, f Facts) *events.Error {
	if c.Answer == nil {
		return events.ErrInvalid.With("the answer is missing")
	}
	a := *c.Answer
	member := m.State.Summary().OpenTo(c.By)
	_, open := m.State.Gate(a.Gate)
	switch {
	case !open && member:
		return m.tooLate(a.Gate)
	case !open:
		return m.tooLateToReview(a.Gate, c.By)
	}
	gate := m.turn.gates[a.Gate]
	if !member {
		if refusal := m.checkReviewer(c, gate, f); refusal != nil {
			return refusal
		}
	}
	if refusal := m.mayAnswer(c, gate); refusal != nil {
		return refusal
	}
	if size := jsonSize(a); size > maxAnswer {
		return events.ErrTooLarge.With("the answer is %d bytes; the limit is %d", size, maxAnswer)
	}
	if err := answers.Check(gate, a); err != nil {
		return events.ErrInvalid.Wrap(err)
	}
	grant, refusal := m.grant(c, gate)
	if refusal != nil {
		return refusal
	}

	r := events.Resolution{Answer: a, By: &c.By, At: m.now, Request: m.requestOf(gate)}
	r.UnderReview = m.underReview(gate, f)
	m.emit(events.GateSettled{Resolution: r, Grant: grant})
	if grant != nil && grant.Scope == events.ScopeDir {
		m.do(ShareGrant{*grant})
	}
	m.endPlanning(gate, a.Verdict)
	m.deliver(r)
	return nil
}

func (m *Machine) tooLate(gate string) *events.Error {
	i := slices.IndexFunc(m.State.Settled, func(r events.Resolution) bool { return r.Gate == gate })
	if i < 0 {
		return events.ErrGateClosed.With("gate %q is not open: it was withdrawn, or belongs to an earlier turn",
			events.Cut(gate, 96))
	}
	winner := m.State.Settled[i]
	winner.Responses = nil
	winner.Reason = events.Cut(winner.Reason, 256)
	return errSettled(winner)
}

func errSettled(winner events.Resolution) *events.Error {
	refusal := events.ErrGateSettled.With("gate %s was already %s", winner.Gate, winner)
	refusal.Winner = &winner
	return refusal
}

func (m *Machine) mayAnswer(c events.Command, gate events.Gate) *events.Error {
	if gate.Kind == events.GateQuestion {
		return nil
	}
	if refusal := needs(c, events.Approver, "answering a "+string(gate.Kind)+" gate"); refusal != nil {
		return refusal
	}
	ownWords := slices.Contains(access.Prompters(*m.State.Turn), c.By.User)
	if m.rules.Policy.SeparateApprover && c.Answer.Verdict == events.Allow && ownWords {
		return events.ErrForbidden.With("%s prompted this turn, so someone else must approve it", c.By.User)
	}
	return nil
}

// grant makes the grant that comes with an answer, if one does. It has its gate's id.
func (m *Machine) grant(c events.Command, gate events.Gate) (*events.Grant, *events.Error) {
	a := c.Answer
	if a.Grant == "" {
		return nil, nil
	}
	live := slices.DeleteFunc(slices.Clone(m.State.Grants), func(g events.Grant) bool { return !g.Live(m.now) })
	if len(live) >= maxGrants {
		return nil, events.ErrTooLarge.With("the session has %d grants, which is the limit; revoke one", maxGrants)
	}
	lasts := m.rules.GrantDuration
	if a.GrantSeconds > 0 {
		lasts = time.Duration(a.GrantSeconds) * time.Second
	}
	g := &events.Grant{ID: gate.ID, Scope: a.Grant, Session: m.State.ID, By: c.By, Expires: m.now.Add(lasts)}
	switch a.Grant {
	case events.ScopeTool:
		g.Tool = events.Cut(gate.Tool.Key(), 256)
	case events.ScopeDir:
		g.Dir = OnRunner(m.State.Spec, m.State.Settings.Workspace)
	}
	return g, nil
}

func (m *Machine) revoke(c events.Command, _ Facts) *events.Error {
	i := slices.IndexFunc(m.State.Grants, func(g events.Grant) bool { return g.ID == c.Target })
	switch {
	case i < 0:
		return events.ErrNotFound.With("the session has no grant %q", events.Cut(c.Target, 96))
	case m.State.Grants[i].Scope == events.ScopeDir:
		return events.ErrInvalid.With("a directory grant spans sessions, and is revoked in the directory")
	}
	m.emit(events.GrantRevoked{Grant: c.Target, By: c.By})
	return nil
}
