package chaos

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/fake/fakeagent"
)

// testDoctored adds one false detail at a time to a sound run's evidence.
func testDoctored(t *testing.T, sound evidence) {
	i := slices.IndexFunc(sound.journal, func(e fakeagent.Entry) bool { return tagPattern.MatchString(e.Text) })
	if i < 0 {
		t.Fatal("no agent was given an input")
	}
	prompt := sound.journal[i]
	tag := tagPattern.FindString(prompt.Text)
	session, ending := "", 0 // the longest log's last commit that ends a turn
	for id, log := range sound.logs {
		for i, data := range log {
			if i > ending && strings.Contains(string(data), `"turn.ended"`) && !strings.Contains(string(data), `"turn.started"`) {
				session, ending = id, i
			}
		}
	}
	told := func(a account) func(*evidence) {
		return func(e *evidence) { e.said.inputs = map[string]*account{a.Tag: &a} }
	}
	saw := func(s ...sighting) func(*evidence) {
		return func(e *evidence) { e.said.viewers = []*Viewer{{session: session, saw: s}} }
	}
	for name, c := range map[string]struct {
		promise int
		doctor  func(*evidence)
	}{
		"an accepted input is missing": {acceptedStored, told(account{Input: Input{Tag: "chaosnone0x0z"}, accepted: true})},
		"a prompt is given twice":      {oneTurn, func(e *evidence) { e.journal = append(e.journal, prompt) }},
		"a turn has no ending":         {oneEnding, func(e *evidence) { e.logs[session] = e.logs[session][:ending] }},
		"a command is never read":      {oneEnding, func(e *evidence) { e.inboxes = map[string]uint64{"belay.in.default.x": 1} }},
		"text is shown and not stored": {shownStored, told(account{Input: Input{Tag: tag}, shown: []shownText{{text: "never said"}}})},
		"a viewer sees another event":  {shownStored, saw(sighting{seq: 1, digest: 1})},
		"the loser is told of a win":   {rightVerdict, told(account{Input: Input{Tag: tag}, winners: []answer{{"nobody", "allow"}}})},
		"a verdict reaches another request": {rightVerdict, func(e *evidence) {
			e.journal = append(e.journal, fakeagent.Entry{Kind: fakeagent.Verdict, Text: prompt.Text, Command: "other", Outcome: "allowed"})
		}},
		"a turn is lost with its runner alive": {outlivesOwner, func(e *evidence) {
			log := slices.Clone(e.logs[session][:ending+1])
			log[ending] = bytes.Replace(log[ending], []byte(`"turn.ended"`), []byte(`"turn.lost"`), 1)
			e.logs[session], e.said.runnersLost = log, nil
		}},
		"an old writer appends": {oneWriter, func(e *evidence) { e.logs[session] = append(slices.Clip(e.logs[session]), e.logs[session][ending]) }},
	} {
		e := evidence{said: &testimony{runnersLost: sound.said.runnersLost}, journal: slices.Clip(sound.journal), logs: maps.Clone(sound.logs)}
		c.doctor(&e)
		if _, found := check(e); !broke(found, c.promise) {
			t.Errorf("%s: want a violation of promise %d, got %v", name, c.promise, found)
		}
	}
}

func broke(violations []Violation, promise int) bool {
	return slices.ContainsFunc(violations, func(v Violation) bool { return v.Promise == promise })
}
