package term

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// shownTurn is how much of the present turn has been written.
type shownTurn struct {
	// last is the turn's last part. As in the fold, a chunk of its kind and id extends it.
	last struct {
		kind events.PartKind
		id   string
	}
	// replied counts bytes of [events.Turn.Reply], and messages its parts.
	replied, messages int
	// spoke says that reply text was the last thing written.
	spoke bool
	tools map[string]events.ToolStatus
	// growing has the calls whose output is shown once it is whole, and not as it streams.
	growing map[string]bool
	plan    []events.PlanStep
	// outputs has what each call is printing. reply is set if the reply too is a command's output.
	outputs map[string]*printed.Pieces
	reply   *printed.Pieces
}

// next records a part, and reports whether it is a new one.
func (t *shownTurn) next(kind events.PartKind, id string) bool {
	fresh := t.last.kind != kind || t.last.id != id
	t.last.kind = kind
	t.last.id = id
	return fresh
}

func (r *Renderer) turnEvent(body events.Body, state *events.State) {
	switch b := body.(type) {
	case events.TurnStarted:
		r.started(*state.Turn)
	case events.Chunk:
		r.part(events.Part{Kind: b.Kind, ID: b.ID, Text: b.Text})
	case events.ToolUpdated:
		r.part(events.Part{Kind: events.PartTool, ID: b.Tool.ID, Tool: &b.Tool})
	case events.ImageShown:
		r.part(events.Part{Kind: events.PartImage, Image: &b.Image})
	case events.Notice:
		r.part(events.Part{Kind: events.PartNotice, Text: b.Text})
	case events.TurnSteered:
		if state.Turn != nil {
			r.part(state.Turn.Parts[len(state.Turn.Parts)-1])
		}
	case events.PlanUpdated:
		r.plan(b.Steps)
	case events.ContextCompressed:
		r.Note(Faint, "· the context was compressed")
	case events.AgentAttached:
		if b.Primed {
			r.Note(Faint, "· the agent was given the conversation from the transcript")
		}
	}
}

// missed shows the unseen parts of a turn.
func (r *Renderer) missed(turn events.Turn, started bool) {
	if started {
		r.started(turn)
	}
	for _, p := range turn.Parts {
		r.part(p)
	}
	r.plan(turn.Plan)
	if turn.Outcome != "" && r.Only == "" {
		r.ended(turn)
	}
}

// copied shows a turn that has no events of its own.
func (r *Renderer) copied(turn events.Turn) {
	if r.Read == nil || !turn.Large() {
		r.missed(whole(r, turn), true)
		return
	}
	reader := r.Read(turn)
	var verdicts []events.Part
	begun := false
	for p, err := range reader.Pieces {
		if !begun {
			r.started(reader.Turn)
			begun = true
		}
		if err != nil {
			r.Note(Alert, "! the rest of this turn cannot be read: "+err.Error())
			return
		}
		if p.Resolution != nil {
			verdicts = append(verdicts, p.Part)
		}
		r.part(p.Part)
	}
	turn = reader.Turn
	turn.Parts = verdicts
	if !begun {
		r.started(turn)
	}
	r.plan(turn.Plan)
	r.ended(turn)
}

func (r *Renderer) started(turn events.Turn) {
	r.turn = shownTurn{}
	if r.Only != "" {
		return
	}
	r.Note(Plain, "")
	r.Note(Faint, fmt.Sprintf("── turn %d · %s · %s",
		turn.Generation, turn.Admission.By, turn.Started.Local().Format(time.DateTime)))
	r.prompt(turn.Admission)
}

func (r *Renderer) prompt(a events.Admission) {
	if a.Kind == events.KindUnprompted {
		r.Note(Faint, "· "+describe.Unprompted(a))
		return
	}
	p := whole(r, a.Prompt)
	if a.Kind == events.KindCompress {
		p.Text = "/compress " + p.Text
	}
	text, _ := r.clip(p.Text)
	for _, file := range p.Attachments {
		text += fmt.Sprintf("\n[attached: %s]", describeFile(file))
	}
	r.Note(Bold, gutter("> ", strings.TrimSpace(text)))
}

func describeFile(f events.Attachment) string {
	return cmp.Or(f.Name, f.MediaType) + ", " + describe.Count(f.Blob.Size, "byte")
}

func (r *Renderer) ended(turn events.Turn) {
	style := Faint
	if turn.Outcome != events.Completed {
		style = Bad
	}
	text := describe.Outcome(turn.Outcome, turn.Reason) + " · " + describe.Span(turn.Ended.Sub(turn.Started))
	if turn.Usage.Tokens() > 0 || turn.Usage.Cost > 0 {
		text += " · " + describe.Usage(turn.Usage)
	}
	if denied := turn.Denied(); denied > 0 {
		text += " · " + describe.Unmet(denied, turn.Expired())
	}
	if changes := turn.Changed(); changes != nil {
		r.Note(Faint, describe.Changes(*changes))
	}
	r.Note(style, "── "+text)
}

func (r *Renderer) part(p events.Part) {
	if p.Kind == events.PartTool {
		r.tool(p)
		return
	}
	switch fresh := r.turn.next(p.Kind, p.ID); p.Kind {
	case events.PartText:
		r.say(p.Text, fresh)
	case events.PartThought:
		r.aside(p.Text, fresh)
	case events.PartImage:
		r.Note(Faint, "· attached: "+describeFile(*p.Image))
	case events.PartNotice:
		r.Note(Alert, "! "+p.Text)
	case events.PartVerdict:
		r.verdict(*p.Resolution, nil)
	case events.PartSteer:
		r.Note(Faint, fmt.Sprintf("· %s added:", p.Steer.By))
		r.prompt(*p.Steer)
	}
}

// exact reports whether the reply is data for a file or a program.
func (r *Renderer) exact() bool { return r.Only != "" && !r.Reply.Terminal }

func (r *Renderer) say(text string, fresh bool) {
	const between = "\n\n"
	if r.midLine == &r.Notes && !r.exact() {
		r.endLine(r.Reply)
	}
	if fresh {
		r.turn.messages++
		if r.turn.messages > 1 {
			r.turn.replied += len(between)
			if r.exact() {
				r.Reply.write(between)
			} else {
				r.endLine(r.Reply)
				if r.turn.spoke {
					r.Reply.write("\n")
				}
			}
		}
	}
	r.turn.replied += len(text)
	r.turn.spoke = true
	if r.turn.reply != nil && !r.exact() {
		r.streamOutput(&r.Reply, r.turn.reply, text)
	} else {
		r.stream(&r.Reply, Plain, text)
	}
}

// ExpectOutput says that the reply is a command's output. The turn's own events say so too.
func (r *Renderer) ExpectOutput() {
	if r.turn.reply == nil {
		r.turn.reply = new(printed.Pieces)
	}
}

// Finish writes whatever of a turn's whole reply has not been written.
func (r *Renderer) Finish(reply string) {
	if r.turn.replied < len(reply) {
		r.say(reply[r.turn.replied:], false)
	}
	r.Close()
}

// aside streams text that is not part of the reply.
func (r *Renderer) aside(text string, fresh bool) {
	if !r.Verbose || text == "" {
		return
	}
	if fresh || r.midLine == &r.Reply {
		r.endLine(r.Notes)
	}
	r.turn.spoke = false
	r.stream(&r.Notes, Faint, text)
}

func (r *Renderer) stream(to *Output, style Style, text string) {
	if to == &r.Reply && r.exact() {
		to.write(text)
	} else {
		// A line ending may come in two pieces.
		if r.heldCR {
			text = "\r" + text
		}
		text, r.heldCR = strings.CutSuffix(text, "\r")
		to.write(to.Paint(style, text))
	}
	r.wrote(to, text)
}

func (r *Renderer) streamOutput(to *Output, output *printed.Pieces, piece string) {
	painted := to.paintSpans(output.Spans(piece))
	to.write(painted)
	r.wrote(to, painted)
}

// wrote notes whether text has left its line unfinished.
func (r *Renderer) wrote(to *Output, text string) {
	if strings.HasSuffix(text, "\n") {
		r.midLine = nil
	} else if text != "" {
		r.midLine = to
	}
}

// tool names a call once, when it begins to run, and again only if it fails.
func (r *Renderer) tool(p events.Part) {
	was, known := r.turn.tools[p.ID]
	if !known {
		if r.turn.tools == nil {
			r.turn.tools = map[string]events.ToolStatus{}
			r.turn.growing = map[string]bool{}
		}
		was = events.ToolPending
		r.turn.tools[p.ID] = events.ToolPending
		r.turn.next(events.PartTool, p.ID)
	}
	t := p.Tool
	if t != nil && printed.IsShell(*t) {
		r.ExpectOutput()
	}
	changed := t != nil && t.Status != was && t.Status != "" && t.Status != events.ToolPending
	switch {
	case !changed:
	case t.Status == events.ToolFailed:
		r.Note(Faint, "✗ "+describe.Tool(*t))
	case was == events.ToolPending:
		r.Note(Faint, "• "+describe.Tool(*t))
	}
	if t != nil {
		r.turn.growing[p.ID] = t.Growing
	}
	if !r.turn.growing[p.ID] {
		r.toolOutput(p.ID, p.Text)
	}
	if !changed {
		return
	}
	r.turn.tools[p.ID] = t.Status
	if r.Verbose && !t.Open() {
		r.result(whole(r, *t))
	}
}

// toolOutput streams what a call prints while it runs.
func (r *Renderer) toolOutput(id, piece string) {
	if !r.Verbose || piece == "" {
		return
	}
	if r.turn.outputs == nil {
		r.turn.outputs = map[string]*printed.Pieces{}
	}
	if r.turn.outputs[id] == nil {
		r.turn.outputs[id] = new(printed.Pieces)
	}
	if r.midLine == &r.Reply {
		r.endLine(r.Notes)
	}
	r.turn.spoke = false
	r.streamOutput(&r.Notes, r.turn.outputs[id], piece)
}

func (r *Renderer) result(t events.Tool) {
	for _, d := range t.Diffs {
		text, _ := r.clip(describe.Diff(d))
		r.notePainted(gutter("  ", r.Notes.Diff(text)))
	}
	if text, _ := r.clip(t.Output); text != "" {
		r.notePainted(gutter("  ", r.Notes.Printed(text)))
	}
}

func (r *Renderer) plan(steps []events.PlanStep) {
	if len(steps) == 0 || slices.Equal(steps, r.turn.plan) {
		return
	}
	text := "· plan:"
	for _, step := range steps {
		text += "\n  " + describe.Step(step, 160)
	}
	r.turn.plan = steps
	r.Note(Faint, text)
}
