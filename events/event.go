package events

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/belay/belay/internal/plain"
)

// Event is a fact in a session's log.
type Event struct {
	// Seq counts the session's events from 1, with no holes, across epochs.
	Seq   uint64
	Epoch uint64
	Time  time.Time
	Body  Body

	// data is the body as stored, with any fields that this version lacks.
	data json.RawMessage
}

// wireEvent is an event's JSON. Inside a commit it has only Type and Data.
type wireEvent struct {
	Seq   uint64          `json:"seq,omitempty"`
	Epoch uint64          `json:"epoch,omitempty"`
	Time  time.Time       `json:"time,omitzero"`
	Type  string          `json:"type"`
	Data  json.RawMessage `json:"data"`
}

// NewEvent makes an event and fixes its stored form.
func NewEvent(seq, epoch uint64, at time.Time, body Body) Event {
	return Event{Seq: seq, Epoch: epoch, Time: at, Body: body, data: plain.JSON(body)}
}

// Size is about how many bytes the event adds to a commit.
func (e Event) Size() int { return len(e.stored()) + 48 }

func (e Event) stored() json.RawMessage {
	if e.data == nil {
		return plain.JSON(e.Body)
	}
	return e.data
}

// MarshalJSON writes seq, epoch, time, type and data. Data that was read from
// a log is written back as it was, unknown fields included.
func (e Event) MarshalJSON() ([]byte, error) {
	return plain.JSON(wireEvent{Seq: e.Seq, Epoch: e.Epoch, Time: e.Time, Type: e.Body.typeName(), Data: e.stored()}), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (e *Event) UnmarshalJSON(data []byte) (err error) {
	var w wireEvent
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	*e, err = w.decode()
	return err
}

func (w wireEvent) decode() (Event, error) {
	e := Event{Seq: w.Seq, Epoch: w.Epoch, Time: w.Time, Body: Unrecognised{w.Type}, data: w.Data}
	if d, ok := decoders[w.Type]; ok {
		var err error
		e.Body, err = d.decode(w.Data)
		if err != nil {
			return Event{}, fmt.Errorf("event %d (%s): %w", w.Seq, w.Type, err)
		}
	}
	return e, nil
}

// Ending returns the terminal receipt that the event holds, if it ends a command.
func (e Event) Ending() (Receipt, bool) {
	switch b := e.Body.(type) {
	case InputSettled:
		return b.Receipt, true
	case TurnEnded:
		return b.Receipt, true
	}
	return Receipt{}, false
}

// Turn returns the condensed turn that the event holds, if it adds one to the
// session's history.
func (e Event) Turn() (Turn, bool) {
	switch b := e.Body.(type) {
	case TurnEnded:
		return b.Turn, true
	case TurnCopied:
		return b.Turn, true
	}
	return Turn{}, false
}
