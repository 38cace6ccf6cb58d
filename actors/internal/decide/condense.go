package decide

import (
	"maps"
	"slices"

	"github.com/belay/belay/events"
)

// Rehearse gives an input to a copy of the machine, which must have nothing pending.
// If that ends the turn, it returns the turn, and the events that come before its ending.
func (m *Machine) Rehearse(input func(*Machine)) (ended events.Turn, before []events.Event) {
	trial := *m
	trial.State = m.State.Clone()
	trial.turn.tools = maps.Clone(m.turn.tools)
	trial.turn.gates = maps.Clone(m.turn.gates)
	trial.rehearsed = &ended
	input(&trial)
	for _, batch := range trial.Take().Commits {
		before = append(before, batch.Events...)
	}
	ending := slices.IndexFunc(before, func(e events.Event) bool {
		_, is := e.Body.(events.TurnEnded)
		return is
	})
	return ended, before[:max(ending, 0)]
}

// condense returns an ending that holds the turn, or its preview.
func (m *Machine) condense(turn events.Turn, f TurnFacts) events.TurnEnded {
	if m.rehearsed != nil {
		*m.rehearsed = turn
	}
	if turn.Omitted > 0 && f.Preview != nil {
		return m.withReply(*f.Preview, f.Reply)
	}
	short, whole := events.Abridge(turn)
	switch {
	case f.NoRoom && (whole != nil || turn.Omitted > 0):
		return cutShort(short, turn, events.ErrStoreFull, "The store was full")
	case turn.Omitted > 0:
		return cutShort(short, turn, events.ErrCorrupt, "The log could not be read back")
	case whole != nil:
		m.out.Blobs = append(m.out.Blobs, whole)
		return m.withReply(short, turn.FinalReply())
	}
	return events.TurnEnded{Turn: turn}
}

// withReply stores the reply apart if that spares a receipt's reader most of a long turn.
func (m *Machine) withReply(preview events.Turn, reply string) events.TurnEnded {
	ended := events.TurnEnded{Turn: preview}
	if reply != "" && reply != preview.Reply() && preview.Whole.Size > 4*max(len(reply), events.MaxInline) {
		m.out.Blobs = append(m.out.Blobs, []byte(reply))
		ended.Reply = new(events.BlobOf([]byte(reply)))
	}
	return ended
}

// cutShort is for a turn that can have no blob. An ending must always fit. Every piece
// is in the log already, and the prompt, which a retry would run, fitted in an event before.
func cutShort(short, turn events.Turn, cause *events.Error, why string) events.TurnEnded {
	short.Whole = nil
	short.Omitted = 0
	short.Admission = turn.Admission
	short.Parts = append(short.Parts, events.Part{
		Kind: events.PartNotice,
		ID:   cause.Code,
		Text: why + ", so this turn is cut short here. Replay the session to read all of it.",
	})
	return events.TurnEnded{Turn: short}
}
