package acp

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

const (
	// reactionTime is how long a task that has ended between turns is still listed.
	// The agent is about to act on it, and must not be taken for idle meanwhile.
	reactionTime = 2 * time.Second
	// taskOutputBytes of what a call printed in the background are shown at its end.
	taskOutputBytes = 1 << 10
)

// background is what the agent keeps going between turns. It belongs to the order lock.
type background struct {
	// calls were still running when their turn ended, as Codex's commands may be.
	calls map[string]*toolCall
	// listed and timers are Claude Code's own account.
	listed []events.Task
	timers map[string]timer

	reported []events.Task
	// delayed is set while a report waits out the reactionTime.
	delayed *time.Timer
}

// timer is a time at which the agent will prompt itself.
type timer struct {
	title string
	// due is zero for one that repeats.
	due time.Time
}

func (b *background) tasks() []events.Task {
	tasks := slices.Clone(b.listed)
	for _, id := range slices.Sorted(maps.Keys(b.calls)) {
		c := b.calls[id]
		tasks = append(tasks, events.Task{ID: id, Title: c.label()})
	}
	for _, id := range slices.Sorted(maps.Keys(b.timers)) {
		tasks = append(tasks, events.Task{ID: id, Title: b.timers[id].title})
	}
	return tasks
}

// dropSpentTimers is called as a turn begins, since that is what a timer leads to.
func (b *background) dropSpentTimers(now time.Time) {
	maps.DeleteFunc(b.timers, func(_ string, t timer) bool { return !t.due.IsZero() && !now.Before(t.due) })
}

func (c *toolCall) label() string { return cmp.Or(c.Command, c.Title, c.Key()) }

// tasksChanged tells the host, now or soon.
func (a *agent) tasksChanged() {
	b := &a.background
	switch {
	case a.turn.Load() != nil || len(b.tasks()) > 0:
		a.reportTasks()
	case b.delayed == nil:
		b.delayed = time.AfterFunc(reactionTime, func() {
			a.order.Lock()
			defer a.order.Unlock()
			a.reportTasks()
		})
	}
}

func (a *agent) reportTasks() {
	b := &a.background
	if b.delayed != nil {
		b.delayed.Stop()
		b.delayed = nil
	}
	if tasks := b.tasks(); !slices.Equal(tasks, b.reported) && a.life.Err() == nil {
		b.reported = tasks
		a.emit(events.BackgroundChanged{Tasks: tasks})
	}
}

// keepRunningCalls makes tasks of the calls that a turn leaves running.
func (a *agent) keepRunningCalls() {
	if a.quirks.claudeMessages {
		return
	}
	b := &a.background
	for _, id := range slices.Sorted(maps.Keys(a.tools)) {
		c := a.tools[id]
		if c.Status != events.ToolRunning {
			continue
		}
		if b.calls == nil {
			b.calls = map[string]*toolCall{}
		}
		b.calls[id] = c
		delete(a.tools, id)
		shown := c.Tool
		shown.Status = events.ToolCompleted
		shown.Background = true
		a.emit(events.ToolUpdated{Tool: shown})
	}
	a.reportTasks()
}

// reclaimCall is for an id that the agent uses for a call of the present turn.
func (a *agent) reclaimCall(id string) {
	if a.background.calls[id] != nil {
		delete(a.background.calls, id)
		a.reportTasks()
	}
}

// updateTask reports whether u was about a call that runs in the background. Its
// output is in no turn: a server's log would otherwise make turns without end.
func (a *agent) updateTask(u toolUpdate) bool {
	c := a.background.calls[u.ToolCallID]
	if c == nil {
		return false
	}
	c.merge(u)
	c.streamed = lastBytes(c.streamed+u.streamed(), tailBytes)
	if c.Open() {
		return true
	}
	how := "has ended"
	if c.Status == events.ToolFailed {
		how = "has failed"
	}
	output := lastBytes(strings.TrimSpace(a.secrets.hide(cmp.Or(c.streamed, c.Output))), taskOutputBytes)
	a.notice("background_ended", "%s",
		strings.TrimSpace("In the background, "+events.Cut(c.label(), 200)+" "+how+".\n"+output))
	delete(a.background.calls, c.ID)
	a.tasksChanged()
	return true
}

// lastBytes keeps the end of text, and marks any cut.
func lastBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-limit:], "")
}

// spareTasks keeps a failure that the agent itself reported from costing its background work.
func (a *agent) spareTasks(err error) error {
	a.order.Lock()
	defer a.order.Unlock()
	if len(a.background.reported) == 0 {
		return err
	}
	return agents.Intact(err)
}

// reportLostTasks follows the end of the connection, unless Belay has closed it.
func (a *agent) reportLostTasks() {
	if errors.Is(context.Cause(a.life), errClosed) {
		return
	}
	a.order.Lock()
	defer a.order.Unlock()
	if len(a.background.reported) == 0 {
		return
	}
	a.background = background{}
	_ = a.process.Kill()                                                                       // Close reports a failure.
	_ = a.launch.Host.Emit(events.BackgroundChanged{Stopped: "the agent's process had ended"}) // The host may have gone too.
}
