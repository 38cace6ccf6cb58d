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
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/config/setting"
)

// Config is the whole configuration, with defaults filled in.
type Config struct {
	// Path is the file's absolute path, or "" if there is none.
	Path string `toml:"-"`

	NATS      NATS             `toml:"nats"`
	Owner     Owner            `toml:"owner"`
	Agents    map[string]Agent `toml:"agents"`
	Runner    Runner           `toml:"runner"`
	Users     Users            `toml:"users"`
	Approvals Approvals        `toml:"approvals"`
	Commands  Commands         `toml:"commands"`
	Limits    Limits           `toml:"limits"`
	Log       Log              `toml:"log"`
	Traces    Traces           `toml:"traces"`
	Index     Index            `toml:"index"`

	Web        Web                 `toml:"web"`
	Chat       Chat                `toml:"chat"`
	Slack      Slack               `toml:"slack"`
	Telegram   Telegram            `toml:"telegram"`
	Discord    Discord             `toml:"discord"`
	Matrix     Matrix              `toml:"matrix"`
	Transcribe Transcribe          `toml:"transcribe"`
	Routes     map[string]Route    `toml:"routes"`
	Schedules  map[string]Schedule `toml:"schedules"`
	Retention  Retention           `toml:"retention"`

	Caps   Caps                   `toml:"caps"`
	Prices map[string]AgentPrices `toml:"prices"`

	secretFiles     []string
	secretVariables []string
}

// NATS says how to reach the store. An empty URL means the embedded server.
type NATS struct {
	URL      string     `toml:"url"`
	Replicas int        `toml:"replicas"`
	Shards   ShardCount `toml:"shards"`
	User     string     `toml:"user"`
	Password Secret     `toml:"password"`
	// Credentials is the path of a NATS .creds file.
	Credentials string `toml:"credentials" is:"path"`
	TLSCA       string `toml:"tls_ca" is:"path"`
	TLSCert     string `toml:"tls_cert" is:"path"`
	TLSKey      string `toml:"tls_key" is:"path"`
	// MaxStore caps the embedded store. Zero leaves that to the disk.
	MaxStore Size `toml:"max_store" is:"zero"`
}

// ShardCount is zero if it is not set. A new store then gets one shard, and any other keeps its number.
type ShardCount int

func (n ShardCount) String() string { return strconv.Itoa(max(int(n), 1)) }

// Servers is what it takes to connect.
func (n NATS) Servers() setting.Servers {
	return setting.Servers{
		URL:         n.URL,
		User:        n.User,
		Password:    n.Password.Source(),
		Credentials: n.Credentials,
		TLSCA:       n.TLSCA,
		TLSCert:     n.TLSCert,
		TLSKey:      n.TLSKey,
	}
}

// Owner configures the process that runs sessions.
type Owner struct {
	Pool       string   `toml:"pool"`
	Workspaces []string `toml:"workspaces" is:"path"`
	Agent      string   `toml:"agent"`
	// Users is nil if the pool is for everyone.
	Users []string `toml:"users"`
	// Isolation is "worktree", or else "" or "none".
	Isolation     string   `toml:"isolation" oneof:",none,worktree"`
	Listen        string   `toml:"listen"`
	MaxAgents     int      `toml:"max_agents"`
	SpareAgents   int      `toml:"spare_agents" is:"zero"`
	MaxSessions   int      `toml:"max_sessions"`
	MaxTakeovers  int      `toml:"max_takeovers"`
	AdoptWithin   Duration `toml:"adopt_within" is:"zero"`
	AgentIdle     Duration `toml:"agent_idle"`
	AgentSilence  Duration `toml:"agent_silence"`
	ReleaseAfter  Duration `toml:"release_after"`
	TakeoverGrace Duration `toml:"takeover_grace"`
	DrainTimeout  Duration `toml:"drain_timeout"`

	TrackChanges string `toml:"track_changes" oneof:"git,always,never"`
	// TreesDir is "" for the folder trees in the data folder.
	TreesDir   string   `toml:"trees_dir" is:"path"`
	TreesLimit Size     `toml:"trees_limit"`
	Setup      Script   `toml:"setup" is:"argv"`
	CopyFiles  []string `toml:"copy_files"`
	GitFilters []string `toml:"git_filters"`
}

// Script is a program and its arguments. The file may give a line for the shell instead.
type Script []string

func shellScript(line string) Script {
	switch {
	case strings.TrimSpace(line) == "":
		return nil
	case runtime.GOOS == "windows":
		return Script{"cmd", "/c", line}
	}
	return Script{"sh", "-c", line}
}

// Approvals holds the operator's part of the approval policy.
type Approvals struct {
	GateTimeout      Duration      `toml:"gate_timeout"`
	GrantDuration    Duration      `toml:"grant_duration"`
	Never            []string      `toml:"never"`
	SensitivePaths   []string      `toml:"sensitive_paths"`
	SeparateApprover bool          `toml:"separate_approver"`
	Reviewers        []string      `toml:"reviewers"`
	BudgetTokens     int64         `toml:"budget_tokens" is:"zero"`
	BudgetCost       float64       `toml:"budget_cost" is:"zero"`
	Rules            []policy.Rule `toml:"rules"`
}

// Budget is what a new session may spend before it asks.
func (a Approvals) Budget() events.Budget {
	return events.Budget{Tokens: a.BudgetTokens, Cost: a.BudgetCost}
}

type (
	// Commands changes the command registry.
	Commands = setting.Commands
	// Command is a prompt template.
	Command = setting.Command
)

// Limits bounds what people and agents may send.
type Limits struct {
	Prompt      Size `toml:"prompt"`
	Attachment  Size `toml:"attachment"`
	Attachments int  `toml:"attachments"`
	Queue       int  `toml:"queue"`
	ACPLine     Size `toml:"acp_line"`
	TurnOutput  Size `toml:"turn_output"`
	// Bodies is the memory for all the HTTP request bodies that one process holds at once.
	Bodies Size `toml:"bodies"`
}

// Retention configures the deletion of idle sessions and old records.
type Retention struct {
	// Age is how long a session may be idle. Zero keeps every session for good.
	Age Duration `toml:"age" is:"zero"`
	// Deliveries is how long a webhook's delivery is remembered, to know its repeats. Zero is for good.
	Deliveries Duration `toml:"deliveries" is:"zero"`
}

func (r *Retention) validate(at key) *fault {
	if r.Deliveries != 0 && r.Deliveries.Std() < time.Hour {
		return bad(at.with("deliveries"),
			`is %s, so a retry or a replay would run again; give at least "1h", like "30d"`, r.Deliveries)
	}
	return nil
}

// Index configures the index behind lists and search.
type Index struct {
	// Dir is "" for the folder index in the data folder or, outside `belay up`, for a temporary file.
	Dir string `toml:"dir" is:"path"`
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
			Pool: "default", MaxAgents: 8, SpareAgents: 2, MaxSessions: 10_000, MaxTakeovers: 32,
			AdoptWithin: 10 * minute, AgentIdle: 10 * minute, AgentSilence: 10 * minute, ReleaseAfter: minute,
			TakeoverGrace: 5 * second, DrainTimeout: 30 * second,
			TrackChanges: "git", TreesLimit: 2 << 30,
		},
		Approvals: Approvals{GateTimeout: 60 * minute, GrantDuration: 30 * minute},
		Limits: Limits{
			Prompt: 4 << 20, Attachment: 25 << 20, Attachments: 20, Queue: 256,
			ACPLine: 64 << 20, TurnOutput: 128 << 20, Bodies: 256 << 20,
		},
		Log:  Log{Level: "info", Format: "text"},
		Web:  defaultWeb(),
		Chat: defaultChat(),
		Caps: Caps{TimeZone: "UTC"},
	}
}
