package config

import (
	"time"

	"github.com/belay/belay/events"
)

// Chat configures what all chat platforms share.
type Chat struct {
	// NotifyAfter is how long a gate waits before it goes to the creator's direct messages.
	NotifyAfter   Duration `toml:"notify_after"`
	BatchQuiet    Duration `toml:"batch_quiet"`
	BatchWait     Duration `toml:"batch_wait"`
	ErrorDebounce Duration `toml:"error_debounce"`
	// LongReply is how many messages a reply may fill before the rest becomes a file.
	LongReply int `toml:"long_reply"`
}

func defaultChat() Chat {
	return Chat{
		NotifyAfter:   Duration(30 * time.Second),
		BatchQuiet:    Duration(1500 * time.Millisecond),
		BatchWait:     Duration(10 * time.Second),
		ErrorDebounce: Duration(time.Minute),
		LongReply:     6,
	}
}

// Transcribe names the service that turns voice notes into text. There is none unless it has a model.
type Transcribe struct {
	BaseURL string `toml:"base_url"`
	APIKey  Secret `toml:"api_key"`
	Model   string `toml:"model"`
}

func (t *Transcribe) validate(at key) *fault {
	switch {
	case t.Model == "":
		return bad(at, `has no model; add one like model = "whisper-1"`)
	case t.BaseURL != "" && !isHTTP(t.BaseURL):
		return bad(at.with("base_url"), `is not an HTTP address; write it like "http://127.0.0.1:8000/v1"`)
	case t.BaseURL == "" && t.APIKey.IsZero():
		return bad(at, `names no service; add api_key = "env:OPENAI_API_KEY" for OpenAI's, or the base_url of another`)
	}
	return nil
}

// ChatEdge is embedded in each platform's section: the keys that the engine reads.
type ChatEdge struct {
	ChatChannel
	// Channels overrides those keys, by the chat's id.
	Channels map[string]ChatChannel `toml:"channels"`
	// Groups gives a role to the members of a group, by the group's id.
	Groups map[string]ChatGroup `toml:"groups"`
}

// ChatChannel says what a session that starts in a chat is like.
type ChatChannel struct {
	Agent string `toml:"agent"`
	// Workspace is a folder on the owner, so it is left as written.
	Workspace string `toml:"workspace"`
	Pool      string `toml:"pool"`
	Runner    string `toml:"runner"`
	Tools     string `toml:"tools" oneof:"compact,quiet"`
}

// ChatGroup is what a Slack user group or a Discord role confers.
type ChatGroup struct {
	Role events.Role `toml:"role" oneof:"viewer,driver,approver,admin"`
}

func (g ChatGroup) validate(at key) *fault {
	if g.Role == "" {
		return bad(at, `has no role; add role = "viewer", "driver", "approver" or "admin"`)
	}
	return nil
}
