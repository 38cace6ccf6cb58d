package events

import (
	"slices"
	"strings"
	"time"
)

// Turn is one prompt and all that came of it, with streamed pieces joined.
type Turn struct {
	Generation uint64 `json:"generation"`
	// Parent is the turn before this one in the agent's context, or zero.
	// Following it skips whatever a reset, undo or retry took out.
	Parent    uint64     `json:"parent,omitempty"`
	Epoch     uint64     `json:"epoch"`
	Admission Admission  `json:"admission"`
	Started   time.Time  `json:"started"`
	Parts     []Part     `json:"parts,omitempty"`
	Plan      []PlanStep `json:"plan,omitempty"`
	Usage     Usage      `json:"usage,omitzero"`
	// Summary, when set, stands in for every earlier turn of the context.
	Summary string `json:"summary,omitempty"`
	// Ungated marks a turn that was taken in the agent's own program, and that Belay
	// only read afterwards. It has no verdicts or usage, and its times are of that reading.
	Ungated bool `json:"ungated,omitempty"`
	// InstructionsBy is the user who wrote the instructions that the turn began with.
	InstructionsBy string `json:"instructions_by,omitempty"`
	// Changes is nil if the workspace was not tracked.
	Changes *Changes `json:"changes,omitempty"`
	// Leftovers may be set on a turn that was lost.
	Leftovers *Leftovers `json:"leftovers,omitempty"`

	Ended   time.Time `json:"ended,omitzero"`
	Outcome Outcome   `json:"outcome,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Whole   *Blob     `json:"whole,omitempty"`
	// Omitted is about how many bytes have been left out of a large turn, by a
	// [State] that is Brief or by [TurnReader.Tail]. The log never has it.
	Omitted int `json:"omitted,omitempty"`
}

// PartKind says what a part of a turn is.
type PartKind string

// The kinds of part. The first four are also the kinds of [Chunk].
const (
	PartText    PartKind = "text"
	PartThought PartKind = "thought"
	// PartTool has Tool, and in Text whatever output was streamed.
	PartTool PartKind = "tool"
	// PartMemo is a driver's note to itself, such as the signature of a
	// thought. It is stored, and never shown.
	PartMemo PartKind = "memo"
	// PartImage has Image.
	PartImage PartKind = "image"
	// PartVerdict has Resolution, and in ID the tool call that it was about.
	PartVerdict PartKind = "verdict"
	// PartSteer has Steer, a message that a person added to the turn.
	PartSteer  PartKind = "steer"
	PartNotice PartKind = "notice"
)

// Part is one message, thought, tool call or other item of a turn.
type Part struct {
	Kind PartKind `json:"kind"`
	// ID is the message's or the tool call's.
	ID         string      `json:"id,omitempty"`
	Text       string      `json:"text,omitempty"`
	Tool       *Tool       `json:"tool,omitempty"`
	Image      *Attachment `json:"image,omitempty"`
	Resolution *Resolution `json:"resolution,omitempty"`
	Steer      *Admission  `json:"steer,omitempty"`
	// Replaced marks text that was cut off, and that later parts say afresh.
	Replaced bool `json:"replaced,omitempty"`
	// Omitted is how much longer Text would be, if its start were not left out; see [Turn.Omitted].
	Omitted int `json:"omitted,omitempty"`

	// grown backs Text while it streams, so that adding a piece does not copy
	// the pieces before it.
	grown *strings.Builder
}

func (p *Part) extend(text string) {
	if p.grown == nil || p.grown.Len() != len(p.Text) {
		p.grown = new(strings.Builder)
		p.grown.WriteString(p.Text)
	}
	p.grown.WriteString(text)
	p.Text = p.grown.String()
}

// PlanStep is one entry of the agent's plan.
type PlanStep struct {
	Text string `json:"text"`
	// Status is pending, in_progress or completed.
	Status   string `json:"status"`
	Priority string `json:"priority,omitempty"`
}

// Reply is everything that the agent said, with a blank line between
// messages. The reply of a running turn only ever grows at its end.
func (t Turn) Reply() string {
	var messages []string
	for _, p := range t.Parts {
		if p.Kind == PartText {
			messages = append(messages, p.Text)
		}
	}
	return strings.Join(messages, "\n\n")
}

// FinalReply is [Turn.Reply] without the text that was replaced.
func (t Turn) FinalReply() string {
	t.Parts = slices.DeleteFunc(slices.Clone(t.Parts), func(p Part) bool { return p.Replaced })
	return t.Reply()
}

// Denied counts the requests that were denied, or that expired.
func (t Turn) Denied() (count int) {
	for _, p := range t.Parts {
		if r := p.Resolution; r != nil && (r.Verdict == Deny || r.Expired) {
			count++
		}
	}
	return count
}

// Steers returns the messages that people added to the turn, in order.
func (t Turn) Steers() []Admission {
	var steers []Admission
	for _, p := range t.Parts {
		if p.Steer != nil {
			steers = append(steers, *p.Steer)
		}
	}
	return steers
}

// Expand returns the turn with nothing abridged: not itself, its prompts or its
// tool calls.
func (t Turn) Expand(load func(Blob) ([]byte, error)) (Turn, error) {
	t, err := Expand(t, load)
	if err == nil {
		t.Admission.Prompt, err = Expand(t.Admission.Prompt, load)
	}
	t = t.Clone()
	for i := 0; i < len(t.Parts) && err == nil; i++ {
		switch p := &t.Parts[i]; {
		case p.Tool != nil:
			var tool Tool
			tool, err = Expand(*p.Tool, load)
			tool.Status = p.Tool.Status // Belay may have closed the call since
			p.Tool = &tool
		case p.Steer != nil:
			p.Steer = new(*p.Steer)
			p.Steer.Prompt, err = Expand(p.Steer.Prompt, load)
		}
	}
	return t, err
}

// toolPart finds the part for a tool call, adding it if need be.
func (t *Turn) toolPart(id string) *Part {
	for i := range slices.Backward(t.Parts) {
		if p := &t.Parts[i]; p.Kind == PartTool && p.ID == id {
			return p
		}
	}
	t.Parts = append(t.Parts, Part{Kind: PartTool, ID: id, Tool: &Tool{ID: id, Status: ToolRunning}})
	return &t.Parts[len(t.Parts)-1]
}

func (t *Turn) updateTool(tool Tool) {
	p := t.toolPart(tool.ID)
	if p.Tool.Growing && !tool.Growing {
		p.Text = ""
		p.Omitted = 0
		p.grown = nil
	}
	p.Tool = &tool
}

func (t *Turn) addChunk(c Chunk) {
	if c.Kind == PartTool {
		t.toolPart(c.ID).extend(c.Text)
		return
	}
	if n := len(t.Parts); n > 0 && t.Parts[n-1].Kind == c.Kind && t.Parts[n-1].ID == c.ID {
		t.Parts[n-1].extend(c.Text)
		return
	}
	t.Parts = append(t.Parts, Part{Kind: c.Kind, ID: c.ID, Text: c.Text})
}

func (t *Turn) replace(id string) {
	for i, p := range t.Parts {
		if p.ID == id && (p.Kind == PartText || p.Kind == PartThought) {
			t.Parts[i].Replaced = true
		}
	}
}

// Clone returns a copy that later events do not change.
func (t Turn) Clone() Turn {
	t.Parts = slices.Clone(t.Parts)
	for i := range t.Parts {
		t.Parts[i].grown = nil
	}
	return t
}

func (t Turn) whole() *Blob { return t.Whole }

func (t Turn) preview(whole *Blob) Turn {
	reply := Cut(t.FinalReply(), previewBytes)
	t.Whole = whole
	t.Parts = nil
	t.Plan = nil
	t.Summary = Cut(t.Summary, previewBytes)
	if reply != "" {
		t.Parts = []Part{{Kind: PartText, Text: reply}}
	}
	t.Admission.Prompt = t.Admission.Prompt.preview(t.Admission.Prompt.Whole)
	return t
}
