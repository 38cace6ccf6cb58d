package answers

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// Respond builds an answer from one text for each question, as the command line
// takes them. Text that is no choice is a write-in, where the question allows
// one. Empty text or "skip" skips a question, and a lone "skip" all of them.
func Respond(gate events.Gate, perQuestion []string) (events.Answer, error) {
	if gate.Kind != events.GateQuestion {
		return events.Answer{}, events.ErrInvalid.With("the gate %s asks no question; approve or deny it", gate.ID)
	}
	if len(perQuestion) != len(gate.Questions) {
		if len(perQuestion) == 1 && normal(perQuestion[0]) == "skip" {
			return Of(gate, nil), nil
		}
		return events.Answer{}, miscount(gate, len(perQuestion))
	}
	responses := make([]events.Response, len(perQuestion))
	for i, text := range perQuestion {
		q := gate.Questions[i]
		text := strings.TrimSpace(text)
		response, understood, err := respond(q, text)
		switch {
		case err != nil:
			return events.Answer{}, err
		case understood:
			responses[i] = response
		case q.WriteIn:
			responses[i].Text = text
		default:
			return events.Answer{}, noChoice(q, text)
		}
	}
	return checked(gate, responses)
}

// checked is [Of] for responses that may break their questions' constraints.
func checked(gate events.Gate, responses []events.Response) (events.Answer, error) {
	answer := Of(gate, responses)
	if err := Check(gate, answer); err != nil {
		return events.Answer{}, err
	}
	return answer, nil
}

func readQuestions(text string, gate events.Gate) Result {
	if text == "" {
		return Result{}
	}
	parts := []string{text}
	if len(gate.Questions) != 1 {
		if normal(text) == "skip" {
			return Result{Answer: new(Of(gate, nil))}
		}
		separator := ";"
		if strings.Contains(text, "\n") {
			separator = "\n"
		}
		parts = strings.Split(text, separator)
		parts = slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" })
	}
	var responses []events.Response
	var problem error
	meant := false
	for i, part := range parts[:min(len(parts), len(gate.Questions))] {
		part = strings.TrimSpace(part)
		response, understood, err := respond(gate.Questions[i], part)
		meant = meant || understood
		if !understood {
			err = noChoice(gate.Questions[i], part)
		}
		responses = append(responses, response)
		if problem == nil {
			problem = err
		}
	}
	switch {
	case !meant:
		return Result{Hint: notAnswered + Hint(gate)}
	case len(parts) != len(gate.Questions):
		return Result{Problem: events.ErrInvalid.With("%v. %s", miscount(gate, len(parts)), Hint(gate))}
	case problem != nil:
		return Result{Problem: problem}
	}
	answer, err := checked(gate, responses)
	if err != nil {
		return Result{Problem: err}
	}
	return Result{Answer: &answer}
}

// Of is the answer that gives responses to a gate. If all are empty, it skips.
func Of(gate events.Gate, responses []events.Response) events.Answer {
	if !slices.ContainsFunc(responses, func(r events.Response) bool { return !isEmpty(r) }) {
		return events.Answer{Gate: gate.ID, Verdict: events.Skip}
	}
	return events.Answer{Gate: gate.ID, Verdict: events.Respond, Responses: responses}
}

// respond reads the reply to one question. understood says that the text has
// the form of a reply, even if err says that it is a wrong one.
func respond(q events.Question, text string) (r events.Response, understood bool, err error) {
	head, written, colon := strings.Cut(text, ":")
	items := []string{text}
	switch {
	case text == "":
		return r, true, nil
	case len(labelled(q, text)) > 0: // A label beats every other reading.
	case normal(text) == "skip":
		return r, true, nil
	case colon && normal(head) == "answer":
		r.Text = strings.TrimSpace(written)
		if r.Text == "" {
			return r, true, events.ErrInvalid.With("write your answer after `answer:`, or say `skip`")
		}
		return r, true, checkResponse(q, r)
	case len(q.Choices) == 0:
		return events.Response{Text: text}, true, nil
	default:
		items = strings.Split(text, ",")
	}
	for _, item := range items {
		item = strings.TrimSpace(item)
		ids := labelled(q, item)
		if len(ids) == 0 && !number().MatchString(item) {
			return events.Response{}, false, nil
		}
		if n, _ := strconv.Atoi(strings.TrimSuffix(item, ".")); len(ids) != 1 && n >= 1 && n <= len(q.Choices) {
			ids = []string{q.Choices[n-1].ID}
		}
		switch {
		case len(ids) == 0:
			err = noChoice(q, item)
		case len(ids) > 1:
			err = events.ErrInvalid.With("several choices are called %s; give the number", quote(item))
		case !slices.Contains(r.Choices, ids[0]):
			r.Choices = append(r.Choices, ids[0])
		}
	}
	if err == nil {
		err = checkResponse(q, r)
	}
	return r, true, err
}

var number = lazy.Regexp(`^[0-9]+\.?$`)

// labelled returns the choices that text names. An exact label beats one that
// differs in case.
func labelled(q events.Question, text string) []string {
	var exact, alike []string
	said := normal(text)
	for _, choice := range q.Choices {
		if choice.Label == text && text != "" {
			exact = append(exact, choice.ID)
		} else if said != "" && normal(choice.Label) == said {
			alike = append(alike, choice.ID)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return alike
}

func noChoice(q events.Question, text string) error {
	var own string
	if q.WriteIn {
		own = ", or `answer: your own words`"
	}
	return events.ErrInvalid.With("%s is not a choice for %s; give a label or a number from 1 to %d%s",
		quote(text), quote(q.Text), len(q.Choices), own)
}

func miscount(gate events.Gate, got int) error {
	return events.ErrInvalid.With("the gate %s needs one answer for each question: %d, not %d",
		gate.ID, len(gate.Questions), got)
}
