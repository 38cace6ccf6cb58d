package decide

import (
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// admissionAfter admits a prompt that is made from an earlier turn, whose
// prompters stay prompters.
func (m *Machine) admissionAfter(earlier events.Turn, c events.Command, prompt events.Prompt) events.Admission {
	a := m.admission(c, prompt)
	authors := slices.DeleteFunc(access.Prompters(earlier), func(user string) bool { return user == c.By.User })
	if len(authors) > 0 {
		slices.Sort(authors)
		a.Authors = slices.Compact(authors)
	}
	return a
}
