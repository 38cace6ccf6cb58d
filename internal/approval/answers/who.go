package answers

import (
	"fmt"
	"strings"

	"github.com/belay/belay/events"
)

// maxNamed is how many of those who may answer are named.
const maxNamed = 5

func leastRole(gate events.Gate) events.Role {
	if gate.Kind == events.GateQuestion {
		return events.Driver
	}
	return events.Approver
}

// Beyond reports whether a role is known to be too low to answer a gate. It only
// decides what to offer: the session decides what is allowed.
func Beyond(gate events.Gate, role events.Role) bool {
	return role.Valid() && !role.AtLeast(leastRole(gate))
}

// WhoMay is [Hint] for someone whom the gate is [Beyond]. It names those of users, if any, who may answer.
func WhoMay(gate events.Gate, session events.Summary, users []events.User) string {
	text := fmt.Sprintf("Waiting for someone with the %s role", leastRole(gate))
	var names []string
	for _, user := range users {
		if user.Role.AtLeast(leastRole(gate)) && session.OpenTo(user.Principal("")) {
			names = append(names, user.Name)
		}
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "others")
	}
	switch last := len(names) - 1; last {
	case -1:
		return text + "."
	case 0:
		return text + ": " + names[0] + "."
	default:
		return text + ": " + strings.Join(names[:last], ", ") + " or " + names[last] + "."
	}
}
