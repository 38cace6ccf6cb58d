package decide

import (
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// checkPool refuses a command that would have the pool do work which it does not do
// for that sender. Stopping, answering and tidying up are never refused here.
func (m *Machine) checkPool(c events.Command) *events.Error {
	switch {
	case runsAgent(c):
		return m.rules.Access.CheckPrompt(m.State.Spec, c.By)
	case m.changesFiles(c), directsAgent(c):
		return m.rules.Access.CheckUser(m.State.Spec, c.By)
	}
	return nil
}

func runsAgent(c events.Command) bool {
	switch c.Kind {
	case events.KindSubmit, events.KindSteer, events.KindCompress,
		events.KindRetry, events.KindContinue, events.KindFork:
		return true
	}
	return c.Kind == events.KindAmend && c.Prompt != nil
}

func (m *Machine) changesFiles(c events.Command) bool {
	switch c.Kind {
	case events.KindCommit, events.KindMerge:
		return true
	case events.KindRedo:
		undos := m.State.Undos
		return len(undos) > 0 && undos[len(undos)-1].Files != nil
	}
	return c.Kind == events.KindUndo && c.Files
}

// directsAgent reports whether c chooses what runs for the next prompter, where, or with what words.
func directsAgent(c events.Command) bool {
	if c.Kind != events.KindConfigure || c.Change == nil {
		return false
	}
	change := c.Change
	addsServers := change.MCP != nil && len(*change.MCP) > 0
	return change.Agent != "" || change.Workspace != "" || change.Instructions != nil ||
		len(change.Options) > 0 || addsServers
}

// refuseUnrunnable ends the queued inputs that an owner with other settings admitted.
func (m *Machine) refuseUnrunnable() {
	for _, a := range slices.Clone(m.State.Queue) {
		if refusal := m.rules.Access.CheckPrompt(m.State.Spec, a.By); refusal != nil && a.ID != m.State.Offered {
			m.refuseQueued(a, refusal)
		}
	}
}

// mayReview reports whether c is the one command that needs no sharing: a reviewer's answer.
func (m *Machine) mayReview(c events.Command) bool {
	return c.Kind == events.KindAnswer && m.rules.Access.HasReviewer(c.By)
}

// underReview reports whether the pool's reviewers may answer a gate.
func (m *Machine) underReview(gate events.Gate, f Facts) bool {
	pool := m.rules.Access
	return len(pool.Reviewers) > 0 && pool.Panel(m.State, f.PrompterRole).Referred(gate.Kind)
}

// checkReviewer is for an answer to an open gate, from a reviewer with whom the session is not shared.
func (m *Machine) checkReviewer(c events.Command, gate events.Gate, f Facts) *events.Error {
	switch {
	case !m.underReview(gate, f):
		return errNotShared(c.By)
	case c.Answer.Grant != "":
		return events.ErrForbidden.With("a reviewer answers one request; a grant needs the session to be shared with %s",
			c.By.User)
	}
	return nil
}

// tooLateToReview says who won only of a gate that was under review, and never what was asked or said.
func (m *Machine) tooLateToReview(gate string, by events.Principal) *events.Error {
	i := slices.IndexFunc(m.State.Settled, func(r events.Resolution) bool { return r.Gate == gate && r.UnderReview })
	if i < 0 {
		return events.ErrGateClosed.With("gate %q is not open", events.Cut(gate, 96))
	}
	return errSettled(access.Outcome(m.State.Settled[i], by))
}

func errNotShared(by events.Principal) *events.Error {
	return events.ErrForbidden.With("the session is not shared with %s", by.User)
}
