package acp

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// An agent plans in one of two ways: in a mode called "plan", as Claude Code does,
// or with an option beside its mode, as Codex does. Either ends with a request
// for permission that holds the plan.

const (
	planMode   = "plan"
	planOption = "collaboration_mode"
)

// planning belongs to the order lock.
type planning struct {
	// wanted says that the agent should be planning, and seen that its mode last said so.
	wanted, seen bool
}

var _ agents.Planner = (*agent)(nil)

func (a *agent) CanPlan() bool {
	a.order.Lock()
	defer a.order.Unlock()
	return a.hasPlanMode() || a.settings.find(planOption) != nil
}

// hasPlanMode needs a mode to go back to.
func (a *agent) hasPlanMode() bool {
	return a.config.Mode != "" && !a.quirks.hidesPlans && slices.Contains(a.settings.modes, planMode)
}

// wantedMode is the mode to keep the agent in, or empty to leave it alone.
func (a *agent) wantedMode() string {
	if a.planning.wanted && a.hasPlanMode() {
		return planMode
	}
	return a.config.Mode
}

// setPlanning comes before a prompt, and returns the options to apply for it.
func (a *agent) setPlanning(t agents.Turn) map[string]string {
	a.order.Lock()
	defer a.order.Unlock()
	a.planning.wanted = t.Plan
	if a.settings.find(planOption) == nil {
		return t.Options
	}
	options := map[string]string{planOption: "default"}
	maps.Copy(options, t.Options)
	if t.Plan {
		options[planOption] = planMode
	}
	return options
}

// notePlanning follows each change of mode. An agent may make its own mode stricter.
func (a *agent) notePlanning() {
	inPlanMode := a.hasPlanMode() && a.settings.mode == planMode && a.config.Mode != planMode
	if inPlanMode && !a.planning.seen && !a.planning.wanted && a.working() {
		a.planning.wanted = true
		a.emit(events.PlanningChanged{Planning: true})
	}
	a.planning.seen = inPlanMode
}

// planApproved comes before the agent has the verdict, on which it leaves plan mode.
func (a *agent) planApproved() {
	a.order.Lock()
	defer a.order.Unlock()
	a.planning.wanted = false
	// Codex does not announce the change.
	if o := a.settings.find(planOption); o != nil {
		o.Current = "default"
		a.describe()
	}
}

// planIn is the plan that a call puts forward, or empty.
func planIn(t events.Tool) string {
	if t.Kind != "switch_mode" {
		return ""
	}
	var input struct{ Plan string }
	decodeLeniently([]byte(t.Input), &input)
	return strings.TrimSpace(input.Plan)
}

// planToApprove is planIn for a request. One to leave plan mode is about a plan even if it holds none.
func planToApprove(c *toolCall) string {
	if c.Kind != "switch_mode" || strings.ReplaceAll(c.Key(), "_", "") != "exitplanmode" {
		return c.Plan
	}
	return cmp.Or(c.Plan, strings.TrimSpace(c.note), "The agent asks to begin, and has written no plan.")
}

// sentBack tells the agent what to change, or that a rule refused.
func sentBack(verdict events.Resolution) string {
	if verdict.By == nil {
		return "The plan was " + verdict.Reason + "."
	}
	return "The plan was not approved. Revise it and put it forward again, in the light of these comments:\n" + verdict.Reason
}
