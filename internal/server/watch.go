package server

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
)

// watch turns an owner's commits into metrics and log lines. Lines carry ids
// and codes, and never what people or agents said.
type watch struct {
	log     *slog.Logger
	metrics promauto.Factory

	commits  prometheus.Histogram
	events   *prometheus.CounterVec
	turns    *prometheus.CounterVec
	refusals *prometheus.CounterVec
	taken    prometheus.Counter
	lost     prometheus.Counter
}

func newWatch(log *slog.Logger, registry prometheus.Registerer) *watch {
	m := promauto.With(registry)
	counter := func(name, help, label string) *prometheus.CounterVec {
		return m.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	return &watch{
		log: log, metrics: m,
		commits: m.NewHistogram(prometheus.HistogramOpts{
			Name:    "belay_commit_seconds",
			Help:    "Time to store one commit.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 17),
		}),
		events:   counter("belay_events_total", "Events stored.", "type"),
		turns:    counter("belay_turns_total", "Turns ended.", "outcome"),
		refusals: counter("belay_refusals_total", "Commands refused.", "code"),
		lost:     m.NewCounter(prometheus.CounterOpts{Name: "belay_turns_lost_total", Help: "Turns that could not be carried on."}),
		taken:    m.NewCounter(prometheus.CounterOpts{Name: "belay_takeovers_total", Help: "Sessions claimed from a holder that had not released them."}),
	}
}

func (w *watch) gauges(owner *actors.Owner) {
	gauge := func(name, help string, read func() int) {
		w.metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("belay_sessions_held", "Sessions that this owner holds.", func() int { return owner.Status().Sessions })
	gauge("belay_turns_running", "Turns running on this owner.", func() int { return owner.Status().Turns })
	gauge("belay_backlog_sessions", "Sessions in the pool whose inbox is not empty.", func() int { n, _ := owner.Backlog(); return n })
	gauge("belay_unheld_sessions",
		"Sessions in the pool that have work and no holder.", func() int { _, n := owner.Backlog(); return n })
	gauge("belay_agents_live", "Sessions that have an agent process.", func() int { live, _ := owner.Agents(); return live })
	gauge("belay_runners", "Runner processes that this owner is attached to.", func() int {
		return owner.Status().Runners
	})
	adoptions := prometheus.CounterOpts{
		Name: "belay_adoptions_total",
		Help: "Running turns carried on after another owner.",
	}
	w.metrics.NewCounterFunc(adoptions, func() float64 { return float64(owner.Status().Adopted) })
	gauge("belay_agents_waiting", "Sessions waiting for an agent process.", func() int { _, waiting := owner.Agents(); return waiting })
}

func (w *watch) commit(c events.Commit, took time.Duration) {
	w.commits.Observe(took.Seconds())
	for _, e := range c.Events {
		w.events.WithLabelValues(events.TypeOf(e.Body)).Inc()
		switch b := e.Body.(type) {
		case events.SessionClaimed:
			if b.From != "" {
				w.taken.Inc()
				w.log.Info("took over a session", "session", c.Session, "epoch", e.Epoch, "from", b.From)
			}
		case events.TurnStarted:
			w.log.Debug("turn started", "session", c.Session, "admission", b.Admission, "generation", b.Generation)
		case events.TurnLost:
			w.lost.Inc()
			w.log.Warn("a turn was lost", "session", c.Session, "generation", b.Generation)
		case events.TurnEnded:
			r := b.Receipt
			w.turns.WithLabelValues(string(r.Outcome)).Inc()
			w.log.Info("turn ended", "session", c.Session, "admission", r.Admission, "generation", r.Generation, "outcome", r.Outcome, "code", r.Code)
		case events.InputSettled:
			if r := b.Receipt; r.Outcome == events.Refused {
				w.refusals.WithLabelValues(r.Code).Inc()
				w.log.Info("command refused", "session", c.Session, "admission", r.Admission, "kind", r.Kind, "user", b.By.User, "code", r.Code)
			}
		}
	}
}
