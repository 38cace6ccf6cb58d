// Package export writes one session for use elsewhere: as Markdown or HTML to
// read, or as JSON Lines to verify. It holds one turn in memory at a time,
// and of a large one only a piece.
package export

import (
	"context"
	"encoding/json"
	"io"
	"iter"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Document is a session, ready to be written for people to read.
type Document struct {
	Summary events.Summary
	// Turns are oldest first, and may be abridged. The last may not have ended.
	Turns iter.Seq2[events.Turn, error]
	// Load reads an image. It is nil if images are to be left out.
	Load     func(events.Blob) ([]byte, error)
	Redacted bool

	loadWhole func(events.Blob) ([]byte, error)
	read      func(events.Turn) *events.TurnReader
}

// Read opens a session as it is now. If it is redacted, secrets are masked and images left out.
func Read(ctx context.Context, s *client.Session, redacted bool, progress func(share float64)) (Document, error) {
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return Document{}, err
	}
	if state.Deleted != nil {
		return Document{}, &state.Deleted.Cause
	}
	load := func(b events.Blob) ([]byte, error) { return s.Blob(ctx, b) }
	d := Document{Summary: state.Summary(), Load: load, Redacted: redacted, loadWhole: load}
	d.read = func(turn events.Turn) *events.TurnReader {
		if turn.Whole == nil {
			return s.ReadRunning(ctx, state)
		}
		return s.ReadTurn(ctx, turn)
	}
	if redacted {
		// A title is often the start of a prompt, cut wherever it fell.
		d.Summary.Name = redact(d.Summary.Name)
		d.Summary.Key = ""
		d.Summary.Title = ""
		d.Load = nil
	}
	d.Turns = func(yield func(events.Turn, error) bool) {
		for e, err := range s.Events(ctx, 0) {
			if err == nil && e.Seq > state.Seq {
				break
			}
			turn, ok := e.Turn()
			if ok {
				progress(float64(e.Seq) / float64(state.Seq))
			}
			if (ok || err != nil) && (!yield(turn, err) || err != nil) {
				return
			}
		}
		if state.Turn != nil {
			yield(*state.Turn, nil)
		}
	}
	return d, nil
}

// WriteTurns writes a redacted document as JSON Lines, one turn a line. Streamed
// pieces are left out, because a secret may be split between two of them.
func WriteTurns(w io.Writer, d Document) error {
	enc := json.NewEncoder(w)
	err := enc.Encode(Line{Start: &Start{Version: linesVersion, Session: d.Summary.ID, Redacted: true}})
	if err != nil {
		return err
	}
	for turn, err := range d.Turns {
		if err == nil {
			err = d.writeLine(w, turn)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d Document) writeLine(w io.Writer, turn events.Turn) error {
	if _, err := io.WriteString(w, `{"turn":`); err != nil {
		return err
	}
	if err := d.open(turn).Encode(w); err != nil {
		return err
	}
	_, err := io.WriteString(w, "}\n")
	return err
}
