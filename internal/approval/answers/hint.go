package answers

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

const notAnswered = "That was not taken as an answer. "

// Hint says how to answer the gate by typing. Words to type are in backticks.
func Hint(gate events.Gate) string {
	switch {
	case gate.Kind == events.GateBudget:
		return "Reply `allow` to spend more, or `deny` to stop."
	case gate.Plan() != "":
		return "Reply `approve`, or `deny: your comments` to send the plan back."
	case gate.Kind != events.GateQuestion:
		grants := "`allow dir` or `allow all`"
		if gate.Tool != nil && typable(gate.Tool.Key()) {
			grants = "`allow " + gate.Tool.Key() + "`, " + grants
		}
		return "Reply `allow`, `deny` or `deny: reason`. To allow later requests too: " + grants + "."
	case len(gate.Questions) != 1:
		return fmt.Sprintf("Reply to the %d questions in order, on separate lines or with semicolons, like `%s`. "+
			"`skip` passes over one, or alone over all.", len(gate.Questions), example(gate))
	}
	q := gate.Questions[0]
	if len(q.Choices) == 0 {
		return "Reply with your answer, or `skip`."
	}
	hint := fmt.Sprintf("Reply with a label or a number from 1 to %d", len(q.Choices))
	if q.Multiple {
		hint += " (several with commas)"
	}
	if q.WriteIn {
		hint += ", `answer: your own words`"
	}
	return hint + ", or `skip`."
}

// HintFor is [Hint] for someone who has that right at the gate. It offers nothing that would be refused.
func HintFor(gate events.Gate, right access.Right) string {
	switch {
	case !right.Allow && right.Deny:
		return right.Waiting + " You can still reply `deny`."
	case !right.Allow:
		return right.Waiting
	case !right.Grant && gate.Kind == events.GatePermission && gate.Plan() == "":
		return "Reply `allow`, `deny` or `deny: reason`."
	}
	return Hint(gate)
}

// typable keeps a hint from offering a tool's name that would read as something
// else, such as a wider grant.
func typable(key string) bool {
	id, _ := cutGate("allow " + key)
	taken := slices.Contains([]string{"allow", "allow all", "allow dir"}, normal("allow "+key))
	return id == "" && !taken && len(key) <= 80 && !strings.ContainsAny(key, "`\r\n")
}

func example(gate events.Gate) string {
	parts := make([]string, len(gate.Questions))
	for i, q := range gate.Questions {
		parts[i] = "1"
		if len(q.Choices) == 0 {
			parts[i] = "your answer"
		}
	}
	return strings.Join(parts, "; ")
}

// subject tells a gate from the others that are open.
func subject(gate events.Gate) string {
	switch {
	case gate.Tool != nil:
		return quote(cmp.Or(gate.Tool.Command, gate.Tool.Title, gate.Tool.Key()))
	case len(gate.Questions) > 0:
		return quote(gate.Questions[0].Text)
	}
	return quote(cmp.Or(gate.Message, string(gate.Kind)))
}

func quote(text string) string { return strconv.Quote(events.Cut(text, 120)) }
