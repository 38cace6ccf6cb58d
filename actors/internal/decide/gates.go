package decide

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/lazy"
)

const maxOpenGates = 64

// AskID names a request of the agent's. The runner chooses the name, and the
// gate's id is made from both fields. So a replayed request gets the same id
// under every holder, and a verdict finds its way back with nothing remembered.
type AskID struct {
	Generation uint64
	Name       string
}

var askName = lazy.Regexp(`^\w{1,64}$`)

func (m *Machine) gatePrefix(generation uint64) string {
	prefix := fmt.Sprintf("g%d-", generation)
	if restored := m.rules.Restored; !restored.IsZero() {
		// A restore repeats generations, and cards from after its backup are still out there.
		prefix += "r" + strconv.FormatInt(restored.Unix(), 36) + "_"
	}
	return prefix
}

func (m *Machine) gateID(ask AskID) string { return m.gatePrefix(ask.Generation) + ask.Name }

// askOf undoes gateID, for a gate of the present turn.
func (m *Machine) askOf(gate string) AskID {
	generation := m.State.Generation
	return AskID{Generation: generation, Name: strings.TrimPrefix(gate, m.gatePrefix(generation))}
}

// AskFacts are what the actor has looked up for a request.
type AskFacts struct {
	// NoRoom is why the store cannot take the request, if it cannot.
	NoRoom error
	// Paths are the tool's, resolved; Workspace is the session's, resolved.
	Paths     []policy.Path
	Workspace string
	// Grants are this session's, and its creator's directory grants.
	Grants []events.Grant
	// Demoted lists the users behind a grant, the mode or --yes who may no
	// longer approve.
	Demoted []string
}

// Ask opens a gate, unless policy settles it at once. Of gate it reads only the
// kind and what is asked. If nothing may be asked now, the request is withdrawn.
func (m *Machine) Ask(now time.Time, ask AskID, gate events.Gate, f AskFacts) {
	m.begin(now)
	gate.ID = m.gateID(ask)
	gate.Generation = ask.Generation
	issued := slices.Contains(m.State.Issued, gate.ID)
	if issued && m.turn.resumed {
		m.Remind(now, ask) // the new agent is asking what the old one asked
		return
	}
	mayAsk := m.running(ask.Generation) && m.State.Stopping == nil && len(m.State.Gates) < maxOpenGates
	if issued || !mayAsk || !askName().MatchString(ask.Name) || !m.admit(jsonSize(gate), f.NoRoom) {
		m.do(Withdraw{ask})
		return
	}
	switch {
	case gate.Kind == events.GateBudget:
		m.open(events.Gate{ID: gate.ID, Generation: gate.Generation, Kind: gate.Kind, Message: m.budgetQuestion()})
	case gate.Tool == nil:
		gate.Kind = events.GateQuestion
		m.open(gate)
	default:
		m.askPermission(gate, f)
	}
}

func (m *Machine) askPermission(gate events.Gate, f AskFacts) {
	tool := *gate.Tool
	tool.ID = shortID(tool.ID)
	tool.Parent = shortID(tool.Parent)
	tool.Whole = nil
	gate.Kind = events.GatePermission
	gate.Tool = &tool
	gate.Questions = nil

	facts := policy.Facts{Paths: f.Paths, Workspace: f.Workspace, Grants: f.Grants, Demoted: f.Demoted}
	request := policy.NewRequest(m.State, tool, facts, m.now)
	d := m.rules.Policy.Decide(request)
	if d.Verdict != "" {
		m.decide(gate, d)
		return
	}
	if d.Rule == "" {
		d.Rule = m.rules.Policy.Lapsed(request)
	}
	if gate.Plan() != "" {
		d.Rule = "" // nobody wonders why a plan is asked about
	}
	if d.Rule != "" && gate.Message != "" {
		gate.Message += "\n"
	}
	gate.Message += d.Rule
	m.open(gate)
}

func (m *Machine) budgetQuestion() string {
	used := m.State.Usage
	budget := m.State.Settings.Budget
	if budget.Cost > 0 && used.Cost-m.State.Excused.Cost >= budget.Cost {
		return fmt.Sprintf("The session has cost %.2f, and its budget is %.2f. Allow as much again?",
			used.Cost, budget.Cost)
	}
	return fmt.Sprintf("The session has used %d tokens, and its budget is %d. Allow as much again?",
		used.Tokens(), budget.Tokens)
}

func (m *Machine) open(gate events.Gate) {
	if m.State.Spec.Unattended {
		d := policy.Decision{Verdict: events.Deny, Rule: policy.Unattended}
		if gate.Kind == events.GateQuestion {
			d.Verdict = events.Skip
		}
		m.decide(gate, d)
		return
	}
	gate.Expires = m.gateExpiry(m.State.Settings.GateTimeout)
	m.turn.gates[gate.ID] = gate
	m.emit(events.GateOpened{Gate: abridge(m, gate)})
}

// decide settles a gate as it opens.
func (m *Machine) decide(gate events.Gate, d policy.Decision) {
	r := events.Resolution{
		Answer: events.Answer{Gate: gate.ID, Verdict: d.Verdict},
		Rule:   events.Cut(d.Rule, 1<<10),
		At:     m.now,
	}
	r.Request = m.requestOf(gate)
	if d.Verdict == events.Deny {
		r.Reason = "denied by " + r.Rule
	}
	m.emit(events.GateDecided{Gate: abridge(m, gate), Resolution: r})
	m.deliver(r)
}

func (m *Machine) expireGates() {
	for _, g := range slices.Clone(m.State.Gates) {
		if g.Expires.IsZero() || m.now.Before(g.Expires) {
			continue
		}
		r := events.Resolution{Answer: events.Answer{Gate: g.ID, Verdict: events.Skip}, Expired: true, At: m.now}
		r.Request = m.requestOf(g)
		if g.Kind != events.GateQuestion {
			r.Verdict = events.Deny
			r.Reason = "nobody answered in time"
		}
		m.emit(events.GateSettled{Resolution: r})
		m.deliver(r)
	}
}
