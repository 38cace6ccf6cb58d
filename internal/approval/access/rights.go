package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// maxNamed is how many of those who may answer a sentence names.
const maxNamed = 5

// Right is what one person may do at a gate.
type Right struct {
	// Allow is the right to allow a request, or to answer or skip a question.
	Allow bool `json:"allow"`
	// Deny outlasts Allow for someone who prompted the turn.
	Deny bool `json:"deny"`
	// Grant is the right to allow later requests too. A reviewer lacks it.
	Grant bool `json:"grant"`
	// Referred says that the turn's prompter may not allow it, so that it is for the pool's reviewers too.
	Referred bool `json:"referred,omitempty"`
	// Who are the users who may allow it, and Waiting says so in a sentence. They are
	// set if it is Referred, or if Allow is not.
	Who     []string `json:"who,omitempty"`
	Waiting string   `json:"waiting,omitempty"`
}

// Rights say what to offer one person in a session, as it is now. Its owner decides what is allowed.
type Rights struct {
	// Approvals is for the running turn's permissions and budgets.
	Approvals Right `json:"approvals"`
	Questions Right `json:"questions"`
	// NoPrompts is why the pool would refuse their prompts and forks, if it would.
	NoPrompts string `json:"no_prompts,omitempty"`
	// NoFileChanges is the same for rewinds, commits and merges.
	NoFileChanges string `json:"no_file_changes,omitempty"`
}

// At is the right at a gate of the running turn.
func (r Rights) At(gate events.Gate) Right {
	if gate.Kind == events.GateQuestion {
		return r.Questions
	}
	return r.Approvals
}

// ByRole is the best guess at someone's rights where only their role is known.
func ByRole(role events.Role) Rights {
	right := func(kind events.GateKind) Right {
		if role.Valid() && !role.AtLeast(leastRole(kind)) {
			return Right{Waiting: waitingFor(kind, false, nil)}
		}
		return Right{Allow: true, Deny: true, Grant: kind != events.GateQuestion}
	}
	return Rights{Approvals: right(events.GatePermission), Questions: right(events.GateQuestion)}
}

func waitingFor(kind events.GateKind, separate bool, users []events.User) string {
	text := fmt.Sprintf("Waiting for someone with the %s role", leastRole(kind))
	if separate {
		text += " who did not prompt this turn"
	}
	names := shortList(users)
	last := len(names) - 1
	switch last {
	case -1:
		return text + "."
	case 0:
		return text + ": " + names[0] + "."
	}
	return text + ": " + strings.Join(names[:last], ", ") + " or " + names[last] + "."
}

// shortList leaves admins out first: they may answer anything, and are told of nothing.
func shortList(users []events.User) []string {
	var all, admins, others []string
	for _, user := range users {
		all = append(all, user.Name)
		if user.Role == events.Admin {
			admins = append(admins, user.Name)
		} else {
			others = append(others, user.Name)
		}
	}
	if len(all) <= maxNamed {
		return all
	}
	return append(slices.Concat(others, admins)[:maxNamed], "others")
}
