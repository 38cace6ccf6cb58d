package config

import (
	"strings"

	"github.com/belay/belay/internal/lazy"
)

// Slack configures the Slack edge, which runs if it has tokens.
type Slack struct {
	BotToken Secret `toml:"bot_token"`
	AppToken Secret `toml:"app_token"`
	APIURL   string `toml:"api_url"`
	ChatEdge
}

// Telegram configures the Telegram edge, which runs if it has a token.
type Telegram struct {
	Token  Secret `toml:"token"`
	APIURL string `toml:"api_url"`
	// WebhookURL is where Telegram reaches the edge. Without it, the edge polls.
	WebhookURL string `toml:"webhook_url"`
	ChatEdge
}

// Discord configures the Discord edge, which runs if it has a token.
type Discord struct {
	Token  Secret `toml:"token"`
	APIURL string `toml:"api_url"`
	ChatEdge
}

// Matrix configures the Matrix edge, which runs if it has a token.
type Matrix struct {
	Homeserver string `toml:"homeserver"`
	Token      Secret `toml:"token"`
	ChatEdge
}

func (s *Slack) validate(at key) *fault {
	switch {
	case s.BotToken.IsZero():
		return bad(at, `has no bot_token; add bot_token = "env:SLACK_BOT_TOKEN"`)
	case s.AppToken.IsZero():
		return bad(at, `has no app_token; add app_token = "env:SLACK_APP_TOKEN"`)
	}
	const upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + decimal
	return checkPlatform(at, s.APIURL, s.ChatEdge, upper, "C0123456789", "S0123456789")
}

func (t *Telegram) validate(at key) *fault {
	switch {
	case t.Token.IsZero():
		return bad(at, `has no token; add token = "env:TELEGRAM_TOKEN"`)
	case t.WebhookURL != "" && (!isHTTP(t.WebhookURL) || t.APIURL == "" && !strings.HasPrefix(t.WebhookURL, "https://")):
		return bad(at.with("webhook_url"),
			`is not an HTTPS address; write it like "https://belay.example.com/telegram"`)
	case len(t.Groups) > 0:
		return bad(at.with("groups"),
			"cannot confer a role on Telegram; list each person under [users], or use `belay pair`")
	}
	return checkPlatform(at, t.APIURL, t.ChatEdge, "-"+decimal, "-1001234567890", "")
}

func (d *Discord) validate(at key) *fault {
	if d.Token.IsZero() {
		return bad(at, `has no token; add token = "env:DISCORD_TOKEN"`)
	}
	return checkPlatform(at, d.APIURL, d.ChatEdge, decimal, "80351110224678912", "80351110224678912")
}

var (
	matrixUser = lazy.Regexp(`^@[^\s:]+:\S+$`)
	matrixRoom = lazy.Regexp(`^!\S+$`)
	// matrixThread is the time of a thread's first event, and then that event's id.
	matrixThread = lazy.Regexp(`^\d{13}\$\S+$`)
)

func (m *Matrix) validate(at key) *fault {
	switch {
	case m.Homeserver == "":
		return bad(at, `has no homeserver; add homeserver = "https://matrix.example.org"`)
	case !isHTTP(m.Homeserver):
		return bad(at.with("homeserver"), `is not an HTTP address; write it like "https://matrix.example.org"`)
	case m.Token.IsZero():
		return bad(at, `has no token; add token = "env:MATRIX_TOKEN"`)
	case len(m.Groups) > 0:
		return bad(at.with("groups"),
			"cannot confer a role on Matrix; list each person under [users], or use `belay pair`")
	}
	for id, room := range m.Channels {
		if !matrixRoom().MatchString(id) {
			return bad(at.with("channels", id), notARoom)
		}
		if f := checkPool(at.with("channels", id), room.Pool); f != nil {
			return f
		}
	}
	return checkPool(at, m.Pool)
}

// checkMatrixIDs refuses an id that would never match. Without [matrix], the name may be another platform's.
func (c *Config) checkMatrixIDs() *fault {
	if c.Matrix.Token.IsZero() {
		return nil
	}
	for _, user := range c.Users.List() {
		if id := user.Accounts["matrix"]; id != "" && !matrixUser().MatchString(id) {
			return bad(key{"users", user.Name, "accounts", "matrix"},
				`is %q; give the whole id, like "@kim:example.org"`, id)
		}
	}
	for name, route := range c.Routes {
		if f := checkMatrixPlace(key{"routes", name, "chat"}, route.Chat); f != nil {
			return f
		}
	}
	for name, schedule := range c.Schedules {
		if f := checkMatrixPlace(key{"schedules", name, "chat"}, schedule.Chat); f != nil {
			return f
		}
	}
	return nil
}

func checkMatrixPlace(at key, to ChatReply) *fault {
	switch {
	case to.Platform != "matrix":
	case !matrixRoom().MatchString(string(to.Chat)):
		return bad(at.with("chat"), notARoom)
	case to.Thread != "" && !matrixThread().MatchString(string(to.Thread)):
		return bad(at.with("thread"),
			"is not a thread's id, which has a time before the event's id; `belay thread list` shows it")
	}
	return nil
}

const notARoom = "is not a room's id, which looks like !abc:example.org; an alias does not work"

const decimal = "0123456789"

// checkPlatform refuses a channel or a group that is given by its name, which would never match.
func checkPlatform(at key, apiURL string, edge ChatEdge, alphabet, channelID, groupID string) *fault {
	if apiURL != "" && !isHTTP(apiURL) {
		return bad(at.with("api_url"), `is not an HTTP address; write it like "http://127.0.0.1:8081"`)
	}
	for id, channel := range edge.Channels {
		if id == "" || strings.Trim(id, alphabet) != "" {
			return bad(at.with("channels", id), "is not a channel's id, which looks like %s; a name does not work",
				channelID)
		}
		if f := checkPool(at.with("channels", id), channel.Pool); f != nil {
			return f
		}
	}
	for id := range edge.Groups {
		if id == "" || strings.Trim(id, alphabet) != "" {
			return bad(at.with("groups", id), "is not a group's id, which looks like %s; a name does not work", groupID)
		}
	}
	return checkPool(at, edge.Pool)
}
