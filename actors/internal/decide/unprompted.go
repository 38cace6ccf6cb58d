package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
)

const (
	// unpromptedText is for readers that do not know the kind. No agent is given it.
	unpromptedText = "(The agent went on by itself.)"
	// maxTasks and maxTaskTitle keep the list, which is in every snapshot, small.
	maxTasks     = 32
	maxTaskTitle = 200
)

// WakeFacts are what the actor has looked up for an agent that is at work with no turn.
type WakeFacts struct {
	// Last is the latest turn of the agent's context, whole, or nil.
	Last *events.Turn
	// Role is the one that its prompter has now.
	Role events.Role
	// Cap is one that they have reached, or nil.
	Cap *spending.Reached
}

// Wake starts a turn for work that the agent has begun by itself, or else drops
// its runner. It needs that no turn is running, and that no output is pending.
//
// The turn is the last prompter's. It keeps their reply target, and whoever was
// not a separate approver of their turn is not one of this. It never has their
// --yes, which was given for one turn that they were there to watch.
func (m *Machine) Wake(now time.Time, f WakeFacts) {
	m.begin(now)
	if f.Last == nil {
		m.refuseWake("there is no prompt on whose behalf it could be done")
		return
	}
	last := f.Last.Admission
	by := last.By
	by.Role = f.Role
	if !f.Role.AtLeast(events.Driver) || !m.State.Summary().OpenTo(by) {
		m.refuseWake(fmt.Sprintf("it was for %s, who may no longer prompt here", by.User))
		return
	}
	if refusal := m.rules.Access.CheckPrompt(m.State.Spec, by); refusal != nil {
		m.refuseWake(refusal.Message)
		return
	}
	if f.Cap != nil {
		m.refuseWake(m.refuseAtCap(*f.Cap).Message)
		return
	}
	c := events.Command{
		Kind:    events.KindUnprompted,
		InputID: "unprompted:" + m.State.Head[:16], // new each time, so no sender's input can have taken it
		By:      by,
		ReplyTo: last.ReplyTo,
	}
	c.Hash = c.ContentHash()
	a := m.admissionAfter(*f.Last, c, events.Prompt{Text: unpromptedText})
	m.emit(events.InputQueued{Admission: a})
	m.start(a.ID)
}

func (m *Machine) refuseWake(why string) {
	m.InterruptWake(m.now, why)
	m.dropRunner(why)
}

// InterruptWake tells people that the agent was stopped as it began work by itself.
func (m *Machine) InterruptWake(now time.Time, why string) {
	m.begin(now)
	text := "Work that the agent had begun by itself was cut short, because " + why + "."
	if len(m.State.Background) > 0 {
		text += " So was this, in the background: " + m.taskTitles()
	}
	m.reportStopped(text)
}

// PromptGoesFirst reports whether the queue is ahead of an agent that wants a turn.
// Its work has begun, so it usually goes first; but one that never rests must not
// keep prompts waiting, so not twice running. What it does is then in the prompt's turn.
func (m *Machine) PromptGoesFirst() bool {
	if !m.CanStart() {
		return false
	}
	for _, r := range slices.Backward(m.State.Receipts) {
		if r.Generation != 0 {
			return r.Kind == events.KindUnprompted
		}
	}
	return false
}

// ShouldYield reports whether a prompt waits behind an unprompted turn.
func (m *Machine) ShouldYield() bool {
	return m.State.Running() && m.State.Turn.Admission.Kind == events.KindUnprompted && len(m.State.Queue) > 0
}

func (m *Machine) updateTasks(b events.BackgroundChanged) {
	if b.Stopped != "" {
		m.stopTasks(events.Cut(b.Stopped, 256))
		return
	}
	var tasks []events.Task
	for _, task := range b.Tasks[:min(len(b.Tasks), maxTasks)] {
		tasks = append(tasks, events.Task{ID: shortID(task.ID), Title: events.Cut(task.Title, maxTaskTitle)})
	}
	if !slices.Equal(tasks, m.State.Background) {
		m.emit(events.BackgroundChanged{Tasks: tasks})
	}
}

// StopTasks records that the agent is being stopped, if it has background work. why
// is a clause for people. Every way of losing a runner comes through here, so the
// log never lists work that has no agent, and none ends without a notice.
func (m *Machine) StopTasks(now time.Time, why string) {
	m.begin(now)
	m.stopTasks(why)
}

func (m *Machine) stopTasks(why string) {
	if len(m.State.Background) > 0 {
		m.reportStopped("Work in the background was cut short, because " + why + ": " + m.taskTitles())
	}
}

func (m *Machine) taskTitles() string {
	var titles []string
	for _, task := range m.State.Background {
		titles = append(titles, task.Title)
	}
	return strings.Join(titles, "; ")
}

func (m *Machine) reportStopped(text string) {
	text = events.Cut(text, 2<<10)
	m.emit(events.Notice{Code: "background_stopped", Text: text})
	m.emit(events.BackgroundChanged{Stopped: text})
}

// cancelTasks is a stop that finds no turn running. It reports whether there was anything to stop.
func (m *Machine) cancelTasks(c events.Command) bool {
	if m.State.Turn != nil || c.Generation != m.State.Generation || len(m.State.Background) == 0 {
		return false
	}
	why := c.By.String() + " stopped it"
	if m.State.Offline {
		why += " (which takes effect when the runner " + m.State.Spec.Runner + " is back)"
	}
	m.dropRunner(why)
	return true
}
