package events

import "cmp"

// PlanningChanged says that the agent has entered [ModePlan] by itself, or that
// an approved plan has ended it and brought back [Settings.BeforePlan].
type PlanningChanged struct {
	Planning bool `json:"planning,omitempty"`
}

// ModeChoice is a mode and the user who chose it.
type ModeChoice struct {
	Mode Mode   `json:"mode"`
	By   string `json:"by,omitempty"`
	ByID string `json:"by_id,omitempty"`
}

// Plan is the Markdown that the gate asks to have approved, or empty if it asks
// something else. Such a gate is a permission, and the reason for a denial is
// the comments that the plan is sent back with.
func (g Gate) Plan() string {
	if g.Tool == nil || g.Tool.Kind != "switch_mode" {
		return ""
	}
	return g.Tool.Plan
}

func (s *Settings) setMode(c ModeChoice) {
	switch {
	case c.Mode != ModePlan:
		s.BeforePlan = nil
	case s.Mode != ModePlan:
		s.BeforePlan = &ModeChoice{Mode: s.Mode, By: s.ModeBy, ByID: s.ModeByID}
	}
	s.Mode = cmp.Or(c.Mode, ModeDefault)
	s.ModeBy = c.By
	s.ModeByID = c.ByID
}

func (s *Settings) setPlanning(planning bool) {
	switch {
	case planning:
		s.setMode(ModeChoice{Mode: ModePlan})
	case s.BeforePlan != nil:
		s.setMode(*s.BeforePlan)
	default:
		s.setMode(ModeChoice{Mode: ModeDefault})
	}
}
