package describe

import (
	"fmt"
	"time"

	"github.com/belay/belay/events"
)

// Native says who has a session in its agent's terminal program, or is "".
func Native(s *events.State) string {
	if s.Native == nil {
		return ""
	}
	return fmt.Sprintf("%s has it in %s's own program, outside the gates; prompts wait", s.Native.By, s.Spec.Agent)
}

// AgentSession is the line in a list for one of an agent's own sessions.
func AgentSession(s events.AgentSession, now time.Time) string {
	line := s.Agent + " " + s.ID
	if !s.Updated.IsZero() {
		line += ", " + Span(now.Sub(s.Updated)) + " ago"
	}
	if s.Title != "" {
		line += " - " + Brief(s.Title, 60)
	}
	return line
}

// Imported is a sentence for an import into a session.
func Imported(b events.TurnsImported, session events.Summary) string {
	return fmt.Sprintf("Brought %s into the session %s, marked as ungated. "+
		"Belay and %s now share that conversation, and deleting the session deletes the agent's copy too.",
		Count(b.Count, "turn"), Name(session), session.Agent)
}

// Reclaimed is a sentence for the end of a hand-over.
func Reclaimed(b events.TurnsImported) string {
	if b.Failure != "" {
		return "The session is back in Belay, but the turns taken outside could not be read, and are not in the log: " + b.Failure
	}
	return fmt.Sprintf("The session is back in Belay, with %s from outside, marked as ungated.", Count(b.Count, "turn"))
}
