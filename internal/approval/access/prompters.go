package access

import (
	"slices"

	"github.com/belay/belay/events"
)

// Prompters are the users whose words the agent has had in a turn: its prompt,
// the session's instructions, a steering message, a written answer or the reason
// for a verdict. Any of those can direct it, so none of these users is a separate approver.
func Prompters(turn events.Turn) []string {
	users := append([]string{turn.Admission.By.User}, turn.Admission.Authors...)
	for _, steer := range turn.Steers() {
		users = append(users, steer.By.User)
	}
	return append(users, Writers(turn)...)
}

// Writers are the users who wrote a turn's instructions, or free text in an answer to one of its gates.
func Writers(turn events.Turn) []string {
	var users []string
	if turn.InstructionsBy != "" {
		users = append(users, turn.InstructionsBy)
	}
	for _, part := range turn.Parts {
		r := part.Resolution
		if r == nil || r.By == nil {
			continue
		}
		wroteIn := slices.ContainsFunc(r.Responses, func(response events.Response) bool { return response.Text != "" })
		if wroteIn || r.Reason != "" {
			users = append(users, r.By.User)
		}
	}
	return users
}
