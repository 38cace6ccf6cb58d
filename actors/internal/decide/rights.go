package decide

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// unbindUnshared ends all that was left in the session by users who may no longer
// see it: their bindings, their grants here, and their inputs that have yet to run.
// Sharing it with them again brings none of that back.
func (m *Machine) unbindUnshared(by events.Principal) {
	session := m.State.Summary()
	for _, b := range slices.Clone(m.State.Bindings) {
		if b.Address != "" && !session.OpenTo(b.By) {
			m.removeBinding(b, "the session is no longer shared with "+b.By.User, by)
		}
	}
	for _, g := range slices.Clone(m.State.Grants) {
		if g.Scope != events.ScopeDir && g.Live(m.now) && !session.OpenTo(g.By) {
			m.emit(events.GrantRevoked{Grant: g.ID, By: by})
		}
	}
	for _, a := range slices.Concat(m.State.Queue, m.State.Held) {
		m.reauthorise(a, a.By.Role)
	}
}

// Waited lists the queued inputs but for those that have only just been authorised:
// the ones whose events have yet to be taken.
func (m *Machine) Waited() []events.Admission {
	waited := slices.Clone(m.State.Queue)
	pending := slices.Clone(m.group)
	for _, batch := range m.out.Commits {
		pending = append(pending, batch.Events...)
	}
	for _, e := range pending {
		if queued, ok := e.Body.(events.InputQueued); ok && !queued.Admission.Automatic {
			waited = slices.DeleteFunc(waited, func(a events.Admission) bool { return a.ID == queued.Admission.ID })
		}
	}
	return waited
}

// Reauthorise refuses the queued inputs whose senders could not send them now.
// roles has the role that each sender has now, by admission id.
func (m *Machine) Reauthorise(now time.Time, roles map[string]events.Role) {
	m.begin(now)
	for _, a := range slices.Clone(m.State.Queue) {
		if role, known := roles[a.ID]; known && a.ID != m.State.Offered {
			m.reauthorise(a, role)
		}
	}
}

func (m *Machine) reauthorise(a events.Admission, role events.Role) {
	sender := a.By
	sender.Role = role
	var refusal *events.Error
	switch {
	case !role.AtLeast(events.Driver):
		refusal = events.ErrForbidden.With("%s lost the right to prompt while this waited", sender.User)
	case !m.State.Summary().OpenTo(sender):
		refusal = events.ErrForbidden.With("the session is no longer shared with %s", sender.User)
	default:
		refusal = m.rules.Access.CheckPrompt(m.State.Spec, sender)
	}
	if refusal != nil {
		m.refuseQueued(a, refusal)
	}
}

func (m *Machine) refuseQueued(a events.Admission, refusal *events.Error) {
	receipt, _ := m.State.Receipt(a.ID)
	m.settle(receipt.End(events.Refused, refusal), a.By, a.ReplyTo)
	m.closeGroup() // there may be more of them than one commit holds
}
