package actors

import "time"

// Steps are those that WithTrace reports.
var Steps = []string{
	string(beforeFrame), string(afterFrame), string(beforeCommit), string(afterCommit), string(beforeOrder), string(afterOrder),
}

// History is what an agent is told of a session's earlier turns.
var History = history

// WithTrace has an owner call trace at each step that a crash could fall between.
func WithTrace(c Config, trace func(string)) Config {
	c.trace = func(at step) { trace(string(at)) }
	return c
}

// WriteBegan is when the owner began a write that it is still waiting for, or zero.
func WriteBegan(o *Owner) (began int64) {
	for _, h := range o.handles() {
		began = max(began, h.writingSince.Load())
	}
	return began
}

// Crowd makes one speaking session as many as an owner slows to that interval.
func Crowd(o *Owner, interval time.Duration) {
	o.speakers.mu.Lock()
	defer o.speakers.mu.Unlock()
	o.speakers.frameCost = interval
}
