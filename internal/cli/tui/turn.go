package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// liveBytes is how much of a streaming message is drawn. Its turn's end brings the rest.
const liveBytes = 32 << 10

func (m *model) drawTurn(t events.Turn) string {
	live := t.Outcome == ""
	isOutput := printed.IsReply(t)
	var lines []string
	add := func(text string) { lines = append(lines, m.wrap(text)) }
	add(drawPrompt(t.Admission))
	for _, p := range describe.Nest(t.Parts) {
		indent := strings.Repeat("  ", 1+min(p.Depth, 8))
		if p.Kind == events.PartText && live && len(p.Text) > liveBytes {
			p.Text = "…" + strings.ToValidUTF8(p.Text[len(p.Text)-liveBytes:], "")
		}
		switch {
		case p.Kind == events.PartText && isOutput:
			lines = append(lines, rows(screen.Printed(p.Text), m.width)...)
		case p.Kind == events.PartText:
			for _, block := range markup.Split(p.Text, terminal) {
				add(block)
			}
		case p.Kind == events.PartThought:
			add(paint(faint, "  thinking: "+describe.Brief(p.Text, 160)))
		case p.Kind == events.PartNotice:
			add(paint(alert, p.Text))
		case p.Tool != nil:
			add(paint(faint, fmt.Sprintf("%s%s (%s)", indent, describe.NestedTool(*p.Tool, p.Depth), p.Status())))
			lines = append(lines, m.callResult(p, indent, live)...)
		case p.Resolution != nil:
			add(paint(faint, indent+describe.Settlement(*p.Resolution)))
		case p.Image != nil:
			add(paint(faint, "  "+cmp.Or(describe.Brief(p.Image.Name, 80), "an image")+", which the web app has"))
		case p.Steer != nil:
			add(drawPrompt(*p.Steer))
		}
	}
	if changes := t.Changed(); changes != nil && !live {
		add(paint(faint, describe.Changes(*changes)))
	}
	for _, step := range t.Plan {
		add(paint(faint, "  "+describe.Step(step, 400)))
	}
	if !live && t.Outcome != events.Completed {
		add(paint(alert, describe.Outcome(t.Outcome, t.Reason)))
	}
	if denied := t.Denied(); !live && denied > 0 {
		add(paint(alert, "The turn ended with "+describe.Unmet(denied, t.Expired())+"."))
	}
	return strings.Join(lines, "\n")
}

func drawPrompt(a events.Admission) string {
	if a.Kind == events.KindUnprompted {
		return paint(faint, describe.Capital(describe.Unprompted(a)))
	}
	text := plain.Text(a.Prompt.Text)
	for _, file := range a.Prompt.Attachments {
		text += "\n" + paint(faint, plain.Line("Attached: "+cmp.Or(file.Name, file.MediaType)))
	}
	return paint(accent, a.By.String()+" › ") + text
}
