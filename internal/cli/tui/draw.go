package tui

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// The terminal's own colours suit whatever background it has.
var (
	faint  = lipgloss.NewStyle().Faint(true)
	accent = lipgloss.NewStyle().Foreground(lipgloss.Cyan).Bold(true)
	alert  = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	code   = lipgloss.NewStyle().Foreground(lipgloss.Green)
	card   = lipgloss.NewStyle().Border(lipgloss.RoundedBorder()).BorderForeground(lipgloss.Yellow).Padding(0, 1)
)

var terminal = markup.Dialect{
	Code: func(_, text string) string { return paint(code, "  "+strings.ReplaceAll(text, "\n", "\n  ")) },
	Line: func(spans []markup.Span) string {
		var line strings.Builder
		for _, s := range spans {
			style := lipgloss.NewStyle()
			if s.Code {
				style = code
			}
			line.WriteString(paint(style.Bold(s.Bold).Italic(s.Italic).Strikethrough(s.Strike), s.Text))
			if s.URL != "" && s.URL != s.Text {
				line.WriteString(paint(faint, " <"+s.URL+">"))
			}
		}
		return line.String()
	},
}

// paint is the one way that untrusted text reaches the screen, apart from output and diffs, which [screen] paints.
func paint(style lipgloss.Style, text string) string {
	lines := strings.Split(plain.Text(text), "\n")
	for i := range lines {
		lines[i] = style.Render(lines[i])
	}
	return strings.Join(lines, "\n")
}

func (m *model) clip(line string) string { return lipgloss.NewStyle().MaxWidth(m.width).Render(line) }

func (m *model) View() tea.View {
	body := m.transcript.View()
	if m.picker != nil {
		body = lipgloss.NewStyle().Height(m.transcript.Height()).Render(m.drawPicker(m.transcript.Height()))
	}
	view := tea.NewView(body + "\n" + m.clip(m.status()) + "\n" + m.input.View())
	view.AltScreen = true
	return view
}

func (m *model) status() string {
	switch {
	case m.picker != nil:
		return faint.Render("Type to search · ↑↓ choose · Enter opens · Esc goes back") + " " + paint(alert, plain.Line(m.note))
	case m.offline:
		return alert.Render("Reconnecting… nothing that was stored is lost")
	case m.state == nil:
		return faint.Render("Opening…")
	}
	summary := m.state.Summary()
	facts := []string{cmp.Or(m.Session.Summary().Name, summary.Title, "New session"), cmp.Or(summary.Agent, "default agent"), describe.Activity(m.state)}
	if m.state.Usage.Tokens() > 0 {
		facts = append(facts, describe.Usage(m.state.Usage))
	}
	keys := " · /help · /file · Ctrl-L sessions · Ctrl-C leaves"
	if m.state.Running() {
		keys = " · Esc stops"
	}
	if m.calls.unfolded {
		keys = " · Ctrl-O folds output" + keys
	}
	return paint(accent, plain.Line(strings.Join(facts, " · "))) + faint.Render(keys)
}

// layOut redraws the transcript, and keeps its end in view if it was.
func (m *model) layOut() {
	if m.width == 0 {
		return
	}
	atEnd := m.transcript.AtBottom()
	m.input.SetWidth(m.width)
	m.input.SetHeight(min(max(m.input.LineCount(), 1+len(m.input.Value())/m.width), 6))
	switch {
	case m.picker != nil:
		m.input.Placeholder = "A name or title"
	case m.mayAnswer():
		m.input.Placeholder = "Answer, or say something"
	default:
		m.input.Placeholder = "Say something"
	}
	m.transcript.SetWidth(m.width)
	m.transcript.SetHeight(max(m.height-1-m.input.Height(), 1))

	var blocks []string
	if m.older != "" {
		blocks = append(blocks, faint.Render("Page Up for earlier turns"))
	}
	for i := range m.turns {
		t := &m.turns[i]
		if t.width != m.width {
			t.width = m.width
			t.text = m.drawTurn(t.Turn)
		}
		blocks = append(blocks, t.text)
	}
	blocks = append(blocks, m.drawPresent()...)
	// The viewport measures every line that it is given, which is too slow for each key of a long session.
	if !slices.Equal(blocks, m.blocks) {
		m.blocks = blocks
		m.transcript.SetContent(strings.Join(blocks, "\n\n") + "\n")
	}
	if atEnd {
		m.transcript.GotoBottom()
	}
}

// mayAnswer reports whether any open gate is for this person to answer.
func (m *model) mayAnswer() bool {
	return slices.ContainsFunc(m.gates, func(g events.Gate) bool { return m.rights.At(g).Allow })
}

func (m *model) wrap(text string) string { return lipgloss.Wrap(text, m.width, "") }

func (m *model) drawPresent() (blocks []string) {
	add := func(text string) { blocks = append(blocks, m.wrap(text)) }
	if s := m.state; s != nil {
		// History may have been read after the state, and have this turn already.
		if s.Turn != nil && (len(m.turns) == 0 || m.turns[len(m.turns)-1].Generation < s.Turn.Generation) {
			blocks = append(blocks, m.drawTurn(*s.Turn))
		}
		if s.Native != nil {
			add(paint(alert, describe.Native(s)))
		}
		if len(s.Background) > 0 {
			add(paint(faint, "In the background: "+describe.Tasks(s.Background)))
		} else if s.Turn == nil && s.BackgroundStopped != "" {
			add(paint(alert, s.BackgroundStopped))
		}
		for _, a := range s.Queue {
			add(paint(faint, "Queued: "+describe.Admission(a)))
		}
		for _, g := range m.gates {
			hint := plain.Line(answers.HintFor(g, m.rights.At(g)))
			blocks = append(blocks, card.Width(m.width).Render(drawGate(g)+"\n"+paint(faint, hint)))
		}
		if s.Lost {
			add(paint(alert, describe.Lost(s.Turn.Generation, s.Turn.Leftovers, "/discard", "/continue")))
		}
		if advice := describe.CarryOn(s.Summary(), "/continue"); advice != "" {
			add(paint(alert, advice))
		}
		if s.Deleted != nil {
			add(paint(alert, s.Deleted.Cause.Message))
		}
	}
	if len(m.files) > 0 {
		add(paint(faint, plain.Line(describeStaged(m.files))))
	}
	if m.note != "" {
		add(paint(alert, m.note))
	}
	return blocks
}

func drawGate(g events.Gate) string {
	plan := g.Plan()
	if plan == "" {
		return plain.Text(describe.Gate(g))
	}
	lines := append([]string{plain.Text(describe.GateTitle(g))}, markup.Split(plan, terminal)...)
	g.Tool = new(describe.BesidesPlan(*g.Tool))
	return strings.TrimSpace(strings.Join(append(lines, plain.Text(describe.GateBody(g))), "\n"))
}
