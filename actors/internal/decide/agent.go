package decide

import (
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// switches reports whether a change gives the session another agent.
func (m *Machine) switches(change events.Change) bool {
	return change.Agent != "" && change.Agent != m.State.Spec.Agent
}

func (m *Machine) checkAgent(c events.Command, f Facts) *events.Error {
	if !m.switches(*c.Change) {
		return nil
	}
	if f.AgentErr != nil {
		return events.ErrUnknownAgent.Wrap(f.AgentErr)
	}
	// Whoever loosened the mode did so for one agent, and its sandbox.
	mode := m.State.Settings.Mode
	if before := m.State.Settings.BeforePlan; before != nil {
		mode = before.Mode
	}
	if mode == events.ModeAcceptEdits || mode == events.ModeDontAsk {
		if refusal := needs(c, events.Approver, "changing the agent in the mode "+string(mode)); refusal != nil {
			return refusal
		}
	}
	if !m.Paused(m.now) || m.State.Turn != nil || m.State.Native != nil {
		return m.quiet()
	}
	// The prompts that wait at a usage limit go to the new agent.
	if slices.ContainsFunc(m.State.Queue, func(a events.Admission) bool { return a.Yes }) {
		return needs(c, events.Approver, "changing the agent of a prompt that has --yes")
	}
	return nil
}

// leaveAgent comes before a switch. The session's grants end with the agent that they were given for.
func (m *Machine) leaveAgent(by events.Principal) {
	m.dropRunner(by.String() + " changed the agent")
	for _, g := range slices.Clone(m.State.Grants) {
		if g.Scope != events.ScopeDir && g.Live(m.now) {
			m.emit(events.GrantRevoked{Grant: g.ID, By: by})
		}
	}
}

// checkInstructions keeps a member from putting words before everyone's prompts.
func (m *Machine) checkInstructions(c events.Command, _ Facts) *events.Error {
	if c.Change.Instructions != nil && !m.manages(c.By) {
		return events.ErrForbidden.With("only the session's creator or an admin may change its instructions")
	}
	return nil
}

// takeInstructions moves a route's instructions from the start of its prompt to the
// session. A prompt of a route that has none takes them away.
func (m *Machine) takeInstructions(c events.Command, prompt events.Prompt, f Facts) events.Prompt {
	if !access.IsRoute(c.By.User) {
		return prompt
	}
	whole := prompt
	if f.Prompt != nil {
		whole = *f.Prompt
	}
	var text string
	if n := c.Instructions; whole.Whole == nil && n > 0 && n < len(whole.Text) && n <= events.MaxRouteInstructions {
		text = strings.TrimSpace(whole.Text[:n])
		prompt = whole
		prompt.Text = whole.Text[n:]
	}
	if text != m.State.RouteInstructions {
		m.emit(events.RouteInstructed{Text: text})
	}
	return prompt
}
