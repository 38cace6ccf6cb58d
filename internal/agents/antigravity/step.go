package antigravity

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
)

// address is where a step is.
type address struct {
	cascade, trajectory string
	index               int
}

// id names a step, the same at every reading.
func (a address) id() string {
	return "agy_" + events.Digest(fmt.Appendf(nil, "%q %q %d", a.cascade, a.trajectory, a.index))[:16]
}

// number is an integer, which protobuf's JSON may put in quotes.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	value, err := strconv.ParseInt(string(bytes.Trim(data, `"`)), 10, 64)
	*n = number(value)
	return err
}

// step is an entry in a conversation. Type and Status lose their prefixes.
type step struct {
	stepFields
	at address
	// body is the field that is named after the type.
	body json.RawMessage
}

type stepFields struct {
	Type, Status string
	Error        json.RawMessage
	Metadata     struct {
		ExecutionID, ToolAction, ToolSummary string
		ToolCall                             struct{ Name, ArgumentsJSON string }
		ModelUsage                           struct{ InputTokens, OutputTokens, CacheReadTokens number }
		SourceTrajectoryStepInfo             struct {
			TrajectoryID string
			StepIndex    number
		}
	}
	UserInput struct {
		UserConfig struct {
			PlannerConfig struct {
				PlanModel      string
				RequestedModel struct{ Model string }
			}
		}
	}
	PlannerResponse struct {
		ModifiedResponse, Response, Thinking string
		ToolCalls                            []struct{}
	}
	RunCommand struct {
		CommandLine, ProposedCommandLine, Cwd string
		ExitCode                              number
		CombinedOutput                        struct{ Full string }
	}
	// RequestedInteraction stays after it is answered; Status says if it is open.
	RequestedInteraction  request
	CompletedInteractions []struct{ Response response }
}

func (s *step) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(data, &s.stepFields), json.Unmarshal(data, &fields)); err != nil {
		return err
	}
	s.Type = strings.TrimPrefix(s.Type, "CORTEX_STEP_TYPE_")
	s.Status = strings.TrimPrefix(s.Status, "CORTEX_STEP_STATUS_")
	for name, value := range fields {
		if strings.EqualFold(name, strings.ReplaceAll(s.Type, "_", "")) {
			s.body = value
		}
	}
	return nil
}

// locate falls back on the step's position, since some steps have no index.
func (s *step) locate(cascade string, position int) {
	info := s.Metadata.SourceTrajectoryStepInfo
	s.at = address{cascade, info.TrajectoryID, cmp.Or(int(info.StepIndex), position)}
}

func (s *step) waiting() bool { return s.Status == "WAITING" }
func (s *step) failed() bool  { return s.Status == "ERROR" }
func (s *step) over() bool    { return s.Status == "DONE" || s.failed() }
func (s *step) planner() bool { return s.Type == "PLANNER_RESPONSE" }

func (s *step) isTool() bool {
	return !s.planner() && (s.Metadata.ToolAction != "" || s.waiting() || s.RequestedInteraction.known())
}

func (s *step) text() string {
	return cmp.Or(s.PlannerResponse.ModifiedResponse, s.PlannerResponse.Response)
}

// closes is reliable only for a step that was read: the stream strips tool calls.
func (s *step) closes() bool {
	return s.planner() && s.Status == "DONE" &&
		strings.TrimSpace(s.text()) != "" && len(s.PlannerResponse.ToolCalls) == 0
}

// fault is what a failed step says of itself, in a field whose shape is unknown.
func (s *step) fault() string {
	var fault struct{ UserErrorMessage, ShortError, Message string }
	_ = json.Unmarshal(s.Error, &fault)
	return events.Cut(cmp.Or(fault.UserErrorMessage, fault.ShortError, fault.Message, string(s.Error), "agy gave no reason"), 2<<10)
}

var toolKinds = map[string]string{
	"RUN_COMMAND": "execute", "VIEW_FILE": "read", "LIST_DIRECTORY": "read", "CODE_ACTION": "edit",
}

func (s *step) tool() events.Tool {
	m := s.Metadata
	run := s.RunCommand
	t := events.Tool{
		ID:      s.at.id(),
		Name:    cmp.Or(m.ToolCall.Name, strings.ToLower(s.Type)),
		Kind:    cmp.Or(toolKinds[s.Type], "other"),
		Command: cmp.Or(run.CommandLine, run.ProposedCommandLine),
		Input:   cmp.Or(m.ToolCall.ArgumentsJSON, string(s.body)),
		Output:  run.CombinedOutput.Full,
		Status:  events.ToolRunning,
	}
	var body struct {
		AbsolutePathURI, DirectoryPathURI string
		Result                            struct{ Result string }
	}
	_ = json.Unmarshal(s.body, &body) // Each type has its own shape.
	target := cmp.Or(body.AbsolutePathURI, body.DirectoryPathURI)
	if p := s.RequestedInteraction.Permission; p != nil && p.Resource.Action == "command" {
		t.Kind = "execute"
		t.Command = cmp.Or(t.Command, p.Resource.Target)
	} else if p != nil {
		target = cmp.Or(p.Resource.Target, target)
	}
	if u, err := url.Parse(target); err == nil && u.Scheme == "file" {
		target = filepath.FromSlash(u.Path)
	}
	if filepath.IsAbs(target) {
		t.Paths = []string{target}
	}
	t.Title = cmp.Or(t.Command, m.ToolSummary, m.ToolAction, t.Name)
	t.Output = cmp.Or(t.Output, body.Result.Result)
	switch {
	case s.failed():
		t.Status = events.ToolFailed
		t.Output = cmp.Or(t.Output, s.fault())
	case s.over() && run.ExitCode != 0:
		t.Status = events.ToolFailed
	case s.over():
		t.Status = events.ToolCompleted
	case s.waiting(), s.Status == "PENDING":
		t.Status = events.ToolPending
	}
	return t
}
