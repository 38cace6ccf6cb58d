package server

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/upkeep/retention"
	"github.com/belay/belay/streams"
)

// recordPolicy puts a pool's approval settings in the system log if they are not
// the ones recorded last, so that an audit can tell which rules were in force.
func recordPolicy(ctx context.Context, store *streams.Store, cfg *config.Config) error {
	a := cfg.Approvals
	settings := map[string]any{
		"rules": a.Rules, "never": a.Never, "sensitive_paths": a.SensitivePaths, "separate_approver": a.SeparateApprover,
		"gate_timeout": a.GateTimeout.String(), "grant_duration": a.GrantDuration.String(), "budget": a.Budget(),
		"workspaces": cfg.Owner.Workspaces,
	}
	// These are left out when unset, so that an upgrade alone records no change.
	if len(a.Reviewers) > 0 {
		settings["reviewers"] = a.Reviewers
	}
	if len(cfg.Owner.Users) > 0 {
		settings["users"] = cfg.Owner.Users
	}
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	policies := streams.NewBucket[string](store, "policies")
	hash := events.Digest(data)
	last, err := policies.Get(ctx, cfg.Owner.Pool)
	if err != nil || last.Value == hash {
		return err
	}
	// Logging comes first: after a crash, a second entry is better than none.
	err = store.RecordAct(ctx, events.AdminAct{
		Act: "policy.changed", Subject: cfg.Owner.Pool, Detail: events.Cut(string(data), events.MaxInline),
		By: events.Principal{User: events.Operator, Role: events.Admin, Via: "configuration"},
	})
	if err == nil {
		_, err = policies.Put(ctx, cfg.Owner.Pool, last.Revision, hash)
	}
	if errors.Is(err, streams.ErrFenced) {
		return nil
	}
	return err
}

// startRetention prunes the owner's pool until ctx ends, if an age is configured.
func startRetention(ctx context.Context, nc *nats.Conn, cfg *config.Config, log *slog.Logger) error {
	if cfg.Retention.Age == 0 {
		return nil
	}
	c, err := client.New(nc, client.Options{Via: "retention", Brief: true, Log: log})
	if err == nil {
		go func() {
			defer c.Close()
			retention.Run(ctx, c, cfg.Owner.Pool, cfg.Retention.Age.Std(), log)
		}()
	}
	return err
}
