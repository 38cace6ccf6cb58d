package answers

import (
	"slices"

	"github.com/belay/belay/events"
)

const maxGrantSeconds = 30 * 24 * 60 * 60

// Check returns [events.ErrInvalid] unless a fits the gate, which must be whole.
// It does not ask who may answer.
func Check(gate events.Gate, a events.Answer) error {
	var verdicts []events.Verdict
	switch gate.Kind {
	case events.GatePermission, events.GateBudget:
		verdicts = []events.Verdict{events.Allow, events.Deny}
	case events.GateQuestion:
		verdicts = []events.Verdict{events.Respond, events.Skip}
	default:
		return events.ErrInvalid.With("the gate %s is of an unknown kind, %s", gate.ID, quote(string(gate.Kind)))
	}
	switch {
	case a.Gate != "" && a.Gate != gate.ID:
		return events.ErrInvalid.With("the answer is for the gate %s, not %s", quote(a.Gate), gate.ID)
	case !slices.Contains(verdicts, a.Verdict):
		return events.ErrInvalid.With("the gate %s is a %s and takes %s or %s, not %s",
			gate.ID, gate.Kind, verdicts[0], verdicts[1], quote(string(a.Verdict)))
	case a.Grant != "" && (a.Verdict != events.Allow || gate.Kind != events.GatePermission):
		return events.ErrInvalid.With("a grant goes only with allowing a permission")
	case !slices.Contains([]events.Scope{"", events.ScopeAll, events.ScopeTool, events.ScopeDir}, a.Grant):
		return events.ErrInvalid.With("the grant is %s; use all, tool or dir", quote(string(a.Grant)))
	case a.Grant == events.ScopeTool && gate.Tool == nil:
		return events.ErrInvalid.With("the gate %s names no tool to grant", gate.ID)
	case a.GrantSeconds != 0 && a.Grant == "":
		return events.ErrInvalid.With("a duration goes only with a grant")
	case a.GrantSeconds < 0 || a.GrantSeconds > maxGrantSeconds:
		return events.ErrInvalid.With("a grant lasts from 1 second to 30 days, not %d seconds", a.GrantSeconds)
	case a.Verdict != events.Respond && len(a.Responses) > 0:
		return events.ErrInvalid.With("responses go only with the verdict respond")
	case a.Verdict == events.Respond && len(a.Responses) != len(gate.Questions):
		return miscount(gate, len(a.Responses))
	}
	for i, response := range a.Responses {
		if err := checkResponse(gate.Questions[i], response); err != nil {
			return err
		}
		if err := checkConstraint(gate.Questions[i], response); err != nil {
			return err
		}
	}
	return nil
}

func checkResponse(q events.Question, r events.Response) error {
	for i, id := range r.Choices {
		if !slices.ContainsFunc(q.Choices, func(c events.Choice) bool { return c.ID == id }) {
			return events.ErrInvalid.With("%s has no choice with the id %s", quote(q.Text), quote(id))
		}
		if slices.Contains(r.Choices[:i], id) {
			return events.ErrInvalid.With("the choice %s is given twice", quote(id))
		}
	}
	switch {
	case r.Text != "" && !writable(q):
		return events.ErrInvalid.With("%s takes only its own choices; give a label or a number from 1 to %d",
			quote(q.Text), len(q.Choices))
	case !q.Multiple && (len(r.Choices) > 1 || len(r.Choices) == 1 && r.Text != ""):
		return events.ErrInvalid.With("%s takes only one answer", quote(q.Text))
	}
	return nil
}

func writable(q events.Question) bool { return q.WriteIn || len(q.Choices) == 0 }
