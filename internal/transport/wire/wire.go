// Package wire is what the HTTP API's server and its Go client agree on: the
// bodies that package events lacks, and a connection that retries.
package wire

import (
	"reflect"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config/setting"
	"github.com/belay/belay/recovery"
)

const (
	// ViaHeader names the client's surface for the log.
	ViaHeader = "Belay-Via"
	// Heartbeat is the longest that a stream is silent.
	Heartbeat = 10 * time.Second
	// MaxWait is the longest that one request waits for a receipt.
	MaxWait = 10 * time.Minute
	// MinWatch is the least wait in which an edge watches for a command's ending as it stores it.
	MinWatch = recovery.Glance
)

// Stages are the values of the parameter until.
var Stages = [...]string{recovery.Stored: "stored", recovery.Decided: "decided", recovery.Settled: "settled"}

// Problem is an error, in the form of RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Winner is the answer that came first.
	Winner *events.Resolution `json:"winner,omitempty"`
	// Receipt is that of the refused command, or of the first one with its id.
	Receipt *events.Receipt `json:"receipt,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// Unwrap lets a problem match the catalogue of errors.
func (p *Problem) Unwrap() error {
	return &events.Error{Code: p.Code, Message: p.Detail, Winner: p.Winner}
}

// Me is the caller, and what the edge holds them to.
type Me struct {
	User   string      `json:"user"`
	UserID string      `json:"user_id,omitempty"`
	Role   events.Role `json:"role"`
	Token  string      `json:"token_id"`
	Pool   string      `json:"pool"`
	Limits Limits      `json:"limits"`
	// Commands is the operator's part of the command registry.
	Commands setting.Commands `json:"commands"`
	Version  string           `json:"version"`
}

// Limits bounds one prompt.
type Limits struct {
	PromptBytes     int `json:"prompt_bytes"`
	AttachmentBytes int `json:"attachment_bytes"`
	Attachments     int `json:"attachments"`
}

// Open finds or creates a session.
type Open struct {
	Name      string        `json:"name,omitempty"`
	Key       string        `json:"key,omitempty"`
	Agent     string        `json:"agent,omitempty"`
	Workspace string        `json:"workspace,omitempty"`
	Pool      string        `json:"pool,omitempty"`
	OnLost    events.OnLost `json:"on_lost,omitempty"`
	// The rest are as in [events.Spec].
	OwnFolder  bool             `json:"own_folder,omitempty"`
	Unattended bool             `json:"unattended,omitempty"`
	Isolation  events.Isolation `json:"isolation,omitempty"`
	Base       string           `json:"base,omitempty"`
	Runner     string           `json:"runner,omitempty"`
}

// Fork asks for a copy of a session.
type Fork struct {
	InputID string `json:"input_id,omitempty"`
	Name    string `json:"name,omitempty"`
	// Turn, if set, is the last that the fork has, with that turn's files.
	Turn uint64 `json:"turn,omitempty"`
}

// Grants is a list of live grants.
type Grants struct {
	Grants []events.Grant `json:"grants"`
}

// Command is the part of [events.Command] that a token's holder may choose. It
// lacks the principal, and whatever makes Belay send output somewhere else.
type Command struct {
	Kind       events.Kind    `json:"kind"`
	InputID    string         `json:"input_id,omitempty"`
	Generation uint64         `json:"generation,omitempty"`
	Revision   uint64         `json:"revision,omitempty"`
	Prompt     *events.Prompt `json:"prompt,omitempty"`
	Yes        bool           `json:"yes,omitempty"`
	Answer     *events.Answer `json:"answer,omitempty"`
	Change     *events.Change `json:"change,omitempty"`
	Confirm    bool           `json:"confirm,omitempty"`
	Target     string         `json:"target,omitempty"`
	Count      int            `json:"count,omitempty"`
	Reason     string         `json:"reason,omitempty"`
	Files      bool           `json:"files,omitempty"`
	Turn       uint64         `json:"turn,omitempty"`
	Message    string         `json:"message,omitempty"`
}

// Whole is the command, still without its principal.
func (c Command) Whole() events.Command {
	return events.Command{
		Kind: c.Kind, InputID: c.InputID, Generation: c.Generation, Revision: c.Revision, Prompt: c.Prompt, Yes: c.Yes,
		Answer: c.Answer, Change: c.Change, Confirm: c.Confirm, Target: c.Target, Count: c.Count, Reason: c.Reason,
		Files: c.Files, Turn: c.Turn, Message: c.Message,
	}
}

// CommandOf refuses a command that would lose something on the way.
func CommandOf(c events.Command) (Command, error) {
	part := Command{
		Kind: c.Kind, InputID: c.InputID, Generation: c.Generation, Revision: c.Revision, Prompt: c.Prompt, Yes: c.Yes,
		Answer: c.Answer, Change: c.Change, Confirm: c.Confirm, Target: c.Target, Count: c.Count, Reason: c.Reason,
		Files: c.Files, Turn: c.Turn, Message: c.Message,
	}
	// The edge sets these itself.
	c.By = events.Principal{}
	c.Sent = time.Time{}
	c.Hash = ""
	c.Trace = nil
	if !reflect.DeepEqual(part.Whole(), c) {
		return Command{}, events.ErrUnsupported.With(
			"saying where a session's output is delivered needs a connection to NATS")
	}
	return part, nil
}
