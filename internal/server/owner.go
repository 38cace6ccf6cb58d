package server

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/directory"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/streams"
)

// provisionPatience covers a cluster that is still electing its first leaders.
const provisionPatience = time.Minute

// RunOwner runs one owner on the configured NATS, until it is told to stop and has drained.
func RunOwner(signals Signals, cfg *config.Config, log *slog.Logger) error {
	roster, err := NewRoster(cfg)
	if err != nil {
		return err
	}
	web, err := listen(cfg.Owner.Listen, log)
	if err != nil {
		return err
	}
	defer web.close()
	// It is alive while it waits for NATS, and a supervisor must be able to tell.
	var started atomic.Pointer[runningOwner]
	web.serve(func(context.Context) error {
		if owner := started.Load(); owner != nil {
			return owner.Ready()
		}
		return errors.New("the owner is waiting for NATS")
	})
	nc, err := dial(signals.Stop, cfg, "belay owner", log)
	if nc == nil {
		return err
	}
	defer nc.Close()

	if nc.ConnectedClusterName() != "" && cfg.NATS.Replicas < 3 {
		log.Warn("NATS is a cluster, but new streams will not survive the loss of a node; set nats.replicas = 3", "replicas", cfg.NATS.Replicas)
	}
	owner, err := startOwner(signals.Stop, nc, ownerSetup{cfg: cfg, roster: roster, log: log, metrics: web.metrics, awake: sleepGuard(log)})
	if err != nil {
		return ignoreIfStopped(signals.Stop, err)
	}
	started.Store(owner)
	log.Info("the owner is ready", "owner", owner.ID(), "pool", cfg.Owner.Pool, "agent", roster.Default, "url", web.url)
	<-signals.Stop.Done()
	return owner.drain(signals)
}

type ownerSetup struct {
	cfg     *config.Config
	roster  Roster
	log     *slog.Logger
	metrics prometheus.Registerer
	awake   *awake.Guard // may be nil
	// dataDir is kept from agents; workspace is the default one, else the current folder.
	dataDir, workspace string
	solo               bool
}

type runningOwner struct {
	*actors.Owner
	store      *streams.Store
	setup      ownerSetup
	allowSleep func()
}

// provision makes a store ready for owners and edges.
func provision(ctx context.Context, nc *nats.Conn, cfg *config.Config) error {
	store, err := streams.New(nc, provisionPatience)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.Provision(ctx, cfg.NATS.Replicas); err != nil {
		return err
	}
	if err := store.CheckRestored(ctx); err != nil {
		return err
	}
	if err := recordPolicy(ctx, store, cfg); err != nil {
		return err
	}
	return directory.New(store).Seed(ctx, cfg.Users.List())
}

func startOwner(ctx context.Context, nc *nats.Conn, s ownerSetup) (*runningOwner, error) {
	if err := provision(ctx, nc, s.cfg); err != nil {
		return nil, err
	}
	if err := startRetention(ctx, nc, s.cfg, s.log); err != nil {
		return nil, err
	}
	store, err := streams.New(nc, 0)
	if err != nil {
		return nil, err
	}
	restored, err := store.RestoredAt(ctx)
	if err != nil {
		store.Close()
		return nil, err
	}
	if s.workspace == "" {
		s.workspace, _ = os.Getwd() // without one, a session must name its folder
	}
	guarded := map[string][]string{}
	for name, agent := range s.cfg.Agents {
		guarded[name] = agent.GuardedModels
	}
	o, approvals := s.cfg.Owner, s.cfg.Approvals
	watch := newWatch(s.log, s.metrics)
	owner, err := actors.Start(store, actors.Config{
		Pool: o.Pool, Version: version.String(), Solo: s.solo, Restored: restored,
		Drivers: s.roster.Drivers, DefaultAgent: s.roster.Default, Guarded: guarded,
		Roots: workspace.Roots{Allowed: o.Workspaces, Default: s.workspace}, Worktrees: o.Isolation == "worktree",
		Policy: s.cfg.Policy(s.dataDir), Budget: approvals.Budget(),
		MaxSessions: o.MaxSessions, MaxAgents: o.MaxAgents, MaxTakeovers: o.MaxTakeovers,
		MaxQueue: s.cfg.Limits.Queue, MaxTurnOutput: int(s.cfg.Limits.TurnOutput),
		AgentIdle: o.AgentIdle.Std(), AgentSilence: o.AgentSilence.Std(), ReleaseAfter: o.ReleaseAfter.Std(),
		TakeoverGrace: o.TakeoverGrace.Std(), GateTimeout: approvals.GateTimeout.Std(), GrantDuration: approvals.GrantDuration.Std(),
		Log: s.log, OnCommit: pokeOnTurns(s.awake, watch.commit),
	})
	if err != nil {
		store.Close()
		return nil, err
	}
	watch.gauges(owner)
	return &runningOwner{Owner: owner, store: store, setup: s, allowSleep: stayAwake(s.awake, owner)}, nil
}

func (o *runningOwner) drain(signals Signals) error {
	defer o.store.Close()
	defer o.allowSleep()
	timeout := o.setup.cfg.Owner.DrainTimeout
	if turns := o.Status().Turns; turns > 0 {
		o.setup.log.Warn("waiting for running turns to finish; signal again to cancel them", "turns", turns, "timeout", timeout.String())
	}
	ctx, cancel := context.WithTimeout(signals.Hurry, timeout.Std())
	defer cancel()
	return o.Drain(ctx)
}
