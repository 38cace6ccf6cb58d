package tools

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
)

var askTool = tool{llm.Tool{
	Name: "ask", Description: "Ask the user a question, and wait for the answer.",
	Schema: schema(object{
		"question": field("string", "The question"),
		"choices":  object{"type": "array", "items": object{"type": "string"}, "description": "Up to 20 answers to offer. The user may write another"},
		"multiple": field("boolean", "Whether several choices may be picked"),
	}, "question"),
}, func(_ *Box, c *Call) error {
	var args struct {
		Question string
		Choices  []string
		Multiple bool
	}
	if err := c.decode(&args); err != nil {
		return err
	}
	if strings.TrimSpace(args.Question) == "" || len(args.Choices) > 20 {
		return errors.New("give a question, and at most 20 choices")
	}
	q := events.Question{Text: args.Question, Multiple: args.Multiple, WriteIn: true}
	for i, label := range args.Choices {
		q.Choices = append(q.Choices, events.Choice{ID: strconv.Itoa(i + 1), Label: label})
	}
	c.Tool.Title = args.Question
	c.Questions = []events.Question{q}
	return nil
}}

// Answers is the result of a call that asked questions.
func Answers(questions []events.Question, r events.Resolution) string {
	var said []string
	for i, response := range r.Responses[:min(len(r.Responses), len(questions))] {
		for _, choice := range questions[i].Choices {
			if slices.Contains(response.Choices, choice.ID) {
				said = append(said, choice.Label)
			}
		}
		if response.Text != "" {
			said = append(said, response.Text)
		}
	}
	if len(said) == 0 {
		return "There is no answer. The question was " + r.String() + "."
	}
	return strings.Join(said, "\n")
}
