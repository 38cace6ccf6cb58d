package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// picker lists sessions, after a first row that starts a new one.
type picker struct {
	sessions []events.Summary
	row      int
}

func (m *model) pick() tea.Cmd {
	m.picker = &picker{}
	m.note = ""
	m.clearInput()
	return m.search()
}

func (m *model) search() tea.Cmd {
	p := m.picker
	text := m.input.Value()
	return background(func() func() tea.Cmd {
		page, err := m.Client.List(m.ctx, client.Query{Search: strings.TrimSpace(text)})
		return func() tea.Cmd {
			if err != nil {
				m.note = err.Error()
			} else if m.input.Value() == text {
				// Someone who types is looking for a session; someone who does not may want a new one.
				p.sessions = page.Sessions
				p.row = min(len(text), len(page.Sessions), 1)
			}
			return nil
		}
	})
}

func (m *model) pressInPicker(key tea.KeyPressMsg) tea.Cmd {
	p := m.picker
	switch key.String() {
	case "up":
		p.row = max(p.row-1, 0)
	case "down":
		p.row = min(p.row+1, len(p.sessions))
	case "esc":
		if m.Session == nil {
			return tea.Quit
		}
		m.picker = nil
		m.input.Reset()
	case "enter":
		return m.choose()
	default:
		return tea.Batch(m.edit(key), m.search())
	}
	return nil
}

func (m *model) choose() tea.Cmd {
	spec := m.Defaults
	id := ""
	spec.Name = strings.TrimSpace(m.input.Value())
	if m.picker.row > 0 {
		id = m.picker.sessions[m.picker.row-1].ID
	}
	m.input.Reset()
	return background(func() func() tea.Cmd {
		var s *client.Session
		var err error
		if id != "" {
			s, err = m.Client.Session(m.ctx, id)
		} else {
			s, err = m.Client.Open(m.ctx, spec)
		}
		return func() tea.Cmd {
			if err != nil {
				m.note = err.Error()
				return nil
			}
			return m.attach(s)
		}
	})
}

func (m *model) drawPicker(height int) string {
	rows := []string{strings.TrimSpace("New session " + m.input.Value())}
	for _, s := range m.picker.sessions {
		rows = append(rows, describe.Session(s, m.Client.Principal(), time.Now()))
	}
	first := max(m.picker.row-height+1, 0)
	var lines []string
	for i := first; i < min(first+height, len(rows)); i++ {
		line := "  " + plain.Line(rows[i])
		if i == m.picker.row {
			line = accent.Render("▸ " + plain.Line(rows[i]))
		}
		lines = append(lines, m.clip(line))
	}
	return strings.Join(lines, "\n")
}
