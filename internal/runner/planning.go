package runner

import (
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// checkPlanning tells people if the session is in plan mode and its agent has none.
func (r *Runner) checkPlanning(agent agents.Agent, order Start) error {
	planner, ok := agent.(agents.Planner)
	if !order.Plan || order.Resume != nil || ok && planner.CanPlan() {
		return nil
	}
	r.mu.Lock()
	h := r.agent
	r.mu.Unlock()
	if h == nil {
		return errQuit
	}
	return h.Emit(events.Notice{
		Code: "plan_unsupported",
		Text: "This agent has no plan mode, so ask it for a plan in your prompt. " +
			"Each edit needs approval until you choose another mode.",
	})
}
