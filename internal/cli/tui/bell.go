package tui

import (
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// longTurn is how long a turn must take for its prompter to have looked away.
const longTurn = 10 * time.Second

// needsPerson reports whether a step from one state to the next calls for me: a gate has
// opened that I may answer, a turn is lost, or one of mine has ended after a long while.
// What was so when the session was opened is no news, and then before is nil.
func needsPerson(me events.Principal, rights client.Rights, before, after *events.State) bool {
	if before == nil {
		return false
	}
	for _, gate := range after.Gates {
		if _, known := before.Gate(gate.ID); !known && rights.At(gate).Allow {
			return true
		}
	}
	if after.Lost {
		return !before.Lost && me.Role != events.Viewer
	}
	// Whoever stops a turn is looking at it.
	if !before.Running() || before.Stopping != nil && before.Stopping.By != nil {
		return false
	}
	turn := before.Turn
	ended := after.Turn == nil || after.Turn.Generation != turn.Generation
	return ended && turn.Admission.By.User == me.User && after.Updated.Sub(turn.Started) >= longTurn
}
