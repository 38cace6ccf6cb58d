package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/server/awake"
	"github.com/belay/belay/internal/tally"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/streams"
)

// provisionPatience covers a cluster that is still electing its first leaders.
const provisionPatience = time.Minute

// RunOwner runs one owner on the configured NATS, until it is told to stop and has drained.
func RunOwner(signals Signals, cfg *config.Config, log *slog.Logger) error {
	return finish(runOwner(signals, cfg, log))
}

func runOwner(signals Signals, cfg *config.Config, log *slog.Logger) (*successor, error) {
	guard, signals := newGuard(signals, waitsForRepair, log)
	reloads := newReloader(signals, cfg, log)
	before := takeHandover()
	roster, err := NewRoster(cfg)
	if err != nil {
		return nil, err
	}
	web, err := listen(cfg.Owner.Listen, before, log)
	if err != nil {
		return nil, err
	}
	defer web.close()
	// It is alive while it waits for NATS, and a supervisor must be able to tell.
	var started atomic.Pointer[runningOwner]
	web.serve(cfg.Limits, func(ctx context.Context) error {
		if owner := started.Load(); owner != nil {
			return owner.ready(ctx)
		}
		return cmp.Or(guard.damaged(), errors.New("the owner is waiting for NATS"))
	})
	nc, err := dial(signals.Stop, cfg, "belay owner", log)
	if nc == nil {
		return nil, err
	}
	defer nc.Close()
	defer guard.close()

	if nc.ConnectedClusterName() != "" && cfg.NATS.Replicas < 3 {
		log.Warn("NATS is a cluster, but new streams will not survive the loss of a node; set nats.replicas = 3",
			"replicas", cfg.NATS.Replicas)
	}
	owner, err := startOwner(signals.Stop, nc, ownerSetup{
		cfg: cfg, roster: roster, log: log, metrics: web.metrics, awake: sleepGuard(log), before: before, guard: guard,
	})
	if err != nil {
		return nil, ignoreIfStopped(signals.Stop, err)
	}
	defer owner.close()
	ix, err := startIndex(nc, cfg, ownerProgram, "", log)
	if err != nil {
		return nil, err
	}
	defer ix.Close()
	started.Store(owner)
	log.Info("the owner is ready", "owner", owner.ID(), "pool", cfg.Owner.Pool, "agent", roster.Default, "url", web.url)
	next := reloads.await(func() error { return owner.awaitUnpinned(signals) })
	if next == nil {
		return nil, owner.shutDown(signals)
	}
	next.takeSocket(web)
	owner.suspend(signals, next)
	return next, nil
}

type ownerSetup struct {
	cfg     *config.Config
	roster  Roster
	log     *slog.Logger
	metrics prometheus.Registerer
	awake   *awake.Guard // may be nil
	// dataDir is kept from agents; workspace is the default one, else the current folder.
	dataDir, workspace string
	// embedded is the address of the server in this process, if there is one.
	embedded process.NATS
	before   handover
	guard    *guard
	// onAdopt, if set, hears of each turn that is adopted.
	onAdopt func(events.Summary)
}

type runningOwner struct {
	*actors.Owner
	store      *streams.Store
	nc         *nats.Conn
	setup      ownerSetup
	runners    *process.Spawner
	traces     *ownerTraces
	allowSleep func()
}

// provision makes a store ready for owners and edges.
func provision(ctx context.Context, nc *nats.Conn, cfg *config.Config, guard *guard) error {
	store, err := streams.New(nc, provisionPatience)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.ProvisionShards(ctx, cfg.NATS.Replicas, int(cfg.NATS.Shards)); err != nil {
		return err
	}
	if err := guard.admit(nc, keepsLedger); err != nil {
		return err
	}
	if err := CheckScopes(ctx, store, cfg); err != nil {
		return err
	}
	if err := recordPolicy(ctx, store, cfg); err != nil {
		return err
	}
	if err := tally.Publish(ctx, store, cfg.Owner.Pool, cfg.Caps.Resolve()); err != nil {
		return err
	}
	return directory.New(store).Seed(ctx, cfg.Users.List())
}

func startOwner(ctx context.Context, nc *nats.Conn, s ownerSetup) (*runningOwner, error) {
	if err := provision(ctx, nc, s.cfg, s.guard); err != nil {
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
	traces, err := s.startTraces(store)
	if err != nil {
		store.Close()
		return nil, err
	}
	s.guard.watch(store, keepsLedger)
	runners := s.spawner()
	watch := newWatch(s.log, s.metrics)
	cfg := s.actorsConfig()
	cfg.Restored = restored
	cfg.Processes = runners
	cfg.OnCommit = pokeOnTurns(s.awake, watch.commit)
	if traces.Tracer != nil {
		cfg.OnTrace = traces.Observe
	}
	cfg.OnAdopt = func(session events.Summary) {
		s.log.Info("adopted a running turn", "session", session.ID, "generation", session.Turns)
		if s.onAdopt != nil {
			s.onAdopt(session)
		}
	}
	watchSpending(&cfg, s.metrics)
	owner, err := actors.Start(store, cfg)
	if err != nil {
		traces.close()
		store.Close()
		return nil, err
	}
	watch.gauges(owner)
	return &runningOwner{
		Owner:      owner,
		store:      store,
		nc:         nc,
		setup:      s,
		runners:    runners,
		traces:     traces,
		allowSleep: stayAwake(s.awake, owner),
	}, nil
}

// ready puts the store's reasons first, since they say more than a slow commit does.
func (o *runningOwner) ready(ctx context.Context) error {
	return cmp.Or(o.setup.guard.ready(ctx), o.Ready())
}

func (s ownerSetup) spawner() *process.Spawner {
	servers := s.embedded
	if servers.URL == "" {
		servers.Servers = s.cfg.NATS.Servers()
	}
	spawner := process.NewSpawner(s.roster.inRunners, servers, s.dataDir, s.log)
	spawner.Inherit(s.before.Runners)
	return spawner
}

func (s ownerSetup) fileSettings() runner.FileSettings {
	o := s.cfg.Owner
	files := runner.FileSettings{Git: workspace.Options{Filters: o.GitFilters, Copy: o.CopyFiles}, Setup: o.Setup}
	files.Git.Sandbox = s.roster.gitSandbox()
	dir := o.TreesDir
	if dir == "" {
		data, err := config.DataDir(s.dataDir)
		if err != nil {
			s.log.Warn("no changes to files are tracked, for want of a home folder; set owner.trees_dir")
			return files
		}
		dir = filepath.Join(data, "trees")
	}
	// Even with nothing tracked, a deleted session's old trees are removed.
	files.Store = trees.Store{
		Dir:   cmp.Or(workspace.Resolve(dir, []string{dir})[0].Resolved, dir),
		Limit: int64(o.TreesLimit),
	}
	files.Track = o.TrackChanges != "never"
	files.Always = o.TrackChanges == "always"
	return files
}

func (s ownerSetup) actorsConfig() actors.Config {
	if s.workspace == "" {
		s.workspace, _ = os.Getwd() // without one, a session must name its folder
	}
	guarded := map[string][]string{}
	for name, agent := range s.cfg.Agents {
		guarded[name] = agent.GuardedModels
	}
	o := s.cfg.Owner
	approvals := s.cfg.Approvals
	files := s.fileSettings()
	rules := s.cfg.Policy(s.dataDir)
	if files.Store.Dir != "" {
		rules.Protected = append(rules.Protected, files.Store.Dir)
	}
	files.Store.Exclude = rules.Protected
	files.Sensitive = rules.Sensitive
	files.Home = rules.Home
	return actors.Config{
		Pool:          o.Pool,
		Version:       version.String(),
		Solo:          s.embedded.URL != "",
		Predecessor:   s.before.Owner,
		Drivers:       s.roster.Drivers,
		DefaultAgent:  s.roster.Default,
		Guarded:       guarded,
		AgentsOff:     s.roster.Off,
		Users:         o.Users,
		Reviewers:     approvals.Reviewers,
		Roots:         workspace.Roots{Allowed: o.Workspaces, Default: s.workspace},
		Worktrees:     o.Isolation == "worktree",
		Files:         files,
		Policy:        rules,
		Budget:        approvals.Budget(),
		Prices:        s.cfg.PriceList(),
		Caps:          s.cfg.Caps.Resolve(),
		MaxSessions:   o.MaxSessions,
		MaxAgents:     o.MaxAgents,
		SpareAgents:   cmp.Or(o.SpareAgents, -1),
		MaxTakeovers:  o.MaxTakeovers,
		MaxQueue:      s.cfg.Limits.Queue,
		MaxTurnOutput: int(s.cfg.Limits.TurnOutput),
		AdoptWithin:   o.AdoptWithin.Std(),
		AgentIdle:     o.AgentIdle.Std(),
		AgentSilence:  o.AgentSilence.Std(),
		ReleaseAfter:  o.ReleaseAfter.Std(),
		TakeoverGrace: o.TakeoverGrace.Std(),
		GateTimeout:   approvals.GateTimeout.Std(),
		GrantDuration: approvals.GrantDuration.Std(),
		Log:           s.log,
	}
}
