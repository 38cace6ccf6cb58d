package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/jsonrpc"
)

// field is one property of a form, and becomes one question.
type field struct {
	Type, Title, Description, Pattern string
	enumeration
	Items                enumeration
	Minimum, Maximum     *float64
	MinLength, MaxLength *float64
	MinItems, MaxItems   *float64

	name string
	// writeIn names the text field that takes an answer outside the choices.
	writeIn string
}

type enumeration struct {
	Enum         []string
	OneOf, AnyOf []struct{ Const, Title, Description string }
}

func (e enumeration) choices() (all []events.Choice) {
	for _, v := range e.Enum {
		all = append(all, events.Choice{ID: v, Label: v})
	}
	for _, v := range slices.Concat(e.OneOf, e.AnyOf) {
		all = append(all, events.Choice{ID: v.Const, Label: cmp.Or(v.Title, v.Const), Description: v.Description})
	}
	return all
}

type form struct {
	Properties fields
	Required   []string
}

// fields keeps the order in which the agent wrote the properties.
type fields []field

func (fs *fields) UnmarshalJSON(data []byte) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return errors.New("the properties are not an object")
	}
	for dec.More() {
		name, err := dec.Token()
		if err != nil {
			return err
		}
		f := field{name: fmt.Sprint(name)}
		if err := dec.Decode(&f); err != nil {
			return err
		}
		if n := len(*fs); n > 0 && f.continues((*fs)[n-1]) {
			(*fs)[n-1].writeIn = f.name
		} else {
			*fs = append(*fs, f)
		}
	}
	return nil
}

// continues reports whether f is the write-in for the choice before it. A form
// has no such notion, so Claude and Codex add a text field with a like name.
func (f field) continues(choice field) bool {
	suffix, ok := strings.CutPrefix(f.name, choice.name)
	return ok && slices.Contains([]string{"_custom", "_note", "_other"}, suffix) &&
		f.Type == "string" && f.choices() == nil && choice.Type != "boolean" && choice.question().Choices != nil
}

func (f field) question() events.Question {
	q := events.Question{Text: cmp.Or(f.Title, f.Description, f.name), Choices: f.choices()}
	if f.Description != "" && f.Description != q.Text {
		q.Text += ": " + f.Description
	}
	switch f.Type {
	case "boolean":
		q.Choices = []events.Choice{{ID: "true", Label: "Yes"}, {ID: "false", Label: "No"}}
	case "array":
		q.Choices = f.Items.choices()
		q.Multiple = true
		q.Constraint = events.Constraint{Min: f.MinItems, Max: f.MaxItems}
	case "integer", "number":
		q.Constraint = events.Constraint{Type: f.Type, Min: f.Minimum, Max: f.Maximum}
	default:
		q.Constraint = events.Constraint{Min: f.MinLength, Max: f.MaxLength, Pattern: f.Pattern}
	}
	if wanted := answers.Wanted(q); wanted != "" {
		q.Text += " (" + wanted + ")"
	}
	q.WriteIn = f.writeIn != "" || q.Choices == nil
	return q
}

func within(n float64, least, most *float64) bool {
	return (least == nil || n >= *least) && (most == nil || n <= *most)
}

// value gives a response the field's type. It reports whether the field allows it.
func (f field) value(r events.Response) (any, bool) {
	given := r.Choices
	if len(given) == 0 {
		given = []string{r.Text}
	}
	text := given[0]
	switch f.Type {
	case "array":
		return given, within(float64(len(given)), f.MinItems, f.MaxItems)
	case "boolean":
		b, err := strconv.ParseBool(text)
		return b, err == nil
	case "integer":
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		return n, err == nil && within(float64(n), f.Minimum, f.Maximum)
	case "number":
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) && within(n, f.Minimum, f.Maximum)
	}
	// A pattern that Go cannot read is left to the agent.
	matches, err := regexp.MatchString(f.Pattern, text)
	return text, (matches || err != nil) && within(float64(utf8.RuneCountInString(text)), f.MinLength, f.MaxLength)
}

// content is the filled form. Its error names an answer that the form refuses,
// which only an owner that does not know [events.Constraint] lets through.
func (fm form) content(responses []events.Response) (object, error) {
	content := object{}
	for i, f := range fm.Properties {
		var r events.Response
		if i < len(responses) {
			r = responses[i]
		}
		if f.writeIn != "" && r.Text != "" {
			content[f.writeIn] = r.Text
			r.Text = ""
		}
		if len(r.Choices) > 0 || r.Text != "" {
			v, ok := f.value(r)
			if !ok {
				return nil, fmt.Errorf("the answer to %q does not fit what was asked", f.question().Text)
			}
			content[f.name] = v
		}
	}
	return content, nil
}

func (a *agent) askQuestions(r *jsonrpc.Request) error {
	var p struct {
		Mode, Message   string
		RequestedSchema form
	}
	if err := r.Decode(&p); err != nil {
		return err
	}
	if p.Mode != "form" {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "Belay offers only form elicitation")
	}
	fm := p.RequestedSchema
	request := agents.Request{Message: p.Message}
	for _, f := range fm.Properties {
		q := f.question()
		q.Constraint.Required = slices.Contains(fm.Required, f.name)
		request.Questions = append(request.Questions, q)
	}
	confirm := len(fm.Properties) == 0
	if confirm {
		request.Questions = []events.Question{field{Type: "boolean", name: "Go ahead?"}.question()}
	}
	a.order.Lock()
	t := a.turnToAskIn()
	a.order.Unlock()

	decline := object{"action": "decline"}
	a.ask(t, r, request, object{"action": "cancel"}, func(verdict events.Resolution) (object, bool) {
		agreed := len(verdict.Responses) > 0 && slices.Equal(verdict.Responses[0].Choices, []string{"true"})
		if verdict.Verdict != events.Respond || confirm && !agreed {
			return decline, true
		}
		content, err := fm.content(verdict.Responses)
		if err != nil {
			a.notice("answer_unfit", "The questions were skipped, because %v.", err)
			return decline, false
		}
		if len(content) == 0 && !confirm {
			return decline, true
		}
		return object{"action": "accept", "content": content}, true
	})
	return nil
}
