package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/edges/web/render"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// turnView is a turn, ready for a page. app/types.js has the same types.
type turnView struct {
	Generation uint64            `json:"generation"`
	Parent     uint64            `json:"parent"`
	Input      inputView         `json:"input"`
	Started    time.Time         `json:"started"`
	Plan       []events.PlanStep `json:"plan,omitempty"`
	Outcome    events.Outcome    `json:"outcome,omitempty"`
	Reason     string            `json:"reason,omitempty"`
	// Footer says how long it took and what it used.
	Footer  string       `json:"footer,omitempty"`
	Changes *changesView `json:"changes,omitempty"`
	// Parts, in a stream, has null for each part that the page has already.
	Parts []*partView `json:"parts"`
}

type inputView struct {
	ID          string           `json:"id"`
	InputID     string           `json:"input_id"`
	Kind        events.Kind      `json:"kind"`
	By          events.Principal `json:"by"`
	AfterExpiry bool             `json:"after_expiry,omitempty"`
	events.Prompt
}

func drawInput(a events.Admission) inputView {
	return inputView{a.ID, a.InputID, a.Kind, a.By, a.AfterExpiry, a.Prompt}
}

// partView is never changed once it is drawn.
type partView struct {
	// Key tells the part from the turn's others, and stays with it when one is put before it.
	Key   string          `json:"key"`
	Kind  events.PartKind `json:"kind"`
	Label string          `json:"label,omitempty"`
	// Tool is the kind of tool, and Status is a call's status or a verdict.
	Tool   string             `json:"tool,omitempty"`
	Status string             `json:"status,omitempty"`
	Image  *events.Attachment `json:"image,omitempty"`
	Whole  *events.Blob       `json:"whole,omitempty"`
	// Printed says that a reply is a command's output.
	Printed bool `json:"printed,omitempty"`
	// Beside says that a verdict is about the call before it.
	Beside bool `json:"beside,omitempty"`
	// Depth is how many sub-agents deep it happened.
	Depth int `json:"depth,omitempty"`
	// Blocks, in a stream, has null for each block that the page has already.
	Blocks []render.Block `json:"blocks,omitempty"`

	from describe.Nested
}

// drawTurn reuses the parts of an earlier drawing that have not changed.
func drawTurn(t events.Turn, earlier *turnView) *turnView {
	v := &turnView{
		Generation: t.Generation, Parent: t.Parent, Input: drawInput(t.Admission), Started: t.Started,
		Plan: t.Plan, Outcome: t.Outcome, Reason: t.Reason, Parts: []*partView{},
	}
	v.Changes = drawChanges(t)
	if !t.Ended.IsZero() {
		v.Footer = describe.Span(max(t.Ended.Sub(t.Started), time.Second))
		if t.Usage.Tokens() > 0 {
			v.Footer += " · " + describe.Usage(t.Usage)
		}
		if denied := t.Denied(); denied > 0 {
			v.Footer += " · " + describe.Unmet(denied, t.Expired())
		}
	}
	isOutput := printed.IsReply(t)
	for _, p := range describe.Nest(t.Parts) {
		if p.Kind == events.PartMemo {
			continue
		}
		if i := len(v.Parts); earlier != nil && earlier.Generation == t.Generation && i < len(earlier.Parts) && earlier.Parts[i].from == p {
			v.Parts = append(v.Parts, earlier.Parts[i])
		} else {
			v.Parts = append(v.Parts, drawPart(p, isOutput))
		}
	}
	if t.Summary != "" {
		v.Parts = append(v.Parts, &partView{
			Key:    "summary",
			Kind:   events.PartThought,
			Label:  "Summary of the turns before",
			Blocks: render.Markdown(t.Summary),
		})
	}
	return v
}

func drawPart(p describe.Nested, isOutput bool) *partView {
	v := &partView{Kind: p.Kind, Image: p.Image, Depth: p.Depth, from: p}
	v.Key = fmt.Sprint(p.Kind, " ", p.Index)
	switch {
	case p.Kind == events.PartText && isOutput:
		v.Printed = true
		v.Blocks = render.Output(p.Text)
	case p.Kind == events.PartText:
		v.Blocks = render.Markdown(p.Text)
	case p.Kind == events.PartThought:
		v.Label = "Reasoning"
		v.Blocks = render.Markdown(p.Text)
	case p.Tool != nil:
		v.Label = plain.Line(describe.NestedTool(*p.Tool, p.Depth))
		v.Tool = p.Tool.Kind
		v.Status = p.Status()
		v.Whole = p.Tool.Whole
		output := cmp.Or(p.Tool.Output, p.Text)
		if p.Tool.Whole != nil {
			output = cmp.Or(p.Text, output) // what was streamed is not abridged
		}
		v.Blocks = append(drawCall(*p.Tool), render.Output(output)...)
	case p.Resolution != nil:
		v.Label = plain.Text(describe.Settlement(*p.Resolution))
		v.Status = string(p.Resolution.Verdict)
		v.Beside = p.Resolution.Request == "" && p.ID != ""
	case p.Steer != nil:
		v.Label = p.Steer.By.String()
		v.Whole = p.Steer.Prompt.Whole
		v.Blocks = render.Plain(p.Steer.Prompt.Text)
	default:
		v.Label = p.Text
	}
	return v
}

// drawCall shows all that a call asks for. Characters that could hide or
// reorder any of it are spelt out, since people approve by this.
func drawCall(t events.Tool) (blocks []render.Block) {
	if t.Plan != "" {
		blocks = append(blocks, render.Prose(plain.Text(t.Plan)))
		t = describe.BesidesPlan(t)
	}
	if t.Command != "" {
		blocks = append(blocks, render.Code("", "bash", plain.Text(t.Command)))
	}
	for _, path := range t.Paths {
		if !slices.ContainsFunc(t.Diffs, func(d events.Diff) bool { return d.Path == path }) {
			blocks = append(blocks, render.Note("path", plain.Line(path)))
		}
	}
	for _, d := range t.Diffs {
		d.Path = plain.Line(d.Path)
		blocks = append(blocks, render.Diff(d.Path, plain.Text(describe.Diff(d))))
	}
	// The shared wording knows when the input says more than the command does.
	if body := describe.GateBody(events.Gate{Tool: &events.Tool{Command: t.Command, Input: t.Input}}); t.Input != "" && strings.HasSuffix(body, "Input: "+t.Input) {
		var indented bytes.Buffer
		if json.Indent(&indented, []byte(t.Input), "", "  ") == nil && indented.Len() < 4*len(t.Input) {
			t.Input = indented.String()
		}
		blocks = append(blocks, render.Code("Input", "json", plain.Text(t.Input)))
	}
	return blocks
}

type gateView struct {
	// Gate has, of its tool, only what a typed answer and its hints need.
	Gate   events.Gate    `json:"gate"`
	Title  string         `json:"title"`
	Hint   string         `json:"hint"`
	Blocks []render.Block `json:"blocks,omitempty"`
	// Plan says that the gate is about one.
	Plan bool `json:"plan,omitempty"`
}

// drawGate needs the whole gate.
func drawGate(g events.Gate) gateView {
	v := gateView{Gate: g, Hint: answers.Hint(g), Plan: g.Plan() != ""}
	if g.Tool != nil && g.Tool.Subagent != "" {
		v.Blocks = append(v.Blocks, render.Note("message", plain.Line(describe.AskedBy(*g.Tool))))
	}
	if g.Message != "" {
		v.Blocks = append(v.Blocks, render.Note("message", plain.Text(g.Message)))
	}
	if t := g.Tool; t != nil {
		v.Title = plain.Line(cmp.Or(t.Name, t.Kind))
		if t.Title != "" && t.Title != t.Command && t.Title != t.Name {
			if !strings.HasPrefix(t.Title, t.Name) {
				v.Title += ": " + plain.Line(t.Title)
			} else {
				v.Title = plain.Line(t.Title)
			}
		}
		v.Blocks = append(v.Blocks, drawCall(*t)...)
		v.Gate.Tool = &events.Tool{Name: t.Key(), Kind: t.Kind, Title: describe.Brief(cmp.Or(t.Command, t.Title), 120)}
	}
	v.Gate.Message = ""
	return v
}

// delta is v with null for whatever is the same in had.
func (v *turnView) delta(had *turnView) *turnView {
	if v == nil || had == nil || had.Generation != v.Generation {
		return v
	}
	d := *v
	d.Parts = slices.Clone(v.Parts)
	for i, old := range had.Parts[:min(len(had.Parts), len(v.Parts))] {
		if d.Parts[i] == old {
			d.Parts[i] = nil
			continue
		}
		part := *d.Parts[i]
		part.Blocks = slices.Clone(part.Blocks)
		d.Parts[i] = &part
		for j := range min(len(old.Blocks), len(part.Blocks)) {
			if bytes.Equal(old.Blocks[j], part.Blocks[j]) {
				part.Blocks[j] = nil
			}
		}
	}
	return &d
}
