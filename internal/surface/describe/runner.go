package describe

import (
	"time"

	"github.com/belay/belay/events"
)

// NoRunners stands for an empty list of them.
const NoRunners = "You have no runner. An admin makes one with `belay token create USER --runner NAME`."

// RunnerState is a runner's state in a list. seen is when it last came or went.
func RunnerState(online bool, seen, now time.Time) string {
	switch {
	case online:
		return "online"
	case seen.IsZero():
		return "never connected"
	}
	return "offline, seen " + Span(now.Sub(seen)) + " ago"
}

// Offline is a clause for a session whose runner is out of reach, or "".
func Offline(s *events.State) string {
	if !s.Offline {
		return ""
	}
	return "the runner " + s.Spec.Runner + " is offline"
}

// RunnerChanged tells of a runner that has gone or come back. discard is how the reader gives a turn up.
func RunnerChanged(b events.RunnerChanged, s *events.State, discard string) string {
	switch {
	case !b.Offline && !s.HasWork():
		return ""
	case !b.Offline:
		return "The runner " + s.Spec.Runner + " is no longer offline."
	case s.Running():
		return "The runner " + s.Spec.Runner + " is offline. The turn goes on when it is back; to give it up: " + discard
	}
	return "The runner " + s.Spec.Runner + " is offline. The session goes on when it is back."
}
