package acp

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// toolUpdate changes the fields that it has.
type toolUpdate struct {
	ToolCallID, Name, Title, Kind string
	Status                        events.ToolStatus
	RawInput, RawOutput           json.RawMessage
	Locations                     []struct{ Path string }
	Content                       []struct {
		Type                   string
		Content                block
		Path, OldText, NewText string
	}
	Meta struct {
		ClaudeCode struct {
			ToolName     string
			ToolResponse json.RawMessage
		}
		// ToolName is Qwen Code's.
		ToolName string
		// Codex streams a command's output in one of these.
		Output      struct{ Data string } `json:"terminal_output"`
		OutputDelta struct{ Data string } `json:"terminal_output_delta"`
	} `json:"_meta"`

	// by is the sub-agent that makes the call, or nil.
	by *subagent
}

func (u toolUpdate) streamed() string { return u.Meta.Output.Data + u.Meta.OutputDelta.Data }

type toolCall struct {
	events.Tool
	// note is what the agent said of the call before it ran.
	note string
	// streamed is the end of what it has printed in the background.
	streamed string
	// heldBytes is what [endedCalls] counts for it, or zero.
	heldBytes int
}

// updateTool takes a notification about a call, under the order lock.
func (a *agent) updateTool(u toolUpdate, announced bool) {
	if announced {
		a.reclaimCall(u.ToolCallID)
	}
	if a.updateTask(u) {
		return
	}
	// A late word on a call that is over is no reason for a turn.
	if c := a.tools[u.ToolCallID]; c == nil || announced || a.turn.Load() != nil {
		a.needTurn()
	}
	a.attached()
	c := a.upsertTool(u, announced)
	a.noteTimer(c.Name, u.Meta.ClaudeCode.ToolResponse)
}

// upsertTool runs under the order lock. Any message may be the first of a call:
// Gemini asks permission for calls that it never announced.
func (a *agent) upsertTool(u toolUpdate, announced bool) *toolCall {
	if a.tools[u.ToolCallID] == nil {
		a.showSubagent(u.by)
	}
	c := a.tools[u.ToolCallID]
	var before events.Tool
	if c != nil {
		before = c.Tool
	} else {
		c = &toolCall{Tool: events.Tool{ID: u.ToolCallID, Status: events.ToolPending}}
		a.tools[c.ID] = c
		if name, _, ok := strings.Cut(c.ID, "__"); ok && a.quirks.nameInID {
			c.Name = name
		} else if announced && a.quirks.nameInTitle && !strings.ContainsAny(u.Title, " /") {
			c.Name = u.Title
		}
	}
	if name, _, ok := strings.Cut(u.Title, ": "); ok && a.quirks.nameBeforeColon {
		u.Name = name
		if name == "apply_patch" {
			u.Kind = "edit"
		}
	}
	c.merge(u)
	if a.quirks.titleIsCommand && c.Kind == "execute" && c.Input == "" {
		c.Command = c.Title
	}
	if a.quirks.commandList && c.Kind == "execute" {
		c.Command = commandsIn(c.Input)
	}
	if !reflect.DeepEqual(before, c.Tool) {
		a.emit(events.ToolUpdated{Tool: c.Tool})
	}
	if text := u.streamed(); text != "" {
		a.emit(events.Chunk{Kind: events.PartTool, ID: c.ID, Text: text})
	}
	a.endedCalls.add(c)
	return c
}

// setToolStatus moves a call that still waits for its verdict.
func (a *agent) setToolStatus(id string, status events.ToolStatus) {
	a.order.Lock()
	defer a.order.Unlock()
	if c := a.tools[id]; c != nil && c.Status == events.ToolPending {
		c.Status = status
		a.emit(events.ToolUpdated{Tool: c.Tool})
	}
}

// merge never changes a slice in place, because the host keeps those it was given.
func (c *toolCall) merge(u toolUpdate) {
	c.Name = cmp.Or(u.Name, u.Meta.ClaudeCode.ToolName, u.Meta.ToolName, c.Name)
	c.Title = cmp.Or(u.Title, c.Title)
	c.Kind = cmp.Or(u.Kind, c.Kind)
	if u.by != nil {
		c.Parent = u.by.callID()
		c.Subagent = u.by.title
	}
	switch u.Status {
	case events.ToolPending, events.ToolRunning, events.ToolCompleted, events.ToolFailed:
		c.Status = u.Status
	}
	for _, l := range u.Locations {
		c.addPath(l.Path)
	}
	if present(u.RawInput) {
		c.Input = string(u.RawInput)
	}
	// The kind decides how the input reads, and may come after it.
	if c.Input != "" && (present(u.RawInput) || u.Kind != "") {
		var input any
		decodeLeniently([]byte(c.Input), &input)
		c.findPaths("", input)
		c.Plan = cmp.Or(planIn(c.Tool), c.Plan)
		if c.Kind == "execute" {
			c.Command = cmp.Or(commandIn(input), c.Command)
		}
	}

	var diffs []events.Diff
	var texts []string
	for _, item := range u.Content {
		switch item.Type {
		case "diff":
			diffs = append(diffs, events.Diff{Path: item.Path, Old: item.OldText, New: item.NewText})
			c.addPath(item.Path)
		case "content":
			texts = append(texts, item.Content.words())
		}
	}
	if diffs != nil {
		c.Diffs = diffs
	}
	text := strings.Join(texts, "\n")
	if c.Status == events.ToolPending {
		c.note = cmp.Or(text, c.note)
		return
	}
	// Raw text is the output itself, where the content dresses it in Markdown.
	var raw string
	decodeLeniently(u.RawOutput, &raw)
	c.Output = cmp.Or(raw, text, c.Output)
	if c.Output == "" && present(u.RawOutput) {
		c.Output = string(u.RawOutput)
	}
}

func present(raw json.RawMessage) bool {
	return !slices.Contains([]string{"", "null", "{}", `""`}, string(raw))
}

// addPath only adds: a rule must see every path that the call was ever said to touch.
func (c *toolCall) addPath(path string) {
	if path != "" && !slices.Contains(c.Paths, path) {
		c.Paths = append(slices.Clip(c.Paths), path)
	}
}
