package agents

// Planner is an [Agent] that may have a plan mode. In a turn with [Turn.Plan] it
// changes nothing until it has asked about a tool that has a Plan, and been allowed.
// If it begins to plan by itself, its driver emits [events.PlanningChanged].
type Planner interface {
	CanPlan() bool
}
