// Package access says who may run agents in a pool, and who may answer a turn's gates.
//
// It does no I/O. The session's actor asks it what is allowed, and surfaces ask it what
// to offer, so the two cannot drift apart.
package access

import (
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// Pool is the operator's word on people in one pool. The zero value limits nobody.
//
// Its lists hold what [events.Principal.Identity] returns, or [events.Everyone]. So
// whoever is added under a removed user's name is not on them.
type Pool struct {
	Name string `json:"-"`
	// SeparateApprover keeps people from allowing requests in turns that they prompted.
	SeparateApprover bool `json:"separate_approver,omitempty"`
	// Reviewers answer the gates that a turn's prompter may not, in any session.
	Reviewers []string `json:"reviewers,omitempty"`
	// Users, if there are any, are all who may run agents on the owners' machines, besides admins.
	Users []string `json:"users,omitempty"`
	// AgentsOff are the agents that the owners will not run.
	AgentsOff []string `json:"agents_off,omitempty"`
}

func lists(list []string, p events.Principal) bool {
	return slices.Contains(list, p.Identity()) || slices.Contains(list, events.Everyone)
}

// HasReviewer reports whether by, with the role that they have now, is one of the pool's reviewers.
func (p Pool) HasReviewer(by events.Principal) bool {
	return by.Role.AtLeast(events.Approver) && lists(p.Reviewers, by)
}

// CheckUser refuses someone who may not have work done on the machine of a session with that spec.
// Like the checks below, it passes a session on a remote runner, whose own file decides.
func (p Pool) CheckUser(spec events.Spec, by events.Principal) *events.Error {
	if spec.Runner != "" || len(p.Users) == 0 || by.Role == events.Admin || lists(p.Users, by) {
		return nil
	}
	return events.ErrForbidden.With("the pool %s is limited to some users, and %s is not among them (owner.users)",
		p.Name, by.Identity())
}

// CheckAgent refuses a session whose agent is turned off.
func (p Pool) CheckAgent(spec events.Spec) *events.Error {
	if spec.Runner != "" || !slices.Contains(p.AgentsOff, spec.Agent) {
		return nil
	}
	return events.ErrUnknownAgent.With("the agent %s is turned off in the pool %s (agents.%[1]s.disabled)",
		spec.Agent, p.Name)
}

// CheckPrompt refuses a prompt of by's that the pool will not run.
func (p Pool) CheckPrompt(spec events.Spec, by events.Principal) *events.Error {
	if refusal := p.CheckUser(spec, by); refusal != nil {
		return refusal
	}
	return p.CheckAgent(spec)
}

// Routes and schedules prompt as users whose names begin so. No person's name has a colon.
const (
	RoutePrefix    = "route:"
	SchedulePrefix = "schedule:"
)

// IsRoute reports whether a user's name is that of a route or a schedule, and so of no person.
func IsRoute(user string) bool {
	return strings.HasPrefix(user, RoutePrefix) || strings.HasPrefix(user, SchedulePrefix)
}
