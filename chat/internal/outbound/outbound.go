// Package outbound is the half of the chat engine that speaks. It shows each
// session's log in the places that the session is bound to.
//
// One copy at a time holds a binding. It folds events into a [feed], which is
// what the place has yet to be shown, and flushes the feed to the platform. The
// feed is stored with the binding's cursor in one write, so the two always agree
// and any copy can go on from there.
package outbound

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/approval/access"
)

// Engine is one running copy of the outbound half.
type Engine struct {
	store   *store.Store
	sender  *send.Sender
	options chat.Options
	log     *slog.Logger
	held    prometheus.Gauge
	lag     prometheus.Histogram

	handOver handOver
}

// New needs options that have their defaults filled in.
func New(s *store.Store, sender *send.Sender, options chat.Options) *Engine {
	metrics := send.Metrics(options, s.Platform)
	return &Engine{
		store:   s,
		sender:  sender,
		options: options,
		log:     options.Log,
		held: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "belay_chat_bindings_held",
			Help: "Threads and direct conversations that this edge is delivering to now.",
		}),
		lag: metrics.NewHistogram(prometheus.HistogramOpts{
			Name:    "belay_chat_lag_seconds",
			Help:    "Time from an event in a session's log until its chat has been brought up to date.",
			Buckets: prometheus.ExponentialBuckets(0.025, 2.5, 11),
		}),
	}
}

// Run delivers for the platform's bindings until ctx ends. It takes fewer of them while busy, which may be nil, says so.
func (e *Engine) Run(ctx context.Context, busy func() bool) error {
	kinds, ctx := errgroup.WithContext(ctx)
	for _, kind := range []string{e.store.Platform, e.store.Platform + access.ReviewSuffix} {
		kinds.Go(func() error {
			return e.store.Client.DeliverWith(ctx, kind, client.DeliverOptions{Busy: busy}, e.deliver)
		})
	}
	return kinds.Wait()
}
