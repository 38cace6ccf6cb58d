package events

// Usage is what a turn or a session has consumed.
type Usage struct {
	InputTokens  int64 `json:"input_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
	// CachedTokens are read from or written to the model's cache. They are not
	// counted in InputTokens.
	CachedTokens int64   `json:"cached_tokens,omitempty"`
	Cost         float64 `json:"cost,omitempty"`
	Currency     string  `json:"currency,omitempty"`
	// AgentCost is the agent's own figure. It is kept only for an agent that has a
	// price too, so that its tokens and its cost are not both counted in Cost.
	AgentCost float64 `json:"agent_cost,omitempty"`
	// ContextUsed of ContextSize tokens are in the model's window. These two
	// are gauges: adding keeps the later reading.
	ContextUsed int64 `json:"context_used,omitempty"`
	ContextSize int64 `json:"context_size,omitempty"`
}

// Tokens is the total of input, output and cached tokens.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens + u.CachedTokens }

// plus returns u with later added to it.
func (u Usage) plus(later Usage) Usage {
	u.InputTokens += later.InputTokens
	u.OutputTokens += later.OutputTokens
	u.CachedTokens += later.CachedTokens
	u.Cost += later.Cost
	u.AgentCost += later.AgentCost
	if later.Currency != "" {
		u.Currency = later.Currency
	}
	if later.ContextSize > 0 {
		u.ContextUsed, u.ContextSize = later.ContextUsed, later.ContextSize
	}
	return u
}

// Charge says whose caps a [UsageAdded] counts towards.
type Charge struct {
	User   string `json:"user"`
	UserID string `json:"user_id,omitempty"`
	// Day is the date, in the time zone of the caps.
	Day string `json:"day"`
	// Unpriced names the agent, if this only records that its turn had no cost to count.
	Unpriced string `json:"unpriced,omitempty"`
}

// Budget is how much a session may spend before it asks. Zero means no limit.
type Budget struct {
	Tokens int64   `json:"tokens,omitempty"`
	Cost   float64 `json:"cost,omitempty"`
}
