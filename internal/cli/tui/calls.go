package tui

import (
	"cmp"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// While output is folded, a call shows at most so many rows of each thing.
const (
	commandRows = 6 // the last, where a command says how it went
	otherRows   = 3
	diffRows    = 12
	maxDiffs    = 4
	// foldedBytes is the most that is read to fill those rows.
	foldedBytes = 4 << 10
)

const tabStop = 8

// screen always has colour: Bubble Tea takes out what the terminal or NO_COLOR rules out.
var screen = term.Output{Colour: true}

// calls is how tool calls' output and diffs are shown.
type calls struct {
	unfolded bool
	// whole has abridged calls once they are read, and nil from when that begins.
	whole map[events.Blob]*events.Tool
	// live keeps the running turn's drawings, by the call's id, since it is redrawn at every event.
	live map[string]drawnCall
}

func newCalls(unfolded bool) calls {
	return calls{unfolded: unfolded, whole: map[events.Blob]*events.Tool{}, live: map[string]drawnCall{}}
}

type drawnCall struct {
	from callVersion
	rows []string
}

type callVersion struct {
	tool            *events.Tool
	streamed, width int
}

// callResult is the rows below a call's name.
func (m *model) callResult(p describe.Nested, indent string, live bool) []string {
	// A request's card shows its diffs, and the shell's output is its reply.
	if p.Tool.Status == events.ToolPending || p.Denied || printed.IsShell(*p.Tool) {
		return nil
	}
	if p.Tool.Whole != nil {
		p.Tool = cmp.Or(m.calls.whole[*p.Tool.Whole], p.Tool)
	}
	version := callVersion{p.Tool, len(p.Text), m.width}
	if drawn := m.calls.live[p.ID]; live && drawn.from == version {
		return drawn.rows
	}
	result := m.calls.draw(*p.Tool, p.Text, max(m.width-len(indent)-2, 1))
	for i := range result {
		result[i] = indent + faint.Render("┊") + " " + result[i]
	}
	if live {
		m.calls.live[p.ID] = drawnCall{version, result}
	}
	return result
}

func (c calls) draw(t events.Tool, streamed string, width int) (result []string) {
	output := cmp.Or(t.Output, streamed)
	if t.Whole != nil {
		output = cmp.Or(streamed, output) // what was streamed is not abridged
	}
	if c.unfolded {
		for _, d := range t.Diffs {
			result = append(result, rows(screen.Diff(describe.Diff(d)), width)...)
		}
		return append(result, rows(screen.Printed(output), width)...)
	}

	for _, d := range t.Diffs[:min(len(t.Diffs), maxDiffs)] {
		result = append(result, firstRows(describe.Diff(d), screen.Diff, diffRows, width)...)
	}
	if more := len(t.Diffs) - maxDiffs; more > 0 {
		result = append(result, foldMark(more, "more file"))
	}
	switch {
	case t.Whole != nil && streamed == "":
		// The preview has only the start, and does not say how much follows.
		start := rows(screen.Printed(output), width)
		result = append(result, start[:min(len(start), otherRows)]...)
		return append(result, foldMark(0, ""))
	case t.Kind == "execute" || t.Status == events.ToolFailed:
		return append(result, lastRows(output, commandRows, width)...)
	}
	return append(result, firstRows(output, screen.Printed, otherRows, width)...)
}

func firstRows(text string, paint func(string) string, limit, width int) []string {
	text = strings.TrimRight(text, "\n")
	lines := strings.SplitN(events.Cut(text, foldedBytes), "\n", limit+1)
	lines = lines[:min(len(lines), limit)]
	kept := strings.Join(lines, "\n")
	shown := rows(paint(kept), width)
	if kept == text && len(shown) <= limit {
		return shown
	}
	return append(shown[:min(len(shown), limit)], foldMark(strings.Count(text, "\n")+1-len(lines), "more line"))
}

func lastRows(output string, limit, width int) []string {
	output = strings.TrimRight(output, "\n")
	lines := strings.Split(strings.ToValidUTF8(output[max(len(output)-foldedBytes, 0):], ""), "\n")
	lines = lines[max(len(lines)-limit, 0):]
	kept := strings.Join(lines, "\n")
	shown := rows(screen.Printed(kept), width)
	if kept == output && len(shown) <= limit {
		return shown
	}
	mark := foldMark(strings.Count(output, "\n")+1-len(lines), "earlier line")
	return append([]string{mark}, shown[max(len(shown)-limit, 0):]...)
}

func foldMark(hidden int, noun string) string {
	if hidden == 0 {
		return faint.Render("… Ctrl-O shows all")
	}
	return faint.Render("… " + describe.Count(hidden, noun) + " · Ctrl-O shows all")
}

// rows lays painted text out as a terminal would: tabs go to their stops, and a line
// breaks at the edge with every space kept. Each row ends its own styles.
func rows(painted string, width int) []string {
	if painted == "" {
		return nil
	}
	var expanded strings.Builder
	for line := range strings.Lines(strings.TrimSuffix(painted, "\n")) {
		column := 0
		for {
			before, after, found := strings.Cut(line, "\t")
			expanded.WriteString(before)
			if !found {
				break
			}
			column += ansi.StringWidth(before)
			gap := tabStop - column%tabStop
			expanded.WriteString(strings.Repeat(" ", gap))
			column += gap
			line = after
		}
	}
	var wrapped strings.Builder
	w := lipgloss.NewWrapWriter(&wrapped)
	_, _ = w.Write([]byte(ansi.Hardwrap(expanded.String(), width, true))) // a Builder takes everything
	_ = w.Close()
	return strings.Split(wrapped.String(), "\n")
}

// toggleOutput shows all of every call's output and diffs, or folds them again.
func (m *model) toggleOutput() {
	m.calls = newCalls(!m.calls.unfolded)
	m.forgetDrawings()
}

func (m *model) forgetDrawings() {
	for i := range m.turns {
		m.turns[i].width = 0
	}
}

// readAbridged fetches the abridged calls that are on show, while output is unfolded.
func (m *model) readAbridged() tea.Cmd {
	if !m.calls.unfolded {
		return nil
	}
	var reads []tea.Cmd
	look := func(turn *events.Turn) {
		for _, p := range turn.Parts {
			if p.Tool == nil || p.Tool.Whole == nil {
				continue
			}
			if _, begun := m.calls.whole[*p.Tool.Whole]; !begun {
				reads = append(reads, m.readCall(*p.Tool))
			}
		}
	}
	for i := range m.turns {
		look(&m.turns[i].Turn)
	}
	if m.state != nil && m.state.Turn != nil {
		look(m.state.Turn)
	}
	return tea.Batch(reads...)
}

func (m *model) readCall(preview events.Tool) tea.Cmd {
	session := m.Session
	known := m.calls.whole
	known[*preview.Whole] = nil
	return background(func() func() tea.Cmd {
		whole, err := client.Whole(m.ctx, session, preview)
		return func() tea.Cmd {
			if err != nil {
				m.note = "Only the start of " + describe.Tool(preview) + " is shown: " + err.Error()
				return nil
			}
			known[*preview.Whole] = &whole
			m.forgetDrawings()
			return nil
		}
	})
}
