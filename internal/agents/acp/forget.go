package acp

import "github.com/belay/belay/events"

// forgottenBytes are left of each text of a call that has been forgotten.
const forgottenBytes = 256

// endedCalls are the calls of a turn that have ended and are still held whole, oldest
// first. An agent may add to one just after its end, and an update replaces the
// whole call. But a turn has any number of them, so the older ones are cut short.
type endedCalls struct {
	calls []*toolCall
	bytes int
}

func (e *endedCalls) add(c *toolCall) {
	if c.Open() {
		return
	}
	if c.heldBytes == 0 {
		e.calls = append(e.calls, c)
	}
	size := 1 + len(c.Title) + len(c.Command) + len(c.Input) + len(c.Output) + len(c.note)
	for _, d := range c.Diffs {
		size += len(d.Old) + len(d.New)
	}
	e.bytes += size - c.heldBytes
	c.heldBytes = size
	for e.bytes > events.LargeTurn && len(e.calls) > 1 {
		oldest := e.calls[0]
		e.calls = e.calls[1:]
		e.bytes -= oldest.heldBytes
		oldest.heldBytes = 0
		if !oldest.Open() {
			oldest.forget()
		}
	}
}

func (c *toolCall) forget() {
	for _, text := range []*string{&c.Title, &c.Command, &c.Input, &c.Output, &c.note} {
		*text = events.Cut(*text, forgottenBytes)
	}
	c.Diffs = nil
}
