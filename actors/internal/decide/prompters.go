package decide

import (
	"slices"

	"github.com/belay/belay/events"
)

// prompters are the users whose words the agent has had in a turn: its prompt,
// the session's instructions, a steering message, a written answer or the reason
// for a verdict. Any of those can direct it, so none of these users is a separate approver.
func prompters(turn events.Turn) []string {
	users := append([]string{turn.Admission.By.User}, turn.Admission.Authors...)
	for _, steer := range turn.Steers() {
		users = append(users, steer.By.User)
	}
	return append(users, writers(turn)...)
}

// writers are the users who wrote a turn's instructions, or free text in an answer to one of its gates.
func writers(turn events.Turn) []string {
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

// underYes reports whether a turn's --yes still holds. It was given for its
// sender's words, so it ends once anyone else has written to the agent.
func underYes(turn events.Turn) bool {
	sender := turn.Admission.By.User
	return turn.Admission.Yes && !slices.ContainsFunc(writers(turn), func(user string) bool { return user != sender })
}

// admissionAfter admits a prompt that is made from an earlier turn, whose
// prompters stay prompters.
func (m *Machine) admissionAfter(earlier events.Turn, c events.Command, prompt events.Prompt) events.Admission {
	a := m.admission(c, prompt)
	authors := slices.DeleteFunc(prompters(earlier), func(user string) bool { return user == c.By.User })
	if len(authors) > 0 {
		slices.Sort(authors)
		a.Authors = slices.Compact(authors)
	}
	return a
}
