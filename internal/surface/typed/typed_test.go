package typed

import (
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
)

var (
	kim = events.Principal{User: "kim", Via: "web"}
	lee = events.Principal{User: "lee", Via: "slack"}

	permission = events.Gate{Kind: events.GatePermission, Tool: &events.Tool{Name: "Bash"}}
	colour     = events.Gate{Kind: events.GateQuestion, Questions: []events.Question{{Choices: []events.Choice{{ID: "r", Label: "red"}}}}}
	anyWords   = events.Gate{Kind: events.GateQuestion, Questions: []events.Question{{Text: "Which folder?"}}}
)

func isStop(name string) bool { return name == "stop" }

func as(id string, g events.Gate) events.Gate {
	g.ID = id
	g.Generation = 1
	return g
}

func gist(m Meaning) string {
	switch {
	case m.Command != "":
		return "command " + m.Command
	case m.Answer != nil:
		return "answer " + m.Answer.Gate
	case m.Problem != nil:
		return m.Problem.Error()
	}
	return "a prompt"
}

func TestCommandThenAnswerThenPrompt(t *testing.T) {
	cards := Cards{Open: []events.Gate{as("g1-1", anyWords)}}
	for text, want := range map[Text]string{
		{Words: " /STOP  now"}:                 "command stop",
		{Words: "/tmp"}:                        "answer g1-1",
		{Words: "this one", Accompanied: true}: "a prompt",
	} {
		if got := gist(Read(text, isStop, cards)); got != want {
			t.Errorf("%+v is %s, want %s", text, got, want)
		}
	}
}

func TestLateAndEarlyAnswers(t *testing.T) {
	type log = []events.Body
	opens := func(g events.Gate) events.Body { return events.GateOpened{Gate: as("g1-1", g)} }
	settles := func(by events.Principal) events.Body {
		return events.GateSettled{Resolution: events.Resolution{Answer: events.Answer{Gate: "g1-1", Verdict: events.Allow}, By: &by}}
	}
	ends := func(outcome events.Outcome) events.Body {
		return events.TurnEnded{Receipt: events.Receipt{Generation: 1, Outcome: outcome}}
	}
	expires := events.GateSettled{Resolution: events.Resolution{Answer: events.Answer{Gate: "g1-1", Verdict: events.Deny}, Expired: true}}
	withdrawn := events.GateWithdrawn{Gate: "g1-1", Reason: "the turn was stopped"}
	next := events.GateOpened{Gate: as("g1-2", permission)}
	done := ends(events.Completed)
	const prompt = "a prompt"

	for name, c := range map[string]struct {
		log   log
		later time.Duration
		shown []events.Gate
		want  map[string]string
	}{
		"no card ever": {log: log{done}, want: map[string]string{"yes": prompt, "approve": prompt}},
		"a colleague has just answered": {
			log:  log{opens(permission), settles(lee), done},
			want: map[string]string{"deny: wait": "already allowed by lee", "yes": "was for g1-1", "allow bash": "was for", "go on": prompt},
		},
		"a colleague answered long ago": {
			log: log{opens(permission), settles(lee), done}, later: time.Hour,
			want: map[string]string{"deny: wait": "already allowed by lee", "yes": prompt, "no: later": prompt},
		},
		"I answered, and the agent has replied": {
			log:  log{opens(permission), settles(kim), done},
			want: map[string]string{"deny: wait": "already allowed by kim", "yes": prompt},
		},
		"I answered, and the turn goes on": {log: log{opens(permission), settles(kim)}, want: map[string]string{"yes": "after /queue"}},
		"it expired":                       {log: log{opens(permission), expires, done}, later: time.Hour, want: map[string]string{"allow": "nobody answered in time"}},
		"its turn was stopped": {
			log: log{opens(colour), withdrawn, ends(events.Cancelled)}, later: time.Hour,
			want: map[string]string{"Red": "withdrawn: the turn was stopped", "1": "withdrawn", "make it red": prompt},
		},
		"another turn has run": {
			log: log{opens(permission), settles(lee), done, events.TurnStarted{Generation: 2}}, later: time.Hour,
			want: map[string]string{"approve": prompt, "allow g1-1": "already allowed by lee"},
		},
		"free text, closed before it was begun": {
			log:  log{opens(anyWords), withdrawn},
			want: map[string]string{"fix the tests": prompt, "answer: src": "withdrawn"},
		},
		"free text, closed as it was typed": {
			log: log{opens(anyWords), withdrawn}, shown: []events.Gate{as("g1-1", anyWords)},
			want: map[string]string{"src": "withdrawn", "/stop": "command stop"},
		},
		"the card was replaced as it was typed": {
			log: log{opens(permission), settles(lee), next}, shown: []events.Gate{as("g1-1", permission)},
			want: map[string]string{"yes": "was for g1-1", "allow g1-2": "written before"},
		},
		"the card was replaced just before": {
			log: log{opens(permission), settles(lee), next}, shown: []events.Gate{as("g1-1", permission), next.Gate},
			want: map[string]string{"yes": "may have been meant for g1-1", "allow g1-2": "answer g1-2"},
		},
		"the card was replaced, and read": {
			log: log{opens(permission), settles(lee), next}, shown: []events.Gate{next.Gate},
			want: map[string]string{"yes": "answer g1-2"},
		},
		"a card came as it was typed": {log: log{opens(permission)}, want: map[string]string{"yes": "written before", "and then": prompt}},
		"a verdict at a question": {
			log: log{opens(colour)}, shown: []events.Gate{as("g1-1", colour)},
			want: map[string]string{"allow": "not taken as an answer"},
		},
	} {
		state, at := &events.State{}, time.Now()
		for _, body := range append(log{events.TurnStarted{Generation: 1}}, c.log...) {
			state.Apply(events.Event{Time: at, Body: body})
		}
		for words, want := range c.want {
			if got := gist(Read(Text{Words: words}, isStop, OnScreen(state, c.shown, kim, at.Add(c.later)))); !strings.Contains(got, want) {
				t.Errorf("%s: %q is %q, want %q", name, words, got, want)
			}
		}
	}
}
