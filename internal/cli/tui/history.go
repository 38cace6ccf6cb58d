package tui

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/plain"
)

const (
	keptInputs = 500
	// maxSavedInput keeps a pasted log out of the file. It can still be recalled in this run.
	maxSavedInput = 16 << 10
)

// history is what the person has sent, oldest first. Its file has a JSON string on each
// line, and is appended to, so that several terminals can share it.
type history struct {
	path    string
	entries []string
	// back is how far Up has gone, and draft is what was in the box before that.
	back  int
	draft string
}

// load reads the file, and cuts it down once it has twice as much as is kept.
func (h *history) load() error {
	data, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	last := len(lines) - 1
	torn := len(lines[last]) > 0 // by a crash, and it would spoil the next entry too
	kept := lines[max(last-keptInputs, 0):last]
	for _, line := range kept {
		var entry string
		if json.Unmarshal(line, &entry) == nil {
			h.entries = append(h.entries, entry)
		}
	}
	if last < 2*keptInputs && !torn {
		return nil
	}
	return os.WriteFile(h.path, bytes.Join(kept, nil), 0o600)
}

// add remembers text, in the file too if save is set.
func (h *history) add(text string, save bool) error {
	if len(h.entries) > 0 && h.entries[len(h.entries)-1] == text {
		return nil
	}
	h.entries = append(h.entries, text)
	if !save || h.path == "" || len(text) > maxSavedInput {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(plain.JSON(text), '\n'))
	return errors.Join(err, f.Close())
}

// step goes back by one, or with -1 forwards, from the text that is in the box.
func (h *history) step(by int, current string) (text string, moved bool) {
	to := h.back + by
	if to < 0 || to > len(h.entries) {
		return "", false
	}
	if h.back == 0 {
		h.draft = current
	}
	h.back = to
	if to == 0 {
		return h.draft, true
	}
	return h.entries[len(h.entries)-to], true
}

// recall takes Up on the box's first row and Down on its last. It reports whether it did.
func (m *model) recall(by int) bool {
	row := m.input.LineInfo()
	onFirst := m.input.Line() == 0 && row.RowOffset == 0
	onLast := m.input.Line() == m.input.LineCount()-1 && row.RowOffset >= row.Height-1
	if by > 0 && !onFirst || by < 0 && !onLast {
		return false
	}
	text, moved := m.history.step(by, m.input.Value())
	if moved {
		m.beginTyping()
		m.input.SetValue(text)
	}
	return moved
}

// remember says once if the file cannot be written.
func (m *model) remember(text string, save bool) {
	if err := m.history.add(text, save); err != nil {
		m.history.path = ""
		m.note = "What you send will not be kept for your next run: " + err.Error()
	}
}

// clearInput also starts Up from the latest entry again.
func (m *model) clearInput() {
	m.input.Reset()
	m.history.back = 0
}
