package export

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// block is one piece of a readable export, before it is given a format.
type block struct {
	// Style is heading, prompt, reply, output, note, detail or image. Only a reply is Markdown.
	Style string
	// Label introduces a detail's Text.
	Label, Text string
	Image       *events.Attachment
	// A long reply is several blocks. Continues is set on all but the first, and More on all but the last.
	Continues, More bool
}

func (d Document) title() string { return cmp.Or(d.Summary.Name, d.Summary.Title, d.Summary.ID) }

func (d Document) about() string {
	text := fmt.Sprintf("Session %s, with %s in %s, up to event %d.",
		d.Summary.ID, d.Summary.Agent, d.Summary.Workspace, d.Summary.Seq)
	if d.Redacted {
		text += " Secrets of known shapes are masked, and images are left out."
	}
	return text
}

// write writes each block of each turn as a line, in the form that render gives it.
func (d Document) write(w io.Writer, render func(block) string) error {
	for turn, err := range d.Turns {
		if err == nil {
			err = d.writeTurn(&turnWriter{w: w, render: render, depths: map[string]int{}, denied: map[string]bool{}}, turn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d Document) writeTurn(w *turnWriter, turn events.Turn) error {
	if !turn.Large() {
		whole, err := events.Expand(turn, d.loadWhole)
		if err != nil {
			return err
		}
		turn = w.nest(whole)
	}
	r := d.open(turn)
	begin := sync.OnceFunc(func() { w.begin(r.Turn) })
	for p, err := range r.Pieces {
		if err != nil || w.err != nil {
			return cmp.Or(err, w.err)
		}
		begin()
		w.piece(p)
	}
	begin()
	w.end(r.Turn)
	return w.err
}

// rewrite renders a reply. The dialect must make each piece of text safe again,
// since parsing turns an entity such as &#27; into its character.
func rewrite(reply string, dialect markup.Dialect) string {
	return strings.Join(markup.Split(plain.Text(reply), dialect), "\n")
}

// wrap puts a format's marks for bold, italic and struck text around a span.
func wrap(s markup.Span, text string, marks [3][2]string) string {
	for i, on := range []bool{s.Bold, s.Italic, s.Strike} {
		if on {
			text = marks[i][0] + text + marks[i][1]
		}
	}
	return text
}

// turnWriter makes the blocks of one turn. It keeps the first error.
type turnWriter struct {
	w      io.Writer
	render func(block) string
	err    error

	depths map[string]int // how many sub-agents deep each call is
	denied map[string]bool
	// isOutput says that the reply is a command's output.
	isOutput bool
	// continues says that the last piece had More, and fence reopens the code block that it ended in.
	continues bool
	fence     string
}

// nest puts a turn's parts in the order to read them. A large turn stays in the log's order.
func (w *turnWriter) nest(turn events.Turn) events.Turn {
	w.isOutput = printed.IsReply(turn)
	nested := describe.Nest(turn.Parts)
	turn.Parts = nil
	for _, p := range nested {
		turn.Parts = append(turn.Parts, p.Part)
		if p.Denied {
			w.denied[p.ID] = true
		}
	}
	return turn
}

func (w *turnWriter) put(b block) {
	if w.err == nil {
		_, w.err = fmt.Fprintln(w.w, w.render(b))
	}
}

func (w *turnWriter) add(style, label, text string) {
	if label+text != "" {
		w.put(block{Style: style, Label: label, Text: text})
	}
}

func (w *turnWriter) prompt(p events.Prompt) {
	w.add("prompt", "", p.Text)
	for _, a := range p.Attachments {
		w.put(block{Style: "image", Image: &a})
	}
}

func (w *turnWriter) begin(t events.Turn) {
	w.add("heading", "", fmt.Sprintf("Turn %d · %s · %s", t.Generation, t.Admission.By, t.Started.Format(time.RFC3339)))
	if t.Admission.Kind == events.KindUnprompted {
		w.add("note", "", "The agent went on by itself.")
	} else {
		w.prompt(t.Admission.Prompt)
	}
}

func (w *turnWriter) piece(p events.Piece) {
	switch {
	case p.Kind == events.PartText && w.isOutput:
		w.add("output", "", printed.Text(p.Text))
	case p.Kind == events.PartText:
		w.reply(p)
	case p.Kind == events.PartThought:
		w.add("detail", "Reasoning", p.Text)
	case p.Kind == events.PartNotice:
		w.add("note", "", p.Text)
	case p.Kind == events.PartTool && p.More:
		w.add("detail", "Output of the next call", printed.Text(p.Text))
	case p.Tool != nil:
		w.call(*p.Tool, p.Text)
	case p.Resolution != nil:
		w.add("note", "", "Gate "+p.Resolution.Gate+": "+describe.Settlement(*p.Resolution))
	case p.Image != nil:
		w.put(block{Style: "image", Image: p.Image})
	case p.Steer != nil:
		w.add("note", "", p.Steer.By.String()+" added:")
		w.prompt(p.Steer.Prompt)
	}
	w.continues = p.More
}

func (w *turnWriter) reply(p events.Piece) {
	text := w.fence + p.Text
	w.fence = ""
	if p.More {
		w.fence = openFence(text)
	}
	if text != "" || w.continues {
		w.put(block{Style: "reply", Text: text, Continues: w.continues, More: p.More})
	}
}

func (w *turnWriter) call(tool events.Tool, streamed string) {
	depth := 0
	if parent, known := w.depths[tool.Parent]; known && tool.Parent != "" {
		depth = parent + 1
	}
	w.depths[tool.ID] = depth
	w.isOutput = w.isOutput || printed.IsShell(tool)
	status := describe.Nested{Part: events.Part{Tool: &tool}, Denied: w.denied[tool.ID]}.Status()
	label := strings.Repeat("↳ ", min(depth, 8)) + tool.Key() + ": " + status
	if w.continues && tool.Output != "" {
		w.add("detail", "Output of the next call", printed.Text(streamed))
	}
	w.add("detail", label, toolText(tool, streamed))
}

func (w *turnWriter) end(t events.Turn) {
	var plan strings.Builder
	for _, step := range t.Plan {
		fmt.Fprintf(&plan, "%-11s %s\n", step.Status, step.Text)
	}
	if plan.Len() > 0 {
		w.add("detail", "Plan", plan.String())
	}
	if changes := t.Changed(); changes != nil {
		w.add("detail", describe.Changed(*changes), strings.Join(describe.Files(changes.Stat, changes.Count), "\n"))
	}
	ending := cmp.Or(string(t.Outcome), "not ended")
	if t.Reason != "" {
		ending += ": " + t.Reason
	}
	if t.Usage.Tokens() > 0 {
		ending += " · " + describe.Usage(t.Usage)
	}
	w.add("note", "", ending)
}

func toolText(t events.Tool, streamed string) string {
	parts := []string{cmp.Or(t.Command, t.Plan, t.Title, t.Input)}
	for _, d := range t.Diffs {
		parts = append(parts, describe.Diff(d))
	}
	parts = append(parts, printed.Text(cmp.Or(t.Output, streamed)))
	return strings.Trim(strings.Join(parts, "\n\n"), "\n")
}

func attachmentNote(a events.Attachment) string {
	return fmt.Sprintf("Attachment %s (%s, %d bytes)",
		cmp.Or(a.Name, events.Cut(a.Blob.SHA256, 15)), a.MediaType, a.Blob.Size)
}
