package decide

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// admission abridges the prompt if need be.
func (m *Machine) admission(c events.Command, prompt events.Prompt) events.Admission {
	return events.Admission{
		ID:      events.AdmissionID(m.State.ID, c.InputID),
		InputID: c.InputID,
		Hash:    c.Hash,
		Kind:    c.Kind,
		By:      c.By,
		Prompt:  abridge(m, prompt),
		Yes:     c.Yes,
		Mode:    routeMode(c),
		ReplyTo: c.ReplyTo,
		Trace:   m.traceOf(c),
	}
}

func (m *Machine) submit(c events.Command, f Facts) *events.Error {
	var prompt events.Prompt
	if c.Prompt != nil {
		prompt = *c.Prompt
	}
	empty := strings.TrimSpace(prompt.Text) == "" && len(prompt.Attachments) == 0 && prompt.Whole == nil
	switch {
	case empty && c.Kind != events.KindCompress:
		return events.ErrInvalid.With("the prompt is empty")
	case len(m.State.Queue) >= m.rules.MaxQueue:
		return events.ErrQueueFull.With("the session's queue is full; the limit is %d inputs", m.rules.MaxQueue)
	}
	if refusal := m.checkYes(c); refusal != nil {
		return refusal
	}
	m.enqueue(m.admission(c, m.takeInstructions(c, prompt, f)))
	return nil
}

func (m *Machine) checkYes(c events.Command) *events.Error {
	switch {
	case !c.Yes:
		return nil
	case m.rules.Policy.SeparateApprover:
		return events.ErrForbidden.With("--yes is off, because nobody here may approve a turn that they prompted")
	}
	return needs(c, events.Approver, "--yes")
}

func (m *Machine) enqueue(a events.Admission) {
	if m.State.Settings.Archived {
		m.emit(events.SessionConfigured{Change: events.Change{Archived: new(false)}, By: a.By})
	}
	m.emit(events.InputQueued{Admission: a})
}

// CanStart reports whether the head of the queue is free to start.
func (m *Machine) CanStart() bool {
	return m.State.Turn == nil && len(m.State.Queue) > 0 && m.State.Native == nil
}

// Start begins the next turn, on the session's runner. It needs CanStart.
func (m *Machine) Start(now time.Time) {
	m.begin(now)
	m.takeRouteMode(m.State.Queue[0])
	m.start(m.State.Queue[0].ID)
}

func (m *Machine) start(admission string) {
	generation := m.State.Generation + 1
	notices := m.State.Notices
	m.emit(events.TurnStarted{Generation: generation, Admission: admission})
	for _, notice := range notices {
		m.emit(notice) // nobody was following when the session was created
	}
	m.turn = newLiveTurn(m.now)
	m.do(RunTurn{generation})
}

// Fail starts the next turn and ends it at once, for want of a runner. It needs CanStart.
func (m *Machine) Fail(now time.Time, cause error) {
	m.begin(now)
	m.emit(events.TurnStarted{Generation: m.State.Generation + 1, Admission: m.State.Queue[0].ID})
	m.endTurn(events.Failed, events.ErrAgentFailed.Wrap(cause), nil, TurnFacts{})
}

// Wait says why the next turn cannot begin yet.
func (m *Machine) Wait(now time.Time, reason string) {
	m.begin(now)
	if m.State.Waiting != reason {
		m.emit(events.InputWaiting{Reason: reason})
	}
}

func (m *Machine) cancel(c events.Command, f Facts) *events.Error {
	stopped := events.ErrStopped.With("stopped by %s", c.By)
	turn := m.State.Turn
	if c.Target != "" {
		switch target, ok := m.State.Receipt(c.Target); {
		case !ok:
			return events.ErrNotFound.With("that input is not queued or running")
		case target.Status == events.Terminal:
			return events.ErrStale.With("that input has already ended: %s", target.Outcome)
		case c.Target == m.State.Offered:
			return errOffered
		case target.Status == events.Queued:
			waiting := slices.Concat(m.State.Queue, m.State.Held)
			i := slices.IndexFunc(waiting, func(a events.Admission) bool { return a.ID == c.Target })
			m.settle(target.End(events.Cancelled, stopped), c.By, waiting[i].ReplyTo)
			return nil
		}
	} else if m.cancelTasks(c) {
		return nil
	} else if turn == nil || turn.Generation != c.Generation {
		return events.ErrStale.With("turn %d is not running", c.Generation)
	}
	if m.State.Lost {
		return m.lostTurn()
	}
	m.stop(events.Cancelled, stopped, &c.By)
	return nil
}

// amend ends a queued admission, and queues its replacement first. An older release
// folds the two events to the same text, only at the back of the queue.
func (m *Machine) amend(c events.Command, _ Facts) *events.Error {
	i := slices.IndexFunc(m.State.Queue, func(a events.Admission) bool { return a.ID == c.Target })
	if i < 0 {
		return events.ErrStale.With("its prompt has left the queue, as it was first written")
	}
	old := m.State.Queue[i]
	switch {
	case old.ID == m.State.Offered:
		return errOffered
	case old.By.Identity() != c.By.Identity():
		return events.ErrForbidden.With("only %s, who sent the prompt, may change it", old.By.User)
	case old.Kind != events.KindSubmit && old.Kind != events.KindSteer:
		return events.ErrInvalid.With("that input is a %s, and has no text of its sender's", old.Kind)
	}
	receipt, _ := m.State.Receipt(old.ID)
	if c.Prompt == nil {
		m.settle(receipt.End(events.Cancelled, events.ErrStopped.With("taken back by %s", c.By)), c.By, old.ReplyTo)
		return nil
	}
	if refusal := m.checkYes(c); refusal != nil {
		return refusal
	}
	replacement := m.admission(c, *c.Prompt)
	replacement.Kind = old.Kind
	replacement.Replaces = old.ID
	m.enqueue(replacement)
	m.settle(receipt.End(events.Cancelled, events.ErrStopped.With("replaced by an edit from %s", c.By)), c.By, old.ReplyTo)
	return nil
}
