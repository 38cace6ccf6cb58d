package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"
)

// attention is how long after a key the person is taken to be at the terminal.
const attention = time.Minute

// reader is what is known of the person's reading of the session on screen.
type reader struct {
	touched time.Time
	marked  uint64 // the last turn that was marked as read
}

// sees reports whether a turn's ending is newly read. One that ends on a terminal
// that has been left, or in a detached tmux, is read at the next key.
func (r *reader) sees(generation uint64, now time.Time) bool {
	if generation <= r.marked || now.Sub(r.touched) > attention {
		return false
	}
	r.marked = generation
	return true
}

func (m *model) markRead() tea.Cmd {
	if len(m.turns) == 0 {
		return nil
	}
	session := m.Session
	generation := m.turns[len(m.turns)-1].Generation
	if !m.reader.sees(generation, time.Now()) {
		return nil
	}
	return func() tea.Msg {
		_ = session.MarkRead(m.ctx, generation) // if it fails, lists go on saying that it is unread
		return nil
	}
}
