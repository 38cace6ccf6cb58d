// Package webhook is the edge for back ends: it turns signed HTTP requests and
// cron entries into prompts, and sends each ending to the target stored with it.
//
// A request is authenticated, then counted against the rate limit, then planned
// with no I/O, and only then stored. Storing is the same for routes and
// schedules, and is what makes a delivery run once: see ledger.
package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/webhook/replies"
)

// edge is fixed once it has started.
type edge struct {
	routes   map[string]*Route
	ledger   *ledger
	tickets  tickets
	log      *slog.Logger
	requests *prometheus.CounterVec
}

// Start serves the routes, runs the schedules and sends the replies of both.
func Start(ctx context.Context, env edges.Env) error {
	routes, schedules, err := Load(env.Config)
	if err != nil {
		return err
	}
	if err := CheckSecrets(routes, schedules); err != nil {
		return err
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"source", "result"})
	}
	e := &edge{
		routes: map[string]*Route{}, ledger: &ledger{env.Client}, log: env.Log,
		requests: counter("belay_webhook_deliveries_total",
			"Requests to routes and firings of schedules, by what came of them."),
	}
	attempts := counter("belay_webhook_replies_total", "Attempts to send a callback or a comment.")
	actions := map[string]*action{}
	courier := &replies.Courier{
		Senders: map[string]replies.Sender{}, Log: env.Log,
		Count: func(source, result string) { attempts.WithLabelValues(source, result).Inc() },
		Orphaned: func(ctx context.Context, source string, m replies.Message) error {
			if a := actions[source]; a != nil && a.settings.Chat.Platform != "" {
				return e.ledger.tellChat(ctx, a, m)
			}
			return nil
		},
	}
	for _, r := range routes {
		e.routes[r.Name] = r
		actions[r.source()] = &r.action
	}
	for _, s := range schedules {
		actions[s.source()] = &s.action
	}
	for _, a := range actions {
		if a.sender != nil {
			courier.Senders[a.source()] = a.sender
		}
	}
	courier.Dead, err = replies.OpenDeadLetters(env.Client)
	if err != nil {
		return err
	}
	e.tickets, err = openTickets(ctx, env.Client)
	if err != nil {
		return err
	}
	for _, s := range schedules {
		since, err := firstSeen(ctx, env.Client, s)
		if err != nil {
			return err
		}
		env.Go(func(ctx context.Context) { e.run(ctx, s, since) })
	}

	if age := env.Config.Retention.Deliveries.Std(); age > 0 {
		env.Go(func(ctx context.Context) { e.keepForgetting(ctx, age) })
	}

	env.Mux.HandleFunc("/webhooks/{route}", e.receive)
	env.Mux.HandleFunc("/webhooks/{route}/{$}", e.receive)
	env.Mux.HandleFunc("GET /webhooks/{route}/receipts/{ticket}", e.poll)
	env.Go(func(ctx context.Context) {
		if err := env.Client.Deliver(ctx, replies.Kind, courier.Deliver); err != nil {
			env.Log.Error("this edge cannot send replies", "error", err)
		}
	})
	return nil
}

// Load checks a configuration's routes and schedules, and returns them by name.
// It reads no secret.
func Load(cfg *config.Config) (routes []*Route, all []*Schedule, err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Routes)) {
		r, err := newRoute(name, cfg.Routes[name], cfg)
		if err != nil {
			return nil, nil, &config.Error{File: cfg.Path, Err: fmt.Errorf("routes.%s.%w", name, err)}
		}
		routes = append(routes, r)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Schedules)) {
		s, err := newSchedule(name, cfg.Schedules[name], cfg)
		if err != nil {
			return nil, nil, &config.Error{File: cfg.Path, Err: fmt.Errorf("schedules.%s.%w", name, err)}
		}
		all = append(all, s)
	}
	return routes, all, nil
}

// CheckSecrets reads every secret of what [Load] returned.
func CheckSecrets(routes []*Route, schedules []*Schedule) error {
	var actions []*action
	for _, r := range routes {
		if _, err := r.keys(); err != nil {
			return &config.Error{Err: fmt.Errorf("routes.%s: %w", r.Name, err)}
		}
		actions = append(actions, &r.action)
	}
	for _, s := range schedules {
		actions = append(actions, &s.action)
	}
	for _, a := range actions {
		if a.sender == nil {
			continue
		}
		if err := a.sender.Ready(); err != nil {
			return &config.Error{Err: fmt.Errorf("%ss.%s: %w", a.kind, a.Name, err)}
		}
	}
	return nil
}
