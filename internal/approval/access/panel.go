package access

import (
	"slices"

	"github.com/belay/belay/events"
)

// ReviewSuffix follows a chat platform's name, in the kind of a binding that leads to a reviewer.
// The kind is not the platform's own, because an older edge would send them all that the creator gets.
const ReviewSuffix = "-review"

// Panel is who may answer the gates of one session's present turn.
type Panel struct {
	pool    Pool
	session events.Summary
	// prompter sent the turn's prompt, and has the role that they have now.
	prompter events.Principal
	// prompters is empty if there is no turn.
	prompters []string
}

// Panel needs the role that the turn's prompter has now, if there is a turn.
func (p Pool) Panel(state *events.State, prompterRole events.Role) Panel {
	panel := Panel{pool: p, session: state.Summary()}
	if state.Turn != nil {
		panel.prompter = state.Turn.Admission.By
		panel.prompter.Role = prompterRole
		panel.prompters = Prompters(*state.Turn)
	}
	return panel
}

func leastRole(kind events.GateKind) events.Role {
	if kind == events.GateQuestion {
		return events.Driver
	}
	return events.Approver
}

// asMember reports whether by has the session, and the role for that kind of gate.
func (p Panel) asMember(kind events.GateKind, by events.Principal) bool {
	return p.session.OpenTo(by) && by.Role.AtLeast(leastRole(kind))
}

// ownTurn reports whether by is kept from allowing because the agent has had their words.
func (p Panel) ownTurn(kind events.GateKind, by events.Principal) bool {
	return p.pool.SeparateApprover && kind != events.GateQuestion && slices.Contains(p.prompters, by.User)
}

// Referred reports whether the turn's prompter may not answer that kind of gate.
func (p Panel) Referred(kind events.GateKind) bool {
	if len(p.prompters) == 0 {
		return false
	}
	return IsRoute(p.prompter.User) || !p.asMember(kind, p.prompter) || p.ownTurn(kind, p.prompter)
}

// Reviews reports whether by may see and answer that kind of gate as a reviewer.
func (p Panel) Reviews(kind events.GateKind, by events.Principal) bool {
	return p.Referred(kind) && p.pool.HasReviewer(by)
}

// Right is what by may do at that kind of gate. It names nobody else.
func (p Panel) Right(kind events.GateKind, by events.Principal) Right {
	member := p.asMember(kind, by)
	r := Right{Referred: p.Referred(kind)}
	r.Deny = member || p.Reviews(kind, by)
	r.Allow = r.Deny && !p.ownTurn(kind, by)
	r.Grant = r.Allow && member && kind != events.GateQuestion
	return r
}

// Rights are by's in the session. Of users, they name those who may answer in by's or the prompter's place.
func (p Panel) Rights(by events.Principal, users []events.User) Rights {
	rights := Rights{
		Approvals: p.explain(events.GatePermission, by, users),
		Questions: p.explain(events.GateQuestion, by, users),
	}
	if refusal := p.pool.CheckPrompt(p.session.Spec, by); refusal != nil {
		rights.NoPrompts = refusal.Message
	}
	if refusal := p.pool.CheckUser(p.session.Spec, by); refusal != nil {
		rights.NoFileChanges = refusal.Message
	}
	return rights
}

func (p Panel) explain(kind events.GateKind, by events.Principal, users []events.User) Right {
	r := p.Right(kind, by)
	if r.Allow && !r.Referred {
		return r
	}
	users = slices.DeleteFunc(slices.Clone(users), func(u events.User) bool {
		return !p.Right(kind, u.Principal("")).Allow
	})
	for _, user := range users {
		r.Who = append(r.Who, user.Name)
	}
	// Say why only to someone whose role would do.
	own := func(who events.Principal) bool { return p.asMember(kind, who) && p.ownTurn(kind, who) }
	r.Waiting = waitingFor(kind, own(by) || own(p.prompter), users)
	return r
}

// Outcome is all that a reviewer is told of how a gate was settled: the verdict, and whose it was.
func Outcome(r events.Resolution, to events.Principal) events.Resolution {
	told := events.Resolution{Answer: events.Answer{Gate: r.Gate, Verdict: r.Verdict}, By: r.By, At: r.At}
	if r.By != nil && r.By.Identity() != to.Identity() {
		told.By = &events.Principal{User: r.By.User, Via: r.By.Via}
	}
	return told
}
