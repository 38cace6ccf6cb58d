package acp

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// claudeMessages picks the messages of Claude Code's own that its adapter is to pass
// on. They say what version 1 of the protocol cannot: when it is at work, what it
// has running, and how work that had no prompt went.
var claudeMessages = []object{
	{"type": "system", "subtype": "session_state_changed"},
	{"type": "system", "subtype": "background_tasks_changed"},
	{"type": "result"},
}

// claudeMessage has the fields of each of those.
type claudeMessage struct {
	Type, Subtype, State string
	Tasks                []struct {
		ID          string `json:"task_id"`
		Description string
		// Ambient marks Claude Code's own housekeeping.
		Ambient bool
	}

	IsError bool `json:"is_error"`
	Result  string
	Usage   struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
	}
}

func (a *agent) claudeMessage(params json.RawMessage) {
	var p struct{ Message claudeMessage }
	decodeLeniently(params, &p)
	m := p.Message

	a.order.Lock()
	defer a.order.Unlock()
	switch {
	case m.Subtype == "session_state_changed":
		a.setBusy(m.State != "idle")
	case m.Subtype == "background_tasks_changed":
		a.background.listed = nil
		for _, task := range m.Tasks {
			if !task.Ambient {
				a.background.listed = append(a.background.listed, events.Task{
					ID:    task.ID,
					Title: cmp.Or(task.Description, task.ID),
				})
			}
		}
		a.tasksChanged()
	case m.Type == "result":
		a.claudeResult(m)
	}
}

// claudeResult stands in for the response that an unprompted turn does not have.
func (a *agent) claudeResult(m claudeMessage) {
	t := a.turn.Load()
	if t == nil || !t.trail.unprompted {
		return
	}
	t.signs.broken = m.IsError
	t.signs.complaint = events.Cut(a.secrets.hide(m.Result), tailBytes)
	used := m.Usage
	a.reportUsage(events.Usage{
		InputTokens:  used.Input,
		OutputTokens: used.Output,
		CachedTokens: used.CacheRead + used.CacheWrite,
	})
}

// claudeResponse has the fields of the results of Claude Code's tools for timers.
type claudeResponse struct {
	ID, HumanSchedule  string
	Recurring, Stopped bool
	// These are in Unix milliseconds.
	ScheduledFor, NextFireAt int64
}

// noteTimer follows the calls that set and clear timers, which Claude Code does not list as tasks.
func (a *agent) noteTimer(tool string, response json.RawMessage) {
	if !present(response) || tool != "ScheduleWakeup" && !strings.HasPrefix(tool, "Cron") {
		return
	}
	var r claudeResponse
	decodeLeniently(response, &r)
	const wakeUp = "wake-up"
	b := &a.background
	if b.timers == nil {
		b.timers = map[string]timer{}
	}
	switch {
	case tool == "ScheduleWakeup" && (r.Stopped || r.ScheduledFor == 0):
		delete(b.timers, wakeUp)
	case tool == "ScheduleWakeup":
		due := time.UnixMilli(r.ScheduledFor)
		b.timers[wakeUp] = timer{title: "a wake-up at " + due.Format("15:04 MST"), due: due}
	case tool == "CronCreate" && r.Recurring:
		b.timers[r.ID] = timer{title: "a schedule: " + r.HumanSchedule}
	case tool == "CronCreate":
		b.timers[r.ID] = timer{title: "a reminder: " + r.HumanSchedule, due: time.UnixMilli(r.NextFireAt)}
	case tool == "CronDelete":
		delete(b.timers, r.ID)
	}
	a.reportTasks()
}
