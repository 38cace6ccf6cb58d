package decide

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belay/belay/events"
)

// Lose marks the running turn as cut off. Nobody can know how far it got, so it
// is never run again, and it blocks the queue. why is a sentence for people.
func (m *Machine) Lose(now time.Time, why string, f TurnFacts) {
	m.begin(now)
	if m.State.Running() {
		m.lose(why, f)
	}
}

func (m *Machine) lose(why string, f TurnFacts) {
	m.markLost(why)
	m.resolveLost(f)
}

func (m *Machine) markLost(why string) {
	m.dropRunner("the turn was lost")
	m.closeOffer()
	m.emit(events.Notice{Code: "turn_lost", Text: why})
	m.emit(events.TurnLost{Generation: m.State.Turn.Generation, Leftovers: m.leftovers()})
	m.withdrawGates("the turn was lost")
}

// ResolveLost finishes what an earlier holder began for a lost turn, if it died part of the way.
func (m *Machine) ResolveLost(now time.Time, f TurnFacts) {
	m.begin(now)
	if m.State.Lost {
		m.resolveLost(f)
	}
}

// resolveLost applies an unattended session's policy.
func (m *Machine) resolveLost(f TurnFacts) {
	lost := *m.State.Turn
	policy := m.State.Spec.OnLost
	switch {
	case policy == events.OnLostContinue && !lost.Admission.Automatic:
		c := events.Command{
			Kind:    events.KindContinue,
			InputID: "continue:" + m.State.Head, // new each time, so no sender's input can have taken it
			By:      lost.Admission.By,
			ReplyTo: lost.Admission.ReplyTo,
		}
		c.Hash = c.ContentHash()
		a := m.admissionAfter(lost, c, continuation(lost, f.Prompt))
		a.Automatic = true
		m.discard(nil, "the turn was lost; a new turn continues it", f)
		m.emit(events.InputQueued{Admission: a})
	case policy != "":
		m.discard(nil, "the turn was lost, and the session goes on without it", f)
	default:
		m.closeTools()
	}
}

func (m *Machine) lostTurn() *events.Error {
	return events.ErrLostTurn.With("turn %d was lost; discard it or continue it first", m.State.Turn.Generation)
}

// leaveLost is both discard and continue.
func (m *Machine) leaveLost(c events.Command, f Facts) *events.Error {
	if c.Kind == events.KindDiscard && m.State.Offline && m.running(c.Generation) {
		m.giveUp(c.By, f.Turn)
		return nil
	}
	if !m.State.Lost || m.State.Turn.Generation != c.Generation {
		return events.ErrStale.With("turn %d is not a lost turn", c.Generation)
	}
	if c.Kind == events.KindDiscard {
		m.discard(&c.By, fmt.Sprintf("the turn was lost; discarded by %s", c.By), f.Turn)
		return nil
	}
	if refusal := m.checkYes(c); refusal != nil {
		return refusal
	}
	lost := *m.State.Turn
	c.ReplyTo = cmp.Or(c.ReplyTo, lost.Admission.ReplyTo) // whoever asked still wants the answer
	a := m.admissionAfter(lost, c, continuation(lost, f.Turn.Prompt))
	m.discard(&c.By, fmt.Sprintf("the turn was lost; continued in a new turn by %s", c.By), f.Turn)
	m.enqueue(a)
	return nil
}

func (m *Machine) discard(by *events.Principal, reason string, f TurnFacts) {
	m.endTurn(events.Discarded, events.ErrLostTurn.With("%s", reason), by, f)
}

// continuation holds the whole of the lost request, since the agent may never have got it.
func continuation(lost events.Turn, request events.Prompt) events.Prompt {
	if lost.Admission.Kind == events.KindContinue && !lost.Admission.AfterExpiry {
		return request
	}
	if lost.Admission.Kind == events.KindUnprompted {
		request.Text = "None: you had gone on by yourself, after the last one."
	}
	request.Text = "Your last turn was cut off when the process running it stopped. Some of its work may be done, " +
		"and a command may have been left half finished. Check the present state before you repeat anything, then carry on.\n\n" +
		"The request was:\n" + request.Text
	return request
}
