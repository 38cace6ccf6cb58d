package acp

import "github.com/belay/belay/events"

type tokens struct {
	TotalTokens, InputTokens, OutputTokens int64
	CachedReadTokens, CachedWriteTokens    int64
}

func (t tokens) usage() events.Usage {
	u := events.Usage{
		InputTokens:  t.InputTokens,
		OutputTokens: t.OutputTokens,
		CachedTokens: t.CachedReadTokens + t.CachedWriteTokens,
	}
	// Agents differ on whether the cache is part of the input, and thoughts of
	// the output. The total settles it.
	if extra := t.TotalTokens - u.Tokens(); extra > 0 {
		u.OutputTokens += extra
	} else if t.TotalTokens > 0 {
		u.InputTokens = max(u.InputTokens+extra, 0)
	}
	return u
}

// meter turns an agent's running totals into increments.
type meter struct {
	counted events.Usage
	// perTurn says that token counts are increments already.
	perTurn bool
	// warm is set once this process has reported tokens.
	warm bool
	// used of size is the latest reading of the context, if not yet reported.
	used, size int64
}

// tokens takes counts as the session's totals, as the protocol says, until they
// fail to rise. After a resume that only means that the agent counts afresh.
func (m *meter) tokens(now events.Usage) events.Usage {
	if m.perTurn || now.Tokens() == 0 {
		return now
	}
	was := &m.counted
	added := events.Usage{
		InputTokens:  now.InputTokens - was.InputTokens,
		OutputTokens: now.OutputTokens - was.OutputTokens,
		CachedTokens: now.CachedTokens - was.CachedTokens,
	}
	if added.InputTokens < 0 || added.OutputTokens < 0 || added.CachedTokens < 0 || added.Tokens() == 0 {
		added = now
		m.perTurn = m.warm
	}
	m.warm = true
	if m.perTurn {
		now = events.Usage{}
	}
	was.InputTokens = now.InputTokens
	was.OutputTokens = now.OutputTokens
	was.CachedTokens = now.CachedTokens
	return added
}

// cost takes a total that has fallen as a fresh count: Claude forgets its total
// if it is killed.
func (m *meter) cost(total float64) float64 {
	added := total - m.counted.Cost
	m.counted.Cost = total
	if added < 0 {
		return total
	}
	return added
}

// countCost holds back a mere reading of the context until there is more to
// report: Claude sends two for each request to the model.
func (a *agent) countCost(u update) {
	a.meter.used, a.meter.size = u.Used, u.Size
	if t := a.turn.Load(); t != nil && t.trail.unprompted && a.quirks.contextIsLastRequest {
		a.reportUsage(events.Usage{InputTokens: u.Used})
	}
	if u.Cost != nil {
		if added := a.meter.cost(u.Cost.Amount); added > 0 {
			a.reportUsage(events.Usage{Cost: added, Currency: u.Cost.Currency})
		}
	}
}

func (a *agent) countTokens(r promptResult) {
	var added events.Usage
	if r.Usage != nil {
		added = a.meter.tokens(r.Usage.usage())
	} else if gemini := r.Meta.Quota.TokenCount; gemini != nil {
		added = events.Usage{InputTokens: gemini.Input, OutputTokens: gemini.Output}
	}
	a.reportUsage(added)
}

// reportUsage also keeps the totals in the handle, so that the process that
// resumes the session does not count them again.
func (a *agent) reportUsage(added events.Usage) {
	added.ContextUsed, added.ContextSize = a.meter.used, a.meter.size
	a.meter.used, a.meter.size = 0, 0
	if added == (events.Usage{}) {
		return
	}
	a.emit(events.UsageAdded{Usage: added})

	if counted := a.meter.counted; counted != a.handle.Counted {
		a.handle.Counted = counted
		if a.known {
			a.emit(events.AgentAttached{Handle: a.handle.String()})
		}
	}
}
