package tracing

import (
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// outcomeUnknown is that of a lost turn, and of whatever was open in it.
const outcomeUnknown = "unknown"

// ending is what a trace needs of the event that ended its input. It holds no
// text, so one that waits keeps no prompt or reply in memory.
type ending struct {
	session, admission string
	trace              events.Trace
	kind               events.Kind
	outcome, code      string
	at                 time.Time
	// turn is nil for an input that had none.
	turn *turnEnding
}

type turnEnding struct {
	generation   uint64
	started      time.Time
	usage        events.Usage
	agent, model string
	// tools are those that the agent lists. The state shares the slice, and never changes it.
	tools []string
	// The turn's events are in the commits after the log sequence after, up to the event last.
	after, last uint64
}

// endingOf returns nil unless the event ends an input that is to be traced.
func endingOf(record streams.Record, event events.Event, state *events.State) *ending {
	switch b := event.Body.(type) {
	case events.InputSettled:
		return newEnding(event, b.Receipt, b.Trace)
	case events.TurnEnded:
		if b.Receipt.Outcome == events.Discarded && b.By != nil {
			return nil // it was traced when it was lost
		}
		return newEnding(event, b.Receipt, b.Turn.Admission.Trace).withTurn(record, event, &b.Turn, state)
	case events.TurnLost:
		// It may wait for a person for ever. One that a policy discards has left the state already.
		if !state.Lost || state.Turn.Generation != b.Generation {
			return nil
		}
		a := state.Turn.Admission
		receipt := events.Receipt{
			Session:   state.ID,
			Admission: a.ID,
			Kind:      a.Kind,
			Outcome:   outcomeUnknown,
			Code:      events.ErrLostTurn.Code,
		}
		return newEnding(event, receipt, a.Trace).withTurn(record, event, state.Turn, state)
	}
	return nil
}

func newEnding(event events.Event, r events.Receipt, trace *events.Trace) *ending {
	if trace == nil {
		return nil
	}
	return &ending{
		session:   r.Session,
		admission: r.Admission,
		trace:     *trace,
		kind:      events.Kind(word(string(r.Kind))),
		outcome:   string(r.Outcome),
		code:      word(r.Code),
		at:        event.Time,
	}
}

func (e *ending) withTurn(record streams.Record, event events.Event, turn *events.Turn, state *events.State) *ending {
	if e == nil {
		return nil
	}
	e.turn = &turnEnding{
		generation: turn.Generation,
		started:    turn.Started,
		usage:      turn.Usage,
		agent:      state.Spec.Agent,
		model:      modelOf(state.Agent),
		tools:      state.Agent.Tools,
		// It began no earlier than the commit that ended the turn before it.
		after: max(record.PrevTurn, 1) - 1,
		last:  event.Seq,
	}
	return e
}
