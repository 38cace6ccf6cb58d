package events

import "time"

// The values of [Change.GateTimeout] that are not durations.
const (
	// TimeoutNone has gates wait until someone answers.
	TimeoutNone = "none"
	// TimeoutDefault goes back to the operator's timeout.
	TimeoutDefault = "default"
)

func (s *State) setGateTimeout(timeout string, expires time.Time) {
	s.Settings.GateTimeout = timeout
	if timeout == TimeoutDefault {
		s.Settings.GateTimeout = ""
	}
	for i := range s.Gates {
		s.Gates[i].Expires = expires
	}
}
