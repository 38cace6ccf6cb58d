//go:build interop

package chaos

import (
	"maps"
	"slices"
	"testing"
)

// testDoctoredWork is [testDoctored] for background turns and rewinds.
func testDoctoredWork(t *testing.T, sound evidence) {
	expectLater := func(later func(was string) string) func(*testimony) {
		return func(said *testimony) {
			for tag, a := range said.inputs {
				if a.later != "" {
					changed := *a
					changed.later = later(a.later)
					said.inputs[tag] = &changed
				}
			}
		}
	}
	findNotes := func(notes func(were []string) []string) func(*testimony) {
		return func(said *testimony) {
			for session, were := range said.notes {
				said.notes[session] = notes(were)
			}
		}
	}
	for name, c := range map[string]struct {
		promise int
		doctor  func(*testimony)
	}{
		"an agent's own turn lacks some text": {outlivesOwner, expectLater(func(was string) string { return was + "more" })},
		"an idle agent is given a turn":       {oneTurn, expectLater(func(string) string { return "" })},
		"a rewind takes too much":             {oneEnding, findNotes(func([]string) []string { return nil })},
		"a rewind takes nothing":              {oneEnding, findNotes(func([]string) []string { return slices.Collect(maps.Keys(sound.said.inputs)) })},
		"a turn's work is done twice":         {oneTurn, findNotes(func(were []string) []string { return slices.Repeat(were, 2) })},
	} {
		e := sound
		e.said = &testimony{inputs: maps.Clone(sound.said.inputs), notes: maps.Clone(sound.said.notes)}
		e.said.runnersLost = sound.said.runnersLost
		e.said.damagedNodes = sound.said.damagedNodes
		c.doctor(e.said)
		if _, found := check(e); !broke(found, c.promise) {
			t.Errorf("%s: want a violation of promise %d, got %v", name, c.promise, found)
		}
	}
}
