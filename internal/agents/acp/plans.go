package acp

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// plan is a checklist or a piece of Markdown. An agent may keep several, by id.
type plan struct {
	PlanID  string
	Entries []struct{ Content, Status, Priority string }
	Content string
}

// plans are those of the present turn. They belong to the order lock.
type plans struct {
	all []plan
	// steps are those last reported.
	steps []events.PlanStep
	// shown has the Markdown that people have seen.
	shown []string
}

// updatePlan takes the updates plan, plan_update and plan_removed.
func (a *agent) updatePlan(kind string, params json.RawMessage) {
	var p struct {
		Update struct {
			plan
			Plan *plan
		}
	}
	decodeLeniently(params, &p)
	changed := p.Update.plan
	if p.Update.Plan != nil {
		changed = *p.Update.Plan
	}
	if kind == "plan_removed" && a.turn.Load() == nil {
		return
	}
	a.needTurn()

	switch i := slices.IndexFunc(a.plans.all, func(old plan) bool { return old.PlanID == changed.PlanID }); {
	case kind == "plan_removed" && i >= 0:
		a.plans.all = slices.Delete(a.plans.all, i, i+1)
	case kind == "plan_removed":
	case i >= 0:
		a.plans.all[i] = changed
	default:
		a.plans.all = append(a.plans.all, changed)
	}

	steps := []events.PlanStep{}
	for _, p := range a.plans.all {
		for _, e := range p.Entries {
			steps = append(steps, events.PlanStep{Text: e.Content, Status: e.Status, Priority: e.Priority})
		}
	}
	if !slices.Equal(steps, a.plans.steps) {
		a.plans.steps = steps
		a.emit(events.PlanUpdated{Steps: steps})
	}
}

// showPlans adds to the reply, as a turn ends, the Markdown that no gate has shown.
// It is held until then because Codex sends all of it again with each new word.
func (a *agent) showPlans() {
	for _, p := range a.plans.all {
		if text := strings.TrimSpace(p.Content); text != "" && !slices.Contains(a.plans.shown, text) {
			a.plans.shown = append(a.plans.shown, text)
			a.emit(events.Chunk{Kind: events.PartText, ID: "plan:" + p.PlanID, Text: text})
		}
	}
}
