package fakeagent

import "strings"

func (t *turn) announceMode(mode string) {
	t.setOption("mode", mode)
	t.update("current_mode_update", object{"currentModeId": mode})
}

// plan does as Claude Code does, which ends its turn when a plan is sent back.
func (t *turn) plan() error {
	if t.option("mode") != "plan" {
		t.announceMode("plan")
	}
	c := call{id: t.callID(), name: "ExitPlanMode", kind: "switch_mode", plan: strings.ReplaceAll(t.rest, "|", "\n")}
	if t.use(c, nil) != "allowed" {
		t.result["stopReason"] = "cancelled"
		return nil
	}
	t.announceMode("default")
	return t.sayOptions()
}

func (t *turn) lists() error {
	for _, id := range []string{"first", "second"} {
		entries := []object{{"content": id, "status": "pending", "priority": "medium"}}
		t.update("plan_update", object{"plan": object{"type": "items", "planId": id, "entries": entries}})
	}
	t.update("plan_removed", object{"planId": "first"})
	for _, soFar := range []string{"# A", "# A draft"} {
		t.update("plan_update", object{"plan": object{"type": "markdown", "planId": "draft", "content": soFar}})
	}
	return nil
}

func (t *turn) squeeze() error {
	id := t.callID()
	t.update("compaction_update", object{"compactionId": id, "status": "in_progress"})
	for _, word := range strings.SplitAfter(t.rest, " ") {
		t.update("compaction_summary_chunk", object{"compactionId": id, "content": text(word)})
	}
	// Claude Code says so twice.
	for range 2 {
		t.update("compaction_update", object{"compactionId": id, "status": "completed"})
	}
	return t.say("squeezed")
}
