package spending

import (
	"cmp"

	"github.com/belay/belay/events"
)

// cacheWriteMarkup is what Anthropic charges for a token written to its cache, as a multiple of the input price.
const cacheWriteMarkup = 1.25

// Price is in dollars for a million tokens. With no Cached, those cost Input.
type Price struct{ Input, Output, Cached float64 }

// Priced names an agent and one of its models or, with no Model, all its others.
type Priced struct{ Agent, Model string }

// Prices go by an agent's name, wherever it runs. A zero Price says that it is free.
type Prices map[Priced]Price

// Of finds the price of an agent's model.
func (p Prices) Of(agent, model string) (Price, bool) {
	if price, found := p[Priced{agent, model}]; found {
		return price, true
	}
	price, found := p[Priced{Agent: agent}]
	return price, found
}

// Has reports whether any of an agent's models has a price.
func (p Prices) Has(agent string) bool {
	for priced := range p {
		if priced.Agent == agent {
			return true
		}
	}
	return false
}

// Counts reports whether a cost is in the currency of prices and caps. Some agents name none.
func Counts(u events.Usage) bool { return u.Currency == "" || u.Currency == Currency }

// Apply gives a report its cost. turn is what the same turn has used before it.
//
// An agent may send its tokens and its own cost apart, in either order, and they
// must not be added together. So once a turn has a cost of the agent's, no more of
// its tokens are priced, and that cost counts only where it passes what they came to.
func (p Price) Apply(report events.UsageAdded, turn events.Usage) events.Usage {
	u := report.Usage
	if Counts(u) {
		u.AgentCost = u.Cost
	}
	switch own := turn.AgentCost + u.AgentCost; {
	case own == 0:
		read := float64(u.CachedTokens - report.CacheWrites)
		input := float64(u.InputTokens) + float64(report.CacheWrites)*cacheWriteMarkup
		u.Cost = (input*p.Input + read*cmp.Or(p.Cached, p.Input) + float64(u.OutputTokens)*p.Output) / 1e6
	case turn.Cost == turn.AgentCost:
		u.Cost = u.AgentCost
	default:
		u.Cost = min(max(own-turn.Cost, 0), u.AgentCost)
	}
	u.Currency = ""
	if u.Cost > 0 {
		u.Currency = Currency
	}
	return u
}
