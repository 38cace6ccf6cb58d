package acp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
)

// otherSuffix names the field for a write-in beside a question's choices.
const otherSuffix = "_other"

// fieldOf is padded, so that editors which sort a form's fields keep their order.
func fieldOf(gate events.Gate, i int) string {
	if len(gate.Questions) == 1 {
		return "answer"
	}
	return fmt.Sprintf("answer%02d", i+1)
}

// askForm asks all of a gate's questions at once. Declining skips them; closing the form does not.
func (w *window) askForm(c *card, gate events.Gate, tool events.Tool) (events.Answer, error) {
	fields := object{}
	for i, q := range gate.Questions {
		name := fieldOf(gate, i)
		field := object{"type": "string", "title": q.Text}
		var choices []object
		for _, choice := range q.Choices {
			choices = append(choices, object{"const": choice.ID, "title": labelOf(choice)})
		}
		fields[name] = field
		switch {
		case len(choices) == 0:
			continue
		case q.Multiple:
			field["type"] = "array"
			field["items"] = object{"anyOf": choices}
		default:
			field["oneOf"] = choices
		}
		if q.WriteIn {
			fields[name+otherSuffix] = object{"type": "string", "title": "Or in your own words", "description": q.Text}
		}
	}
	var response struct {
		Action  string
		Content object
	}
	err := w.ask(c, "elicitation/create", &response, func() object {
		return object{
			"mode": "form", "message": gateTitle(gate), "toolCallId": w.toolFields(tool)["toolCallId"],
			"requestedSchema": object{"type": "object", "properties": fields},
		}
	})
	if err != nil || response.Action != "accept" && response.Action != "decline" {
		return events.Answer{}, cmp.Or(err, errDismissed)
	}
	responses := make([]events.Response, len(gate.Questions))
	for i, q := range gate.Questions {
		if name := fieldOf(gate, i); response.Action == "accept" {
			responses[i] = responseTo(q, values(response.Content[name]), values(response.Content[name+otherSuffix]))
		}
	}
	return answers.Of(gate, responses), nil
}

func responseTo(q events.Question, given, other []string) events.Response {
	if len(q.Choices) == 0 || len(other) > 0 && !q.Multiple {
		return events.Response{Text: cmp.Or(strings.Join(other, ", "), strings.Join(given, ", "))}
	}
	return events.Response{Choices: given, Text: strings.Join(other, ", ")}
}

// values reads a field of any type, without its empty values.
func values(field any) (texts []string) {
	list, ok := field.([]any)
	if !ok {
		list = []any{field}
	}
	for _, v := range list {
		if v != nil && v != "" {
			texts = append(texts, fmt.Sprint(v))
		}
	}
	return texts
}

// askChoices is for an editor without forms: a card for each question, with its
// choices and Skip.
func (w *window) askChoices(c *card, gate events.Gate, tool events.Tool) (events.Answer, error) {
	responses := make([]events.Response, len(gate.Questions))
	for i, q := range gate.Questions {
		var options []option
		for n, choice := range q.Choices {
			options = append(options, option{fmt.Sprint("choice-", n), labelOf(choice), "allow_once"})
		}
		texts := []string{gate.Message}
		if len(q.Choices) == 0 || q.WriteIn || q.Multiple {
			texts = append(texts, fmt.Sprintf("To write an answer or pick several, use a terminal: `belay answer %s %s`.", w.session.ID(), gate.ID))
		}
		tool.Title = q.Text
		picked, err := w.pick(c, tool, texts, append(options, option{"skip", "Skip", "reject_once"}))
		if err != nil {
			return events.Answer{}, err
		}
		if n := slices.IndexFunc(options, func(o option) bool { return o.ID == picked }); n >= 0 {
			responses[i].Choices = []string{q.Choices[n].ID}
		}
	}
	return answers.Of(gate, responses), nil
}

func labelOf(c events.Choice) string {
	if c.Description != "" {
		return cmp.Or(c.Label, c.ID) + ": " + c.Description
	}
	return cmp.Or(c.Label, c.ID)
}
