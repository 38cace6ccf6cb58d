package antigravity

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// request is what a waiting step asks.
type request struct {
	Permission *struct {
		Resource struct{ Action, Target string }
	}
	AskQuestion *struct {
		Questions []struct {
			Question      string
			IsMultiSelect bool
			Options       []struct{ ID, Text string }
		}
	}
}

func (r request) known() bool {
	return r.Permission != nil || r.AskQuestion != nil && len(r.AskQuestion.Questions) > 0
}

// response is a verdict as agy takes it, and as it echoes it on the step.
type response struct {
	Permission  *permit  `json:"permission,omitempty"`
	AskQuestion *replies `json:"askQuestion,omitempty"`
}

type permit struct {
	Allow bool `json:"allow"`
}

type replies struct {
	Responses []reply `json:"responses,omitempty"`
}

type reply struct {
	Question string   `json:"question"`
	Selected []string `json:"selectedOptionIds,omitempty"`
	WriteIn  string   `json:"writeInResponse,omitempty"`
}

func (r response) equal(other response) bool { return canonical(r) == canonical(other) }

func canonical(v any) string {
	data, _ := json.Marshal(v) // It came from JSON, or is one of this file's types.
	return string(data)
}

// content is all that makes two requests the same one: the turn, the kind, and
// every argument but the model's captions.
func (s *step) content() string {
	var args object
	var arguments any = cmp.Or(s.Metadata.ToolCall.ArgumentsJSON, string(s.body))
	if json.Unmarshal([]byte(s.Metadata.ToolCall.ArgumentsJSON), &args) == nil {
		delete(args, "toolAction")
		delete(args, "toolSummary")
		arguments = args
	}
	return canonical([]any{
		s.at.cascade, s.at.trajectory, s.Metadata.ExecutionID, s.Type, s.Metadata.ToolCall.Name, arguments,
		s.RequestedInteraction, s.RunCommand.CommandLine, s.RunCommand.ProposedCommandLine, s.RunCommand.Cwd,
	})
}

// ask words a waiting step for people.
func (s *step) ask() agents.Request {
	if p := s.RequestedInteraction.Permission; p != nil {
		r := agents.Request{Tool: new(s.tool())}
		if p.Resource.Target != r.Tool.Command {
			r.Message = fmt.Sprintf("agy asks for %s: %s", p.Resource.Action, p.Resource.Target)
		} else if s.RunCommand.Cwd != "" {
			r.Message = "In " + s.RunCommand.Cwd
		}
		return r
	}
	var args struct {
		Questions []struct {
			Multiple bool `json:"is_multi_select"`
		}
	}
	_ = json.Unmarshal([]byte(s.Metadata.ToolCall.ArgumentsJSON), &args) // Without them, each takes one choice.
	var r agents.Request
	for i, q := range s.RequestedInteraction.AskQuestion.Questions {
		question := events.Question{
			Text:     q.Question,
			WriteIn:  true,
			Multiple: q.IsMultiSelect || i < len(args.Questions) && args.Questions[i].Multiple,
		}
		for _, option := range q.Options {
			question.Choices = append(question.Choices, events.Choice{ID: option.ID, Label: option.Text})
		}
		r.Questions = append(r.Questions, question)
	}
	return r
}

// respond puts an answer in agy's terms. The zero answer declines.
func (s *step) respond(a events.Answer) response {
	questions := s.RequestedInteraction.AskQuestion
	if questions == nil || s.RequestedInteraction.Permission != nil {
		return response{Permission: &permit{Allow: a.Verdict == events.Allow}}
	}
	r := response{AskQuestion: &replies{}}
	for i, q := range questions.Questions {
		if a.Verdict == events.Respond && i < len(a.Responses) {
			r.AskQuestion.Responses = append(r.AskQuestion.Responses, reply{q.Question, slices.Clone(a.Responses[i].Choices), a.Responses[i].Text})
		}
	}
	return r
}

// caption is the text by which agy's terminal shows the request.
func (s *step) caption() string {
	if p := s.RequestedInteraction.Permission; p != nil {
		return p.Resource.Target
	}
	return s.RequestedInteraction.AskQuestion.Questions[0].Question
}
