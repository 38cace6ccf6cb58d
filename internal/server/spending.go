package server

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
)

// spendingWatch keeps the metrics of usage and caps. No label holds a user or a
// route, and only the agents that the configuration names have a label of their own.
type spendingWatch struct {
	log    *slog.Logger
	agents map[string]bool

	tokens, cost, unpriced, refusals *prometheus.CounterVec
}

// watchSpending has an owner that is made from cfg report to the registry.
func watchSpending(cfg *actors.Config, registry prometheus.Registerer) {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	w := spendingWatch{
		log:      cfg.Log,
		agents:   map[string]bool{},
		tokens:   counter("belay_tokens_total", "Tokens that agents have used.", "agent", "kind"),
		cost:     counter("belay_cost_usd_total", "Their cost, as reported or priced.", "agent"),
		unpriced: counter("belay_unpriced_turns_total", "Turns under a cap that had no cost to count.", "agent"),
		refusals: counter("belay_cap_refusals_total", "Work refused or stopped by a cap.", "spender", "period"),
	}
	for name := range cfg.Drivers {
		w.agents[name] = true
	}
	for priced := range cfg.Prices {
		w.agents[priced.Agent] = true
	}
	cfg.OnUsage = w.usage
	cfg.OnCap = w.capped
}

func (w spendingWatch) usage(agent string, report events.UsageAdded) {
	label := "other"
	if w.agents[agent] {
		label = agent
	}
	u := report.Usage
	w.tokens.WithLabelValues(label, "input").Add(float64(u.InputTokens))
	w.tokens.WithLabelValues(label, "output").Add(float64(u.OutputTokens))
	w.tokens.WithLabelValues(label, "cached").Add(float64(u.CachedTokens))
	if spending.Counts(u) {
		w.cost.WithLabelValues(label).Add(u.Cost)
	}
	if c := report.Charge; c != nil && c.Unpriced != "" {
		w.unpriced.WithLabelValues(label).Inc()
		w.log.Warn("a turn under a cap had no cost to count; see [prices]", "agent", agent, "user", c.User)
	}
}

func (w spendingWatch) capped(s spending.Standing) {
	w.refusals.WithLabelValues(spending.Kind(s.Spender), s.Period).Inc()
}
