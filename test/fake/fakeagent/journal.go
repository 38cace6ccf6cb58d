package fakeagent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// The kinds of [Entry].
const (
	Prompt  = "prompt"
	Verdict = "verdict"
	// Unprompted is a script that the agent ran with no prompt open.
	Unprompted = "unprompted"
)

// Entry is one line of the journal.
type Entry struct {
	Kind    string `json:"kind"`
	PID     int    `json:"pid"`
	Cwd     string `json:"cwd"`
	Session string `json:"session"`
	// Text is the last text block of the prompt, so it has no transcript in it.
	Text string `json:"text"`
	// Primed says that the prompt began with a transcript.
	Primed bool `json:"primed,omitempty"`
	// Command is the command, or else the name, of the tool that a verdict is for.
	Command string `json:"command,omitempty"`
	// Outcome is allowed, denied or cancelled; for questions, answered, skipped or cancelled.
	Outcome string `json:"outcome,omitempty"`
}

// ReadJournal returns the entries so far. A file that does not exist has none.
func ReadJournal(path string) ([]Entry, error) {
	entries, err := readLines[Entry](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Prompts returns the text of each prompt among the entries.
func Prompts(entries []Entry) (texts []string) {
	for _, e := range entries {
		if e.Kind == Prompt {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

// readLines passes over a last line that is still being written.
func readLines[T any](path string) ([]T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var values []T
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var v T
		if err := json.Unmarshal(line, &v); err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// appendLine makes one write, so that several processes can share the file.
func appendLine(path string, v any) {
	if path == "" {
		return
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = f.WriteString(toJSON(v) + "\n")
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		die("%v", err)
	}
}

func toJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		die("%v", err)
	}
	return string(data)
}
