package decide

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
)

func (m *Machine) deliver(r events.Resolution) {
	delete(m.turn.gates, r.Gate)
	m.turn.heard = m.now
	m.do(Deliver{Ask: m.askOf(r.Gate), Resolution: r})
}

// Remind repeats what became of a request that the agent still waits for. The
// order that said so may have been lost with a connection or an owner.
func (m *Machine) Remind(now time.Time, ask AskID) {
	m.begin(now)
	id := m.gateID(ask)
	if _, open := m.State.Gate(id); open {
		return
	}
	if m.running(ask.Generation) && m.State.Stopping == nil {
		for _, part := range slices.Backward(m.State.Turn.Parts) {
			if part.Resolution != nil && part.Resolution.Gate == id {
				m.deliver(*part.Resolution)
				return
			}
		}
	}
	m.do(Withdraw{ask})
}

// Delivered records that the agent has a request's verdict.
func (m *Machine) Delivered(now time.Time, ask AskID) {
	m.begin(now)
	m.report(m.gateID(ask), events.Delivered)
}

// Withdrawn records that the agent no longer waits for a request's verdict.
func (m *Machine) Withdrawn(now time.Time, ask AskID, reason string) {
	m.begin(now)
	id := m.gateID(ask)
	if _, open := m.State.Gate(id); open {
		m.withdraw(id, events.Cut(reason, 512))
	}
	m.report(id, events.Superseded)
}

func (m *Machine) report(gate string, delivery events.Delivery) {
	if m.State.Running() && slices.Contains(m.State.Unreported, gate) {
		m.emit(events.VerdictReported{Gate: gate, Delivery: delivery})
	}
}

func (m *Machine) supersedeVerdicts() {
	for _, gate := range slices.Clone(m.State.Unreported) {
		m.report(gate, events.Superseded)
		m.closeGroup()
	}
}

func (m *Machine) withdraw(gate, reason string) {
	m.emit(events.GateWithdrawn{Gate: gate, Reason: reason})
	delete(m.turn.gates, gate)
	m.turn.heard = m.now
	m.do(Withdraw{m.askOf(gate)})
}

func (m *Machine) withdrawGates(reason string) {
	for len(m.State.Gates) > 0 {
		m.withdraw(m.State.Gates[0].ID, reason)
	}
}
