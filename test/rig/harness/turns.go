package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Turn waits for the turn of a generation to end, and returns it whole.
func Turn(t testing.TB, s *client.Session, generation uint64) events.Turn {
	t.Helper()
	Until(t, s, "a turn to end", func(s *events.State) bool {
		return s.Generation > generation || s.Generation == generation && s.Turn == nil
	})
	for _, ended := range Logged[events.TurnEnded](t, s) {
		if ended.Turn.Generation == generation {
			turn, err := client.Whole(Context(t), s, ended.Turn)
			Must(t, err)
			return turn
		}
	}
	t.Fatalf("the log has no ending for turn %d", generation)
	return events.Turn{}
}

// Logged returns the bodies of one type that a session's log has so far.
func Logged[T events.Body](t testing.TB, s *client.Session) (found []T) {
	t.Helper()
	for e, err := range s.Events(Context(t), 0) {
		Must(t, err)
		if body, ok := e.Body.(T); ok {
			found = append(found, body)
		}
	}
	return found
}

// Notice waits until the log has a notice with some text in it.
func Notice(t testing.TB, s *client.Session, text string) {
	t.Helper()
	Eventually(t, "a notice that says "+text, func() bool {
		return slices.ContainsFunc(Logged[events.Notice](t, s), func(n events.Notice) bool { return strings.Contains(n.Text, text) })
	})
}
