package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

const (
	// tailBytes of a tool's streamed output are shown. ACP can only replace a
	// call's content, so sending all of it each time would cost its square.
	tailBytes = 16 << 10
	// maxDetail bounds each of a call's input, output and diffs.
	maxDetail = 512 << 10
)

// toolCall is a tool call, or a gate that is shown as one.
type toolCall struct {
	events.Tool
	streamed string
	// note says who settled its gate, or why nobody will.
	note    string
	waiting bool // at a gate
	// announced says that the editor knows the call, and logged that the agent reported it.
	announced, logged bool
}

func (c *toolCall) settle(r events.Resolution) {
	c.note = verdictText(r)
	c.waiting = false
	switch {
	case !c.Open():
	case r.Verdict == events.Deny:
		c.Status = events.ToolFailed
	case c.logged:
		c.Status = events.ToolRunning
	default:
		c.Status = events.ToolCompleted
	}
}

func verdictText(r events.Resolution) string {
	return describe.Capital(describe.Verdict(r, nil))
}

// call finds a call of the present turn, adding it if need be.
func (w *window) call(id string) *toolCall {
	for _, c := range slices.Backward(w.turn.calls) {
		if c.ID == id {
			return c
		}
	}
	c := &toolCall{Tool: events.Tool{ID: id, Status: events.ToolPending}}
	w.turn.calls = append(w.turn.calls, c)
	return c
}

func (w *window) showTool(p events.Part) {
	c := w.call(p.ID)
	if !c.logged {
		c.logged = true
		c.Status = events.ToolRunning
		w.turn.open = [2]string{}
	}
	c.streamed += p.Text
	if len(c.streamed) > tailBytes {
		c.streamed = "…" + strings.ToValidUTF8(c.streamed[len(c.streamed)-tailBytes:], "")
	}
	if p.Tool != nil {
		w.turn.shell = w.turn.shell || printed.IsShell(*p.Tool)
		if c.Growing && !p.Tool.Growing {
			c.streamed = ""
		}
		c.Tool = whole(w, *p.Tool)
		c.Status = p.Tool.Status // Belay may have closed the call since its blob was stored
	}
	w.showCall(c)
	if turn := w.state.Turn; turn != nil && turn.Large() && !c.Open() {
		// The editor has it, and a large turn has too many to keep.
		c.Tool = events.Tool{ID: c.ID, Title: c.Title, Kind: c.Kind, Status: c.Status}
		c.streamed = ""
	}
}

// gateCall returns the call that a gate is shown on. Some agents ask before they report a call.
func (w *window) gateCall(g events.Gate) *toolCall {
	tool := events.Tool{ID: "gate " + g.ID, Title: gateTitle(g)}
	if g.Tool != nil {
		tool = *g.Tool
		tool.ID = cmp.Or(tool.ID, "gate "+g.ID)
	}
	c := w.call(tool.ID)
	if !c.logged {
		c.Tool = tool
	}
	c.Status = events.ToolPending
	c.note = ""
	c.waiting = true
	w.turn.gates[g.ID] = c
	return c
}

func gateTitle(g events.Gate) string {
	if len(g.Questions) == 1 {
		return cmp.Or(g.Message, g.Questions[0].Text)
	}
	return cmp.Or(g.Message, "The agent has questions")
}

func (w *window) showVerdict(tool string, r events.Resolution) {
	c := w.turn.gates[r.Gate]
	if c == nil {
		c = w.call(cmp.Or(tool, "gate "+r.Gate))
		if !c.logged && c.Title == "" {
			c.Title = "The agent asked"
		}
	}
	if !c.announced || c.note != verdictText(r) {
		c.settle(r)
		w.showCall(c)
	}
}

func (w *window) showWithdrawn(gate, reason string) {
	if c := w.turn.gates[gate]; c != nil && c.waiting {
		c.Status = events.ToolFailed
		c.note = describe.Capital(describe.Withdrawn(reason))
		c.waiting = false
		w.showCall(c)
	}
}

// closeTools fails the calls that will never be heard of again.
func (w *window) closeTools() {
	for _, c := range w.turn.calls {
		if c.announced && c.Open() {
			c.Status = events.ToolFailed
			c.waiting = false
			w.showCall(c)
		}
	}
}

func (w *window) showCall(c *toolCall) {
	if w.muted() {
		return
	}
	tool := c.Tool
	kind := "tool_call_update"
	if !c.announced {
		kind = "tool_call"
		c.announced = true
		w.lastText = ""
	}
	output := events.Cut(cmp.Or(tool.Output, c.streamed), maxDetail)
	if output != "" && tool.Kind == "execute" {
		output = commandOutput(output)
	}
	tool.Input = events.Cut(tool.Input, maxDetail)
	size := 0
	left := ""
	if i := slices.IndexFunc(tool.Diffs, func(d events.Diff) bool { size += len(d.Old) + len(d.New); return size > maxDetail }); i >= 0 {
		left = fmt.Sprintf("%d of the changes are too large to show.", len(tool.Diffs)-i)
		tool.Diffs = tool.Diffs[:i]
	}
	w.update(kind, w.toolFields(tool, output, left, c.note))
}

// toolFields describes a call in full, with texts after its diffs.
func (w *window) toolFields(t events.Tool, texts ...string) object {
	paths := w.editor.cfg.Paths
	workspace := w.state.Settings.Workspace
	content := []object{}
	locations := []object{}
	for _, d := range t.Diffs {
		diff := object{"type": "diff", "path": paths.locate(workspace, d.Path), "newText": d.New}
		if d.Old != "" {
			diff["oldText"] = d.Old
		}
		content = append(content, diff)
	}
	for _, text := range append([]string{events.Cut(t.Plan, maxDetail)}, texts...) {
		if text != "" {
			content = append(content, object{"type": "content", "content": textBlock(text)})
		}
	}
	for _, p := range t.Paths {
		locations = append(locations, object{"path": paths.locate(workspace, p)})
	}
	title := cmp.Or(t.Title, t.Command, t.Name, "Tool call")
	if t.Subagent != "" {
		title = "↳ " + describe.Brief(t.Subagent, 32) + " › " + title
	}
	fields := object{
		// Agents use their ids again in later turns, and editors take them to be unique.
		"toolCallId": fmt.Sprint(w.turn.generation, ":", t.ID),
		"title":      events.Cut(title, 4<<10),
		"kind":       oneOf(t.Kind, "other", "read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"),
		"status":     oneOf(string(t.Status), "pending", "in_progress", "completed", "failed"),
		"content":    content, "locations": locations,
	}
	if json.Valid([]byte(t.Input)) {
		fields["rawInput"] = json.RawMessage(strings.ToValidUTF8(t.Input, "\uFFFD"))
	} else if t.Input != "" {
		fields["rawInput"] = t.Input
	}
	return fields
}

// agentsBlock matches output that the agent has already put in one code block.
var agentsBlock = lazy.Regexp("^```\\w*\n[^`]*\n```\n?$")

// commandOutput is Markdown that shows output as it was printed.
func commandOutput(output string) string {
	text := printed.Text(output)
	if agentsBlock().MatchString(text) {
		return text
	}
	return fenced(text)
}

// fenced keeps Markdown from changing or hiding any of text.
func fenced(text string) string { return strings.Trim(markup.Block("", text), "\n") }
