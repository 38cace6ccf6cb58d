package tracing

import (
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// report tells the operator what becomes of traces. Metrics count every loss,
// and the log has one line for each spell of trouble.
type report struct {
	log                        *slog.Logger
	exported, lost             prometheus.Counter
	failures, dropped, partial prometheus.Counter

	failing, overflowing, unreadable atomic.Bool
}

func newReport(log *slog.Logger, registry prometheus.Registerer) *report {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(registry).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &report{
		log:      log,
		exported: counter("belay_spans_exported_total", "Spans that the collector took."),
		lost:     counter("belay_spans_lost_total", "Spans that the collector refused, or did not take in time."),
		failures: counter("belay_trace_export_failures_total", "Requests to the collector that failed."),
		dropped:  counter("belay_traces_dropped_total", "Traces that were never made, because too many were waiting."),
		partial:  counter("belay_traces_partial_total", "Traces that lack some of their turn's tool calls and gates."),
	}
}

func (r *report) sent(taken, lost int) {
	r.exported.Add(float64(taken))
	r.lost.Add(float64(lost))
}

func (r *report) failed(err error) {
	r.failures.Inc()
	if !r.failing.Swap(true) {
		r.log.Warn("the collector is not taking traces; turns go on, and belay_spans_lost_total counts what is lost",
			"error", err)
	}
}

func (r *report) succeeded() {
	if r.failing.Swap(false) {
		r.log.Info("the collector is taking traces again")
	}
}

func (r *report) overflowed() {
	r.dropped.Inc()
	if !r.overflowing.Swap(true) {
		r.log.Warn("traces come faster than they can be sent; turns go on, and belay_traces_dropped_total counts them")
	}
}

func (r *report) caughtUp() { r.overflowing.Store(false) }

// read hears how each reading of a turn went.
func (r *report) read(session string, t *turnLog, err error) {
	if t.partial {
		r.partial.Inc()
	}
	if !r.unreadable.Swap(err != nil) && err != nil {
		r.log.Warn("a trace lacks tool calls and gates, since its log could not be read",
			"session", session, "error", err)
	}
}
