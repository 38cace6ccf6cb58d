package actors

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/streams"
)

// Config sets up an [Owner]. A limit or duration left zero takes the default
// that docs/configuration.md gives.
type Config struct {
	Pool    string
	Version string
	// Solo says that the owner is on an embedded server and has its folder to itself,
	// so a holder that it has never heard from is dead and needs no grace.
	Solo bool

	// Predecessor is an owner that was suspended for this one, and so needs no grace.
	Predecessor string

	// Processes, if set, starts runners that outlive the owner by AdoptWithin.
	// Any agent that it does not run uses its driver here, inside the owner.
	Processes    Processes
	AdoptWithin  time.Duration
	Drivers      map[string]agents.Driver
	DefaultAgent string
	// Guarded lists, for each agent, the models whose choice must be confirmed.
	Guarded map[string][]string
	// AgentsOff are not among Drivers. They are named so that a refusal can say why.
	AgentsOff []string
	// Users, if there are any, are all who may run agents here, besides admins.
	// Reviewers answer the gates that a prompter may not.
	Users, Reviewers []string

	Roots workspace.Roots
	// Worktrees gives a git worktree to each new session that does not choose.
	Worktrees bool
	Files     runner.FileSettings
	Policy    policy.Policy
	// Budget is each new session's.
	Budget events.Budget
	Prices spending.Prices
	Caps   spending.Caps

	MaxSessions, MaxAgents, MaxTakeovers, MaxQueue, MaxTurnOutput int
	// SpareAgents are places beyond MaxAgents, for a user or route that holds none.
	// A negative number means no such places.
	SpareAgents int

	AgentIdle, AgentSilence, ReleaseAfter, TakeoverGrace, GateTimeout, GrantDuration time.Duration

	// Restored is when the store was last restored or repaired, or zero.
	Restored time.Time

	Log *slog.Logger
	// OnCommit sees each commit once it is stored. It must be quick.
	OnCommit func(c events.Commit, took time.Duration)
	// OnTrace, if set, has the log keep each input's [events.Trace], and sees each commit once it
	// is stored. The state may be ahead of the commit, and must not be kept. It must be quick.
	OnTrace func(streams.Record, *events.State)
	// OnAdopt hears of each turn that goes on after a takeover. It must be quick.
	OnAdopt func(events.Summary)
	// OnUsage sees each report once it is stored, and OnCap each refusal or stop by a cap. They must be quick.
	OnUsage func(agent string, report events.UsageAdded)
	OnCap   func(spending.Standing)
	// Now is the clock for all that sessions decide. Liveness uses the real one.
	Now func() time.Time

	// trace lets a test kill the owner at each step that a crash could fall between.
	trace func(step)
}

func (c Config) withDefaults() Config {
	c.Pool = cmp.Or(c.Pool, "default")
	c.MaxSessions = cmp.Or(c.MaxSessions, 10000)
	c.MaxAgents = cmp.Or(c.MaxAgents, 8)
	c.SpareAgents = cmp.Or(c.SpareAgents, 2)
	c.MaxTakeovers = cmp.Or(c.MaxTakeovers, 32)
	c.AgentIdle = cmp.Or(c.AgentIdle, 10*time.Minute)
	c.ReleaseAfter = cmp.Or(c.ReleaseAfter, time.Minute)
	c.TakeoverGrace = cmp.Or(c.TakeoverGrace, 5*time.Second)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.OnCommit == nil {
		c.OnCommit = func(events.Commit, time.Duration) {}
	}
	if c.OnAdopt == nil {
		c.OnAdopt = func(events.Summary) {}
	}
	if c.OnUsage == nil {
		c.OnUsage = func(string, events.UsageAdded) {}
	}
	if c.OnCap == nil {
		c.OnCap = func(spending.Standing) {}
	}
	if c.Processes == nil {
		c.Processes = noProcesses{}
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

func (c Config) rules() decide.Rules {
	return decide.Rules{
		Policy:        c.Policy,
		Access:        c.access(),
		Guarded:       c.Guarded,
		MaxQueue:      cmp.Or(c.MaxQueue, 256),
		MaxTurnOutput: cmp.Or(c.MaxTurnOutput, 128<<20),
		GateTimeout:   cmp.Or(c.GateTimeout, time.Hour),
		GrantDuration: cmp.Or(c.GrantDuration, 30*time.Minute),
		Silence:       cmp.Or(c.AgentSilence, 10*time.Minute),
		Restored:      c.Restored,
		Traces:        c.OnTrace != nil,
		Prices:        c.Prices,
		Caps:          c.Caps,
	}
}

type step string

const (
	beforeFrame  step = "before a frame"
	afterFrame   step = "after a frame"
	beforeCommit step = "before a commit"
	afterCommit  step = "after a commit"
	beforeOrder  step = "before an order"
	afterOrder   step = "after an order"
)

func (o *Owner) trace(at step) {
	if o.cfg.trace != nil {
		o.cfg.trace(at)
	}
}
