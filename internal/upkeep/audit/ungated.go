package audit

import "github.com/belay/belay/events"

// readUngated gives rows to a turn that was taken outside Belay: its prompt, and each tool call.
func (s *Log) readUngated(e events.Event, turn events.Turn, emit func(Row)) {
	if !turn.Ungated {
		return
	}
	by := turn.Admission.By
	emit(aboutPrompt(s.row(e, "ungated", by, ""), "prompt: ", turn.Admission.Prompt))
	if turn.Whole != nil {
		emit(s.row(e, "ungated", by, "the turn is too long for its tool calls to be listed here; replay the session to read them"))
	}
	for _, part := range turn.Parts {
		if part.Tool != nil {
			emit(aboutTool(s.row(e, "ungated", by, ""), *part.Tool))
		}
	}
}
