package export

import (
	"cmp"
	"fmt"
	"io"
	"strings"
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
}

func (d Document) title() string { return cmp.Or(d.Summary.Name, d.Summary.Title, d.Summary.ID) }

func (d Document) about() string {
	text := fmt.Sprintf("Session %s, with %s in %s, up to event %d.", d.Summary.ID, d.Summary.Agent, d.Summary.Workspace, d.Summary.Seq)
	if d.Redacted {
		text += " Secrets of known shapes are masked, and images are left out."
	}
	return text
}

// write writes each block of each turn as a line, in the form that render gives it.
func (d Document) write(w io.Writer, render func(block) string) error {
	for turn, err := range d.Turns {
		if err != nil {
			return err
		}
		for _, b := range blocksOf(turn) {
			if _, err := fmt.Fprintln(w, render(b)); err != nil {
				return err
			}
		}
	}
	return nil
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

func blocksOf(t events.Turn) []block {
	blocks := []block{{Style: "heading", Text: fmt.Sprintf("Turn %d · %s · %s", t.Generation, t.Admission.By, t.Started.Format(time.RFC3339))}}
	add := func(style, label, text string) {
		if label+text != "" {
			blocks = append(blocks, block{Style: style, Label: label, Text: text})
		}
	}
	prompt := func(p events.Prompt) {
		add("prompt", "", p.Text)
		for _, a := range p.Attachments {
			blocks = append(blocks, block{Style: "image", Image: &a})
		}
	}
	if t.Admission.Kind == events.KindUnprompted {
		add("note", "", "The agent went on by itself.")
	} else {
		prompt(t.Admission.Prompt)
	}
	isOutput := printed.IsReply(t)
	for _, p := range describe.Nest(t.Parts) {
		switch {
		case p.Kind == events.PartText && isOutput:
			add("output", "", printed.Text(p.Text))
		case p.Kind == events.PartText:
			add("reply", "", p.Text)
		case p.Kind == events.PartThought:
			add("detail", "Reasoning", p.Text)
		case p.Kind == events.PartNotice:
			add("note", "", p.Text)
		case p.Tool != nil:
			label := strings.Repeat("↳ ", min(p.Depth, 8)) + p.Tool.Key() + ": " + p.Status()
			add("detail", label, toolText(*p.Tool, p.Text))
		case p.Resolution != nil:
			add("note", "", "Gate "+p.Resolution.Gate+": "+describe.Settlement(*p.Resolution))
		case p.Image != nil:
			blocks = append(blocks, block{Style: "image", Image: p.Image})
		case p.Steer != nil:
			add("note", "", p.Steer.By.String()+" added:")
			prompt(p.Steer.Prompt)
		}
	}
	var plan strings.Builder
	for _, step := range t.Plan {
		fmt.Fprintf(&plan, "%-11s %s\n", step.Status, step.Text)
	}
	if plan.Len() > 0 {
		add("detail", "Plan", plan.String())
	}
	if changes := t.Changed(); changes != nil {
		add("detail", describe.Changed(*changes), strings.Join(describe.Files(changes.Stat, changes.Count), "\n"))
	}
	ending := cmp.Or(string(t.Outcome), "not ended")
	if t.Reason != "" {
		ending += ": " + t.Reason
	}
	if t.Usage.Tokens() > 0 {
		ending += " · " + describe.Usage(t.Usage)
	}
	add("note", "", ending)
	return blocks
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
	return fmt.Sprintf("Attachment %s (%s, %d bytes)", cmp.Or(a.Name, events.Cut(a.Blob.SHA256, 15)), a.MediaType, a.Blob.Size)
}
