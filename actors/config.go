package actors

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/policy"
	"github.com/belay/belay/internal/workspace"
)

// Config sets up an [Owner]. A limit or duration left zero takes the default
// that docs/configuration.md gives.
type Config struct {
	Pool    string
	Version string
	// Solo says that the owner is on an embedded server and has its folder to itself,
	// so a holder that it has never heard from is dead and needs no grace.
	Solo bool

	Drivers      map[string]agents.Driver
	DefaultAgent string
	// Guarded lists, for each agent, the models whose choice must be confirmed.
	Guarded map[string][]string

	Roots workspace.Roots
	// Worktrees gives each new session a git worktree.
	Worktrees bool
	Policy    policy.Policy
	// Budget is each new session's.
	Budget events.Budget

	MaxSessions, MaxAgents, MaxTakeovers, MaxQueue, MaxTurnOutput int

	AgentIdle, AgentSilence, ReleaseAfter, TakeoverGrace, GateTimeout, GrantDuration time.Duration

	// Restored is when the store was last restored from a backup, or zero.
	Restored time.Time

	Log *slog.Logger
	// OnCommit sees each commit once it is stored. It must be quick.
	OnCommit func(c events.Commit, took time.Duration)
	// Now is the clock for all that sessions decide. Liveness uses the real one.
	Now func() time.Time
}

func (c Config) withDefaults() Config {
	c.Pool = cmp.Or(c.Pool, "default")
	c.MaxSessions, c.MaxAgents, c.MaxTakeovers = cmp.Or(c.MaxSessions, 10000), cmp.Or(c.MaxAgents, 8), cmp.Or(c.MaxTakeovers, 32)
	c.AgentIdle, c.ReleaseAfter = cmp.Or(c.AgentIdle, 10*time.Minute), cmp.Or(c.ReleaseAfter, time.Minute)
	c.TakeoverGrace, c.Log = cmp.Or(c.TakeoverGrace, 5*time.Second), cmp.Or(c.Log, slog.Default())
	if c.OnCommit == nil {
		c.OnCommit = func(events.Commit, time.Duration) {}
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

func (c Config) rules() decide.Rules {
	return decide.Rules{
		Policy: c.Policy, Guarded: c.Guarded, MaxQueue: cmp.Or(c.MaxQueue, 256), MaxTurnOutput: cmp.Or(c.MaxTurnOutput, 128<<20),
		GateTimeout: cmp.Or(c.GateTimeout, time.Hour), GrantDuration: cmp.Or(c.GrantDuration, 30*time.Minute),
		Silence: cmp.Or(c.AgentSilence, 10*time.Minute), Restored: c.Restored,
	}
}
