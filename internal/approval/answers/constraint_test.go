package answers

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

// Buttons and forms reach Check, chats reach Parse, and the command line reaches Respond.
func TestAnAnswerOutOfRangeIsRefusedHoweverItComes(t *testing.T) {
	one, nine := new(1.0), new(9.0)
	for _, c := range []struct {
		constraint events.Constraint
		good       string
		bad        []string
		wanted     string
	}{
		{events.Constraint{Type: "integer", Min: one, Max: nine}, "9", []string{"12", "0", "1.5", "x"}, "from 1 to 9"},
		{events.Constraint{Type: "number", Min: one}, "1.5", []string{"0.5", "NaN", "Inf"}, "a number of at least 1"},
		{events.Constraint{Max: one}, "日", []string{"ab"}, "with a length of at most 1"},
		{events.Constraint{Pattern: `^v\d$`}, "v1", []string{"1"}, `matching ^v\d$`},
	} {
		gate := asking(events.Question{Text: "Which?", Constraint: c.constraint})
		if result := Parse(c.good, []events.Gate{gate}); result.Answer == nil {
			t.Errorf("%q gives %+v", c.good, result)
		}
		for _, text := range c.bad {
			_, given := Respond(gate, []string{text})
			sent := Check(gate, Of(gate, []events.Response{{Text: text}}))
			for _, err := range []error{given, sent, Parse(text, []events.Gate{gate}).Problem} {
				if !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), c.wanted) {
					t.Errorf("%q gives %v, and should name %q", text, err, c.wanted)
				}
			}
		}
	}
}

func TestRequiredQuestionsAndCountsOfChoices(t *testing.T) {
	choices := []events.Choice{{ID: "a", Label: "a"}, {ID: "b", Label: "b"}, {ID: "c", Label: "c"}}
	open := []events.Gate{asking(
		events.Question{Text: "Name?", Constraint: events.Constraint{Required: true}},
		events.Question{Text: "Which?", Choices: choices, Multiple: true, Constraint: events.Constraint{Max: new(2.0)}},
	)}
	for text, problem := range map[string]string{
		"Kim; a, b": "", "Kim; skip": "", "skip": "", "skip; skip": "",
		"skip; a": "needs an answer", "Kim; a, b, c": "choices of at most 2",
	} {
		result := Parse(text, open)
		refused := result.Problem != nil && strings.Contains(result.Problem.Error(), problem)
		if problem == "" && result.Answer == nil || problem != "" && !refused {
			t.Errorf("%q gives %+v", text, result)
		}
	}
}
