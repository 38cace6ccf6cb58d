package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/push"
	"github.com/belay/belay/internal/edges/webhook"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
)

// The functions here are --check. Each tries all of a program's start that does
// not need its socket or change its store, and returns a [*config.Error] if any of it fails.

// Check is for `belay up`.
func (u Up) Check() error {
	_, err := NewRosterHiding(u.Config, u.DataDir)
	return configError(err, checkEdges(u.Config, u.edgeKinds()), checkOwnerAndUsers(u.Config, u.DataDir))
}

// CheckOwner is for an owner.
func CheckOwner(cfg *config.Config) error {
	_, err := NewRoster(cfg)
	return configError(err, needNATS(cfg), checkOwnerAndUsers(cfg, ""))
}

// CheckEdges is for edges of some kinds.
func CheckEdges(cfg *config.Config, kinds []string) error {
	return configError(checkEdges(cfg, kinds), needNATS(cfg), checkShared(cfg, takeHandover()))
}

func configError(errs ...error) error {
	if err := errors.Join(errs...); err != nil {
		return &config.Error{Err: err}
	}
	return nil
}

func needNATS(cfg *config.Config) error {
	if cfg.NATS.URL == "" {
		return &config.Error{
			File: cfg.Path,
			Err:  errors.New("nats.url is not set; to run on embedded NATS, use `belay up`"),
		}
	}
	return nil
}

func checkEdges(cfg *config.Config, kinds []string) error {
	_, err := commands.New(cfg.Commands)
	errs := []error{err}
	if cfg.Web.TLSCert != "" {
		_, err := loadCertificate(cfg.Web)
		errs = append(errs, err)
	}
	if slices.Contains(kinds, "web") {
		_, err := cfg.Web.OIDC.ClientSecret.Resolve()
		errs = append(errs, err)
	}
	for _, kind := range kinds {
		if platform, ok := platformKinds[kind]; ok {
			_, err := platform.openConfigured(kind, cfg, slog.New(slog.DiscardHandler))
			errs = append(errs, err)
		}
	}
	if slices.Contains(kinds, "webhook") {
		routes, schedules, err := webhook.Load(cfg)
		errs = append(errs, err, webhook.CheckSecrets(routes, schedules))
	}
	if slices.Contains(kinds, "web") && cfg.Web.Push {
		_, err := push.Allowed(cfg.Web.PushAllow)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// checkOwnerAndUsers adds, for a reload, the parts of an owner's start that the running store could refuse.
func checkOwnerAndUsers(cfg *config.Config, dataDir string) error {
	before := takeHandover()
	if err := checkTraces(cfg); err != nil {
		return err
	}
	if err := cfg.CheckScopes(); err != nil {
		return err
	}
	namesUsers := len(cfg.Users) > 0 || cfg.ScopesUsers()
	if err := checkShared(cfg, before); err != nil || !before.reloaded() || !namesUsers {
		return err
	}
	var nc *nats.Conn
	var err error
	if cfg.NATS.URL == "" {
		nc, _, err = connect.Local(dataDir)
	} else {
		nc, err = connect.Configured(cfg.NATS.Servers(), "belay check")
	}
	if err != nil {
		return err
	}
	defer nc.Close()
	store, err := streams.New(nc, 0)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := CheckScopes(context.Background(), store, cfg); err != nil {
		return err
	}
	return directory.New(store).CheckSeed(context.Background(), cfg.Users.List())
}

func checkShared(cfg *config.Config, before handover) error {
	now := fixedSettings(cfg)
	for _, key := range slices.Sorted(maps.Keys(before.Fixed)) {
		if value, known := now[key]; known && value != before.Fixed[key] {
			return fmt.Errorf("%s has changed, and that needs a restart", key)
		}
	}
	if cfg.NATS.URL == "" {
		return nil
	}
	nc, err := connect.Configured(cfg.NATS.Servers(), "belay check")
	if err == nil {
		nc.Close()
	}
	if connect.Away(err) && !before.reloaded() {
		return nil // a start would wait for it, but a reload would leave its turns waiting
	}
	return err
}

// fixedSettings are those that running turns or the kept socket depend on.
func fixedSettings(cfg *config.Config) map[string]string {
	return map[string]string{
		"whether nats.url is set": strconv.FormatBool(cfg.NATS.URL != ""),
		"nats.replicas":           strconv.Itoa(cfg.NATS.Replicas),
		"nats.shards":             strconv.Itoa(int(cfg.NATS.Shards)),
		"owner.pool":              cfg.Owner.Pool,
		"owner.listen":            cfg.Owner.Listen,
	}
}
