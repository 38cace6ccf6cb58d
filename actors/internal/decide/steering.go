package decide

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// A steering message joins the running turn in one of two ways. A driver that
// calls the model itself cannot fail to take it, so Steering moves it in one step.
// An agent may find that its turn is over, so it is offered the message first.

// Steering moves the steer commands that are queued into the running turn. It
// returns the turn's steering messages after the first had, which the agent has.
func (m *Machine) Steering(now time.Time, had int) (prompts []events.Prompt) {
	m.begin(now)
	if !m.State.Running() || m.State.Stopping != nil {
		return nil
	}
	for _, a := range slices.Clone(m.State.Queue) {
		if m.maySteer(a) {
			m.joinTurn(a, events.Completed, nil)
		}
	}
	for i, steer := range m.State.Turn.Steers() {
		if i >= had {
			prompts = append(prompts, steer.Prompt)
		}
	}
	return prompts
}

func (m *Machine) maySteer(a events.Admission) bool {
	// Someone else's words must not run under the prompter's --yes.
	running := m.State.Turn.Admission
	return a.Kind == events.KindSteer && (!running.Yes || a.Yes || a.By.User == running.By.User)
}

func (m *Machine) joinTurn(a events.Admission, outcome events.Outcome, cause *events.Error) {
	receipt, _ := m.State.Receipt(a.ID)
	m.emit(events.TurnSteered{Admission: a.ID})
	m.settleTraced(receipt.End(outcome, cause), a.By, a.ReplyTo, a.Trace)
	m.closeGroup()
}

// NextSteer is the message that OfferSteer would return, or nil.
func (m *Machine) NextSteer() *events.Admission {
	if !m.State.Running() || m.State.Stopping != nil {
		return nil
	}
	if offered := m.offered(); offered != nil {
		return offered
	}
	return m.firstQueued(m.maySteer)
}

// OfferSteer sets the next steering message aside for the agent, and returns it.
// It returns the same one until the agent has taken or declined that.
func (m *Machine) OfferSteer(now time.Time) *events.Admission {
	m.begin(now)
	next := m.NextSteer()
	if next != nil && next.ID != m.State.Offered {
		m.emit(events.SteerOffered{Admission: next.ID})
	}
	return next
}

func (m *Machine) offered() *events.Admission {
	return m.firstQueued(func(a events.Admission) bool { return a.ID == m.State.Offered })
}

func (m *Machine) firstQueued(match func(events.Admission) bool) *events.Admission {
	i := slices.IndexFunc(m.State.Queue, match)
	if i < 0 {
		return nil
	}
	return new(m.State.Queue[i])
}

// answerOffer takes the agent's word on the message that it was offered.
func (m *Machine) answerOffer(admission string, taken bool) {
	switch a := m.offered(); {
	case a == nil || a.ID != admission:
	case taken:
		m.joinTurn(*a, events.Completed, nil)
	default:
		m.emit(events.SteerDeclined{Admission: a.ID})
	}
}

// closeOffer is for a turn that ends with an offer unanswered. The agent may have
// acted on the message, so it must not start another turn.
func (m *Machine) closeOffer() {
	a := m.offered()
	if a == nil {
		return
	}
	const doubt = "the turn ended before the agent said whether it had taken the message"
	m.joinTurn(*a, events.Failed, events.ErrAgentFailed.With(doubt))
	m.emit(events.Notice{
		Code: "steer_in_doubt",
		Text: "What " + a.By.String() + " added is not sent again: " + doubt + ".",
	})
}

var errOffered = events.ErrStale.With("that message is being added to the running turn")
