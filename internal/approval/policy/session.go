package policy

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// Unattended is the log's reason for a verdict in a session that has nobody to ask.
const Unattended = "the policy for unattended sessions"

// Facts are what a session's log cannot tell about a request.
type Facts struct {
	// Paths are the tool's, resolved; Workspace is the session's, resolved.
	Paths     []Path
	Workspace string
	// Grants are this session's, and its creator's directory grants.
	Grants []events.Grant
	// Demoted lists the users behind a grant, the mode or --yes who may no longer approve.
	Demoted []string
}

// NewRequest describes a tool that a session's agent asks to use. An owner and
// `belay rules test` both begin here, so that they cannot disagree.
func NewRequest(s *events.State, tool events.Tool, f Facts, now time.Time) Request {
	demoted := func(user string) bool { return slices.Contains(f.Demoted, user) }
	r := Request{
		Tool:       tool,
		Paths:      f.Paths,
		Workspace:  f.Workspace,
		Remote:     IsRemote(s),
		Agent:      s.Spec.Agent,
		Mode:       s.Settings.Mode,
		ModeBy:     s.Settings.ModeBy,
		Creator:    s.Spec.Creator.User,
		Grants:     slices.DeleteFunc(slices.Clone(f.Grants), func(g events.Grant) bool { return demoted(g.By.User) }),
		OverBudget: s.OverBudget(),
		Now:        now,
	}
	if demoted(r.ModeBy) && r.Mode != events.ModePlan {
		r.Mode = events.ModeDefault
	}
	if s.Turn == nil {
		return r
	}
	r.Prompters = access.Prompters(*s.Turn)
	r.Yes = underYes(*s.Turn) && !demoted(s.Turn.Admission.By.User)
	r.UserIDs = map[string]string{}
	note := func(p events.Principal) {
		if p.UserID != "" {
			r.UserIDs[p.User] = p.UserID
		}
	}
	note(s.Turn.Admission.By)
	for _, part := range s.Turn.Parts {
		if part.Steer != nil {
			note(part.Steer.By)
		}
		if part.Resolution != nil && part.Resolution.By != nil {
			note(*part.Resolution.By)
		}
	}
	// An agent may act on a steering message before it says that it has taken it.
	for _, a := range s.Queue {
		if a.ID == s.Offered {
			r.Prompters = append(r.Prompters, a.By.User)
			note(a.By)
		}
	}
	return r
}

// Identities are the prompters as [events.Principal.Identity] names them, which is how a scope does.
func (r Request) Identities() []string {
	all := make([]string, len(r.Prompters))
	for i, user := range r.Prompters {
		all[i] = events.Principal{User: user, UserID: r.UserIDs[user]}.Identity()
	}
	return all
}

// IsRemote reports whether a session's folder is on another machine than its owner's.
func IsRemote(s *events.State) bool { return s.Spec.Runner != "" }

// underYes reports whether a turn's --yes still holds. It was given for its
// sender's words, so it ends once anyone else has written to the agent.
func underYes(turn events.Turn) bool {
	sender := turn.Admission.By.User
	other := func(user string) bool { return user != sender }
	return turn.Admission.Yes && !slices.ContainsFunc(access.Writers(turn), other)
}
