package policy

import "github.com/belay/belay/events"

// Withholds says why a file that a reply points to may not go with it, or returns "".
// paths are all the readings of the file's name. Nobody is asked, so whatever a
// rule or a guard would make a person see first is withheld.
func (p Policy) Withholds(s *events.State, paths []Path, workspace string) string {
	if len(paths) == 0 || !allBelow(paths, workspace) {
		return "it is outside the workspace"
	}
	read := events.Tool{Name: "Read", Kind: "read", Paths: []string{paths[0].Given}}
	r := NewRequest(s, read, Facts{Paths: paths, Workspace: workspace}, s.Updated)
	r.OverBudget = false // attaching a file spends nothing
	decision := p.Decide(r)
	if decision.Verdict == events.Allow {
		return ""
	}
	return decision.Rule
}
