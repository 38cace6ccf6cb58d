package decide

import (
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

func prompters(turn events.Turn) []string { return policy.Prompters(turn) }

// underYes reports whether a turn's --yes still holds. It was given for its
// sender's words, so it ends once anyone else has written to the agent.
func underYes(turn events.Turn) bool {
	sender := turn.Admission.By.User
	return turn.Admission.Yes && !slices.ContainsFunc(policy.Writers(turn), func(user string) bool { return user != sender })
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
