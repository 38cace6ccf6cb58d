package decide

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// traceOf returns what the log keeps for a command's trace, or nil. Every command
// that asks for a turn has one. Any other has one only as a part of its sender's.
func (m *Machine) traceOf(c events.Command) *events.Trace {
	if !m.rules.Traces {
		return nil
	}
	var given events.Trace
	if c.Trace != nil {
		given = *c.Trace
	}
	if given.Parent == "" && !asksForTurn(c) {
		return nil
	}
	trace := &events.Trace{
		Parent: events.Cut(given.Parent, 64),
		Via:    events.Cut(c.By.Via, 64),
		Sent:   notAfter(c.Sent, m.now),
	}
	if !given.Received.IsZero() {
		trace.Received = notAfter(given.Received, trace.Sent)
	}
	return trace
}

func asksForTurn(c events.Command) bool {
	turns := []events.Kind{events.KindCompress, events.KindRetry, events.KindContinue, events.KindUnprompted}
	return c.Prompt != nil && c.Kind != events.KindAnnounce || slices.Contains(turns, c.Kind)
}

// notAfter returns a time from another clock, or limit if that is missing or ahead.
func notAfter(t, limit time.Time) time.Time {
	if t.Unix() <= 0 || t.After(limit) {
		return limit
	}
	return t.UTC()
}

// waitingTrace returns the trace of an admission that is queued or held.
func (m *Machine) waitingTrace(admission string) *events.Trace {
	for _, waiting := range [][]events.Admission{m.State.Queue, m.State.Held} {
		if i := slices.IndexFunc(waiting, func(a events.Admission) bool { return a.ID == admission }); i >= 0 {
			return waiting[i].Trace
		}
	}
	return nil
}
