package events

import "strings"

// MaxRouteInstructions is the most bytes that are taken out of a prompt as its
// route's instructions. Longer ones stay where they are.
const MaxRouteInstructions = 32 << 10

// RouteInstructed replaces the instructions that the session has from its route or schedule.
type RouteInstructed struct {
	Text string `json:"text,omitempty"`
}

// Instructions are the agent's standing ones: the route's, and then the session's own.
func (s *State) Instructions() string {
	return strings.TrimSpace(s.RouteInstructions + "\n\n" + s.Settings.Instructions)
}
