package config

import (
	"strings"

	"github.com/belay/belay/events"
)

// Route configures one webhook. The webhook edge checks its paths, filters,
// templates and addresses, and fills in the defaults.
type Route struct {
	Scheme  string   `toml:"scheme" oneof:"github,gitlab,standard,svix,stripe,linear,chatwoot,bearer,hmac"`
	Secret  Secret   `toml:"secret"`
	Secrets []Secret `toml:"secrets"`
	// SignatureHeader is for the hmac and github schemes, and TimestampHeader for hmac.
	SignatureHeader string `toml:"signature_header"`
	TimestampHeader string `toml:"timestamp_header"`
	RateLimit       int    `toml:"rate_limit"`
	MaxBody         Size   `toml:"max_body"`
	MaxDepth        int    `toml:"max_depth"`

	Events     []string `toml:"events"`
	EventField string   `toml:"event_field"`
	Filters    any      `toml:"filters"`
	// SessionKeys holds paths, and lists of paths. It is nil if the file has none.
	SessionKeys []any    `toml:"session_keys"`
	IDFields    []string `toml:"id_fields"`
	Dedupe      string   `toml:"dedupe" oneof:"id,body"`
	Action
}

// Schedule configures one prompt that is sent at set times.
type Schedule struct {
	Cron         string   `toml:"cron"`
	TimeZone     string   `toml:"time_zone"`
	CatchUp      Duration `toml:"catch_up"`
	Conversation string   `toml:"conversation"`
	Action
}

// Action is what a route or a schedule does, and where the answer goes.
type Action struct {
	Prompt       string `toml:"prompt"`
	Instructions string `toml:"instructions"`
	Agent        string `toml:"agent"`
	// Workspace is a folder on the owner, so it is left as written.
	Workspace   string        `toml:"workspace"`
	Pool        string        `toml:"pool"`
	Runner      string        `toml:"runner"`
	OnLost      events.OnLost `toml:"on_lost" oneof:"discard,continue"`
	Gates       string        `toml:"gates" oneof:"deny,ask"`
	Mode        events.Mode   `toml:"mode" oneof:"plan,default,accept_edits,dont_ask"`
	DeliverOnly bool          `toml:"deliver_only"`

	Callback Callback    `toml:"callback"`
	GitHub   GitHubReply `toml:"github"`
	Chat     ChatReply   `toml:"chat"`
}

// Callback posts each reply to a URL.
type Callback struct {
	URL      string   `toml:"url"`
	Secret   Secret   `toml:"secret"`
	Allow    []string `toml:"allow"`
	RetryFor Duration `toml:"retry_for"`
}

// GitHubReply posts each reply as a comment on an issue or pull request.
type GitHubReply struct {
	Token  Secret `toml:"token"`
	APIURL string `toml:"api_url"`
	Repo   string `toml:"repo"`
	Number string `toml:"number"`
}

// ChatReply shows each conversation in a chat.
type ChatReply struct {
	Platform string  `toml:"platform"`
	Chat     Account `toml:"chat"`
	Thread   Account `toml:"thread"`
}

// AllSecrets are the secrets that a sender may sign with.
func (r Route) AllSecrets() []Secret {
	if r.Secret.IsZero() {
		return r.Secrets
	}
	return append([]Secret{r.Secret}, r.Secrets...)
}

func (r *Route) validate(at key) *fault {
	switch {
	case r.Scheme == "":
		return bad(at, `has no scheme; add the sender's, like scheme = "github", or scheme = "bearer" for a plain token`)
	case len(r.AllSecrets()) == 0:
		return bad(at, `has no secret, so anyone could prompt the agent; add one like secret = "env:HOOK_SECRET"`)
	case r.Scheme != "hmac" && r.TimestampHeader != "":
		return bad(at.with("timestamp_header"), `is only for scheme = "hmac", which signs a time and the body`)
	case r.Scheme != "hmac" && r.Scheme != "github" && r.SignatureHeader != "":
		return bad(at.with("signature_header"),
			`is only for scheme = "github", which signs the body, and "hmac", which signs a time too`)
	}
	return r.check(at)
}

func (s *Schedule) validate(at key) *fault {
	switch {
	case strings.TrimSpace(s.Cron) == "":
		return bad(at, `has no times; add them like cron = "0 9 * * MON-FRI"`)
	case strings.TrimSpace(s.Prompt) == "":
		return bad(at, `has no prompt; add one like prompt = "Summarise yesterday's commits"`)
	}
	return s.check(at)
}

func (a *Action) check(at key) *fault {
	name, _ := at[len(at)-1].(string)
	switch {
	case !bareKey().MatchString(name):
		return bad(at, "has a name that will not do; %s", nameRule)
	case a.Callback.URL != "" && !a.GitHub.Token.IsZero():
		return bad(at, "has both callback and github; keep one")
	case a.DeliverOnly && a.Instructions != "":
		return bad(at.with("instructions"), "are for an agent, which deliver_only skips; remove one of them")
	case a.DeliverOnly && a.Mode != "":
		return bad(at.with("mode"), "is for an agent, which deliver_only skips; remove one of them")
	}
	return checkPool(at, a.Pool)
}

func (c *Callback) validate(at key) *fault {
	switch {
	case c.URL == "":
		return bad(at, `has no url; add one like url = "https://example.com/replies"`)
	case c.Secret.IsZero():
		return bad(at, `has no secret to sign replies with; add one like secret = "env:CALLBACK_SECRET"`)
	}
	return nil
}

func (g *GitHubReply) validate(at key) *fault {
	if g.Token.IsZero() {
		return bad(at, `has no token; add one like token = "env:GITHUB_TOKEN"`)
	}
	return nil
}

func (c *ChatReply) validate(at key) *fault {
	if !bareKey().MatchString(c.Platform) || c.Platform != strings.ToLower(c.Platform) || c.Chat == "" {
		return bad(at, `needs a platform and a chat's id, like { platform = "slack", chat = "C024BE91L" }`)
	}
	return nil
}
