package decide

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// requestOf is a verdict's [events.Resolution.Request].
func (m *Machine) requestOf(gate events.Gate) string {
	var asked []string
	for _, q := range gate.Questions {
		asked = append(asked, q.Text)
	}
	if t := gate.Tool; t != nil {
		isCall := func(p events.Part) bool { return p.Tool != nil && p.ID == t.ID }
		if m.State.Turn != nil && slices.ContainsFunc(m.State.Turn.Parts, isCall) {
			return ""
		}
		asked = []string{cmp.Or(t.Command, t.Title, t.Key())}
	}
	return events.Cut(cmp.Or(strings.Join(asked, "; "), gate.Message), 200)
}
