package describe

import (
	"testing"

	"github.com/belay/belay/events"
)

func TestEndingsReadAsSentences(t *testing.T) {
	for outcome, want := range map[events.Outcome]string{
		events.Completed: "Turn 3 completed: why",
		events.Failed:    "Turn 3 failed: why",
		events.Cancelled: "Turn 3 was cancelled: why",
		events.Refused:   "Turn 3 was refused: why",
		events.Discarded: "Turn 3 was discarded: why",
	} {
		if got := TurnEnding(events.Receipt{Generation: 3, Outcome: outcome, Reason: "why"}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
