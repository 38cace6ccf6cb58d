package describe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/events"
)

// maxCompared bounds the texts that are compared line by line.
const maxCompared = 1 << 20

// Gate is a whole card: [GateTitle], and then [GateBody].
func Gate(g events.Gate) string {
	return strings.TrimSuffix(GateTitle(g)+"\n"+GateBody(g), "\n")
}

// GateTitle is a card's first line: "Permission g3-1: Bash (execute)".
func GateTitle(g events.Gate) string {
	switch {
	case g.Kind == events.GateBudget:
		return "Budget " + g.ID
	case g.Plan() != "":
		return "Plan " + g.ID
	case g.Tool == nil:
		return "Question " + g.ID
	}
	name := cmp.Or(g.Tool.Name, g.Tool.Key())
	if kind := g.Tool.Kind; kind != "" && !strings.EqualFold(kind, name) {
		name += " (" + kind + ")"
	}
	return "Permission " + g.ID + ": " + Brief(name, 200)
}

// Request is one short line that tells a gate from others: "Bash: go test ./...".
func Request(g events.Gate) string {
	switch {
	case g.Plan() != "":
		return "Plan: " + Brief(strings.TrimLeft(g.Plan(), "# "), 160)
	case g.Tool != nil:
		return Tool(*g.Tool)
	case len(g.Questions) > 0:
		return Brief(g.Questions[0].Text, 160)
	}
	return Brief(cmp.Or(g.Message, GateTitle(g)), 160)
}

// GateBody is all that a gate asks, with no value altered or left out. If g is
// only a preview, it says so; client.Whole fetches the rest.
func GateBody(g events.Gate) string {
	var lines []string
	if g.Tool != nil {
		lines = toolLines(*g.Tool)
	}
	if g.Message != "" {
		lines = append(lines, g.Message)
	}
	for i, q := range g.Questions {
		text := Question(q)
		if len(g.Questions) > 1 {
			text = fmt.Sprintf("(%d of %d) %s", i+1, len(g.Questions), text)
		}
		lines = append(lines, text)
	}
	if g.Whole != nil {
		lines = append(lines, fmt.Sprintf("[cut: this is the start of a request of %s]", Count(g.Whole.Size, "byte")))
	}
	return strings.Join(lines, "\n")
}

func toolLines(t events.Tool) (lines []string) {
	if t.Subagent != "" {
		lines = append(lines, AskedBy(t))
	}
	if t.Plan != "" {
		lines = append(lines, t.Plan)
		t = BesidesPlan(t)
	}
	if t.Title != "" && t.Title != t.Name && t.Title != t.Command {
		lines = append(lines, t.Title)
	}
	if t.Command != "" {
		lines = append(lines, "$ "+t.Command)
	}
	for _, path := range t.Paths {
		if !slices.ContainsFunc(t.Diffs, func(d events.Diff) bool { return d.Path == path }) {
			lines = append(lines, "Path: "+path)
		}
	}
	for _, d := range t.Diffs {
		lines = append(lines, strings.TrimSuffix(Diff(d), "\n"))
	}
	if !repeats(t.Input, t.Command) {
		lines = append(lines, "Input: "+t.Input)
	}
	return lines
}

// Question is a question and its numbered choices.
func Question(q events.Question) string {
	text := q.Text
	switch writeIn := q.WriteIn && len(q.Choices) > 0; {
	case q.Multiple && writeIn:
		text += " (choose any, or write your own)"
	case q.Multiple:
		text += " (choose any)"
	case writeIn:
		text += " (choose one, or write your own)"
	}
	for i, c := range q.Choices {
		text += fmt.Sprintf("\n  %d. %s", i+1, cmp.Or(c.Label, c.ID))
		if c.Description != "" {
			text += " - " + c.Description
		}
	}
	return text
}

// Tool is one short line about a call: "Bash: go test ./...". It is for
// progress, and not enough to approve the call by.
func Tool(t events.Tool) string {
	line := toolLine(t)
	if t.Subagent != "" {
		line = "↳ " + Brief(t.Subagent, 32) + " › " + line
	}
	if t.Background {
		line += " (left running)"
	}
	return line
}

// AskedBy names the sub-agent behind a request, or is empty if it is the agent's own.
func AskedBy(t events.Tool) string {
	if t.Subagent == "" {
		return ""
	}
	return "Asked by the sub-agent: " + Brief(t.Subagent, 200)
}

func toolLine(t events.Tool) string {
	name := cmp.Or(t.Name, t.Kind, "tool")
	switch what := cmp.Or(t.Command, t.Title, strings.Join(t.Paths, ", ")); {
	case what == "":
		return Brief(name, 160)
	case t.Command == "" && (t.Name == "" && t.Title != "" || strings.HasPrefix(what, name)):
		return Brief(what, 160)
	default:
		return Brief(name+": "+what, 160)
	}
}

// Diff is a unified diff. A very large change is shown as a whole replacement.
func Diff(d events.Diff) string {
	from := d.Path
	if d.Old == "" {
		from = "/dev/null"
	}
	edits := []udiff.Edit{{End: len(d.Old), New: d.New}}
	if len(d.Old)+len(d.New) <= maxCompared {
		edits = udiff.Lines(d.Old, d.New)
	}
	text, _ := udiff.ToUnified(from, d.Path, d.Old, edits, udiff.DefaultContextLines) // the edits are in bounds
	return cmp.Or(text, fmt.Sprintf("--- %s\n+++ %s\n", from, d.Path))
}

// repeats reports whether a call's input says nothing that its command does not.
func repeats(input, command string) bool {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(input)) != nil {
		return input == ""
	}
	var only string
	value, found := bytes.CutPrefix(bytes.TrimSuffix(compact.Bytes(), []byte("}")), []byte(`{"command":`))
	return compact.String() == "{}" || found && json.Unmarshal(value, &only) == nil && only == command
}
