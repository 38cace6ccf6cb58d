// Package config reads Belay's configuration file. docs/configuration.md is the
// reference, and a test holds it to these types.
//
// go-toml parses the file, but values are bound here: its own errors name Go
// types, where people need the key, the line and the fix.
//
// To add a section, add a field with a toml tag. The tag is:"path" makes a
// string absolute, is:"zero" lets a number, size or duration be 0, and oneof:"a,b"
// lists a string's values. A validate method checks anything else.
package config

import (
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/policy"
)

// Config is the whole configuration, with defaults filled in.
type Config struct {
	// Path is the file's absolute path, or "" if there is none.
	Path string `toml:"-"`

	NATS      NATS             `toml:"nats"`
	Owner     Owner            `toml:"owner"`
	Agents    map[string]Agent `toml:"agents"`
	Users     Users            `toml:"users"`
	Approvals Approvals        `toml:"approvals"`
	Commands  Commands         `toml:"commands"`
	Limits    Limits           `toml:"limits"`
	Log       Log              `toml:"log"`

	Web       Web                 `toml:"web"`
	Chat      Chat                `toml:"chat"`
	Slack     Slack               `toml:"slack"`
	Telegram  Telegram            `toml:"telegram"`
	Discord   Discord             `toml:"discord"`
	Routes    map[string]Route    `toml:"routes"`
	Schedules map[string]Schedule `toml:"schedules"`
	Retention Retention           `toml:"retention"`

	secretFiles []string
}

// NATS says how to reach the store. An empty URL means the embedded server.
type NATS struct {
	URL      string `toml:"url"`
	Replicas int    `toml:"replicas"`
	User     string `toml:"user"`
	Password Secret `toml:"password"`
	// Credentials is the path of a NATS .creds file.
	Credentials string `toml:"credentials" is:"path"`
	TLSCA       string `toml:"tls_ca" is:"path"`
	TLSCert     string `toml:"tls_cert" is:"path"`
	TLSKey      string `toml:"tls_key" is:"path"`
	// MaxStore caps the embedded store. Zero leaves that to the disk.
	MaxStore Size `toml:"max_store" is:"zero"`
}

// Owner configures the process that runs sessions.
type Owner struct {
	Pool       string   `toml:"pool"`
	Workspaces []string `toml:"workspaces" is:"path"`
	Agent      string   `toml:"agent"`
	// Isolation is "worktree", or else "" or "none".
	Isolation     string   `toml:"isolation" oneof:",none,worktree"`
	Listen        string   `toml:"listen"`
	MaxAgents     int      `toml:"max_agents"`
	MaxSessions   int      `toml:"max_sessions"`
	MaxTakeovers  int      `toml:"max_takeovers"`
	AgentIdle     Duration `toml:"agent_idle"`
	AgentSilence  Duration `toml:"agent_silence"`
	ReleaseAfter  Duration `toml:"release_after"`
	TakeoverGrace Duration `toml:"takeover_grace"`
	DrainTimeout  Duration `toml:"drain_timeout"`
}

// Approvals holds the operator's part of the approval policy.
type Approvals struct {
	GateTimeout      Duration      `toml:"gate_timeout"`
	GrantDuration    Duration      `toml:"grant_duration"`
	Never            []string      `toml:"never"`
	SensitivePaths   []string      `toml:"sensitive_paths"`
	SeparateApprover bool          `toml:"separate_approver"`
	BudgetTokens     int64         `toml:"budget_tokens" is:"zero"`
	BudgetCost       float64       `toml:"budget_cost" is:"zero"`
	Rules            []policy.Rule `toml:"rules"`
}

// Budget is what a new session may spend before it asks.
func (a Approvals) Budget() events.Budget {
	return events.Budget{Tokens: a.BudgetTokens, Cost: a.BudgetCost}
}

// Commands changes the command registry. After loading, names are in lower
// case and have no slash.
type Commands struct {
	Disabled []string           `toml:"disabled"`
	Custom   map[string]Command `toml:"custom"`
}

// Command is a prompt template, in which {args} stands for the arguments.
type Command struct {
	Description string `toml:"description"`
	Prompt      string `toml:"prompt"`
}

// Limits bounds what people and agents may send.
type Limits struct {
	Prompt      Size `toml:"prompt"`
	Attachment  Size `toml:"attachment"`
	Attachments int  `toml:"attachments"`
	Queue       int  `toml:"queue"`
	ACPLine     Size `toml:"acp_line"`
	TurnOutput  Size `toml:"turn_output"`
}

// Retention configures the deletion of idle sessions.
type Retention struct {
	// Age is how long a session may be idle. Zero keeps every session for good.
	Age Duration `toml:"age" is:"zero"`
}

// Log configures diagnostics.
type Log struct {
	Level  string `toml:"level" oneof:"debug,info,warn,error"`
	Format string `toml:"format" oneof:"text,json"`
}

func defaults() *Config {
	const second, minute = Duration(time.Second), Duration(time.Minute)
	return &Config{
		NATS: NATS{Replicas: 1},
		Owner: Owner{
			Pool: "default", MaxAgents: 8, MaxSessions: 10_000, MaxTakeovers: 32,
			AgentIdle: 10 * minute, AgentSilence: 10 * minute, ReleaseAfter: minute,
			TakeoverGrace: 5 * second, DrainTimeout: 30 * second,
		},
		Approvals: Approvals{GateTimeout: 60 * minute, GrantDuration: 30 * minute},
		Limits:    Limits{Prompt: 4 << 20, Attachment: 25 << 20, Attachments: 20, Queue: 256, ACPLine: 64 << 20, TurnOutput: 128 << 20},
		Log:       Log{Level: "info", Format: "text"},
		Web:       defaultWeb(),
		Chat:      defaultChat(),
	}
}
