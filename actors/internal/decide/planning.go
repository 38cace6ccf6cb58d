package decide

import "github.com/belay/belay/events"

// enterPlanning follows an agent that has begun to plan by itself. An agent
// cannot leave plan mode that way: only a person can end it.
func (m *Machine) enterPlanning() {
	// With nobody to approve a plan, the session would stay in plan mode for good.
	if !m.State.Running() || m.State.Spec.Unattended || m.State.Settings.Mode == events.ModePlan {
		return
	}
	m.emit(events.PlanningChanged{Planning: true})
	m.emit(events.Notice{
		Code: "plan_mode",
		Text: "The agent has entered plan mode, and will show its plan for approval.",
	})
}

// endPlanning follows an answer, and ends plan mode if that approved the agent's
// plan. A sub-agent's does not count.
func (m *Machine) endPlanning(gate events.Gate, verdict events.Verdict) {
	approved := gate.Plan() != "" && gate.Tool.Parent == "" && verdict == events.Allow
	if approved && m.State.Settings.Mode == events.ModePlan {
		m.emit(events.PlanningChanged{})
	}
}

// waitsForNextTurn reports whether a change has a part that an agent takes only as a turn starts.
func (m *Machine) waitsForNextTurn(change events.Change) bool {
	planning := m.State.Settings.Mode == events.ModePlan
	switchesPlanning := change.Mode != "" && (change.Mode == events.ModePlan) != planning
	return m.State.Running() && (len(change.Options) > 0 || switchesPlanning)
}
