package events

import (
	"cmp"
	"strings"
)

// ToolStatus is how far a tool call has come.
type ToolStatus string

// The states of a tool call.
const (
	ToolPending   ToolStatus = "pending"
	ToolRunning   ToolStatus = "in_progress"
	ToolCompleted ToolStatus = "completed"
	ToolFailed    ToolStatus = "failed"
)

// Tool is a call that the agent makes, as far as it is known.
type Tool struct {
	ID string `json:"id"`
	// Name is the agent's name for the tool ("Bash"), where it gives one.
	Name  string `json:"name,omitempty"`
	Title string `json:"title,omitempty"`
	// Kind is one of ACP's: read, edit, delete, move, search, execute, think,
	// fetch, switch_mode or other.
	Kind   string     `json:"kind,omitempty"`
	Status ToolStatus `json:"status,omitempty"`
	// Command is the shell text that an execute tool runs.
	Command string `json:"command,omitempty"`
	// Paths lists every file that the call is known to touch, both ends of a
	// move included. A relative path starts at the workspace.
	Paths []string `json:"paths,omitempty"`
	// Input is the call's arguments, as JSON text.
	Input  string `json:"input,omitempty"`
	Output string `json:"output,omitempty"`
	Diffs  []Diff `json:"diffs,omitempty"`
	// Plan is the Markdown that a switch_mode call puts forward; see [Gate.Plan].
	Plan string `json:"plan,omitempty"`
	// Subagent is the title of the sub-agent that makes the call, if one does, and
	// Parent the id of the call that stands for that sub-agent.
	Subagent string `json:"subagent,omitempty"`
	Parent   string `json:"parent,omitempty"`
	// Background says that the call went on as a [Task] after its turn.
	Background bool `json:"background,omitempty"`
	// Growing says that Output is left out, and comes as a [Chunk] for each addition.
	// The next update without it has the output whole, in place of those chunks.
	Growing bool  `json:"growing,omitempty"`
	Whole   *Blob `json:"whole,omitempty"`
}

// Diff is a change to one file. Old is empty for a new file.
type Diff struct {
	Path string `json:"path"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new"`
}

// Key is the tool's canonical name, which grants and typed answers use: its
// name in lower case, or its kind if the agent gives no name.
func (t Tool) Key() string {
	return strings.ToLower(cmp.Or(strings.TrimSpace(t.Name), t.Kind, "other"))
}

// Open reports whether the call has yet to end.
func (t Tool) Open() bool { return t.Status != ToolCompleted && t.Status != ToolFailed }

func (t Tool) whole() *Blob { return t.Whole }

func (t Tool) preview(whole *Blob) Tool {
	return Tool{
		ID: t.ID, Name: Cut(t.Name, 256), Title: Cut(t.Title, 1024), Kind: Cut(t.Kind, 64), Status: t.Status,
		Command: Cut(t.Command, previewBytes), Input: Cut(t.Input, previewBytes), Output: Cut(t.Output, previewBytes),
		Plan: Cut(t.Plan, previewBytes), Subagent: Cut(t.Subagent, 256), Parent: Cut(t.Parent, 512),
		Background: t.Background, Growing: t.Growing, Whole: whole,
	}
}
