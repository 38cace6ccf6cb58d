package config

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

const (
	matrix      = "[matrix]\nhomeserver = 'https://a.example'\ntoken = 'a'\n"
	matrixRoute = "[routes.r]\nscheme = 'bearer'\nsecret = 's'\nchat.platform = 'matrix'\n"
)

func TestMatrixIDs(t *testing.T) {
	const room = "channels.'!r:a.example'.agent = 'shell'\n"
	c, err := Load(save(t, matrix+room+"[users.kim]\nrole = 'admin'\naccounts = { matrix = '@kim:a.example:8448' }"))
	must(t, err)
	account := c.Users.List()[0].Accounts["matrix"]
	if account != "@kim:a.example:8448" || c.Matrix.Channels["!r:a.example"].Agent != "shell" {
		t.Errorf("got %q and %+v", account, c.Matrix)
	}
	// A platform of one's own may have had the name first.
	_, err = Load(save(t, "users.kim = {role = 'admin', accounts.matrix = '1234'}"))
	must(t, err)
}

func TestPlatformSections(t *testing.T) {
	c, err := Load(save(t, "[telegram]\ntoken = 'env:T'\nagent = 'shell'\n[telegram.channels.-100123]\npool = 'gpu'\n[discord]\ntoken = 'a'\ngroups.42.role = 'driver'"))
	must(t, err)
	if c.Telegram.Agent != "shell" || c.Telegram.Channels["-100123"].Pool != "gpu" || c.Discord.Groups["42"].Role != events.Driver {
		t.Errorf("got %+v and %+v", c.Telegram, c.Discord)
	}
	for text, want := range map[string]string{
		"slack.bot_token = 'a'": "has no app_token",
		"discord.pool = 'a'":    "has no token",
		"slack = {bot_token = 'a', app_token = 'b', channels.general.pool = 'c'}": "not a channel's id",
		"discord = {token = 'a', groups.Admins.role = 'admin'}":                   "not a group's id",
		"discord = {token = 'a', pool = 'a.b'}":                                   `discord.pool is "a.b"`,
		"discord = {token = 'a', channels.1.pool = 'a b'}":                        `discord.channels.1.pool is "a b"`,
		"discord = {token = 'a', api_url = 'localhost'}":                          "not an HTTP address",
		"telegram = {token = 'a', webhook_url = 'http://example.com'}":            "not an HTTPS address",
		"telegram = {token = 'a', groups.1.role = 'admin'}":                       "cannot confer a role",
		"matrix.token = 'a'":                                            "has no homeserver",
		"matrix.homeserver = 'example.org'":                             "not an HTTP address",
		"matrix.homeserver = 'https://a.example'":                       "has no token",
		matrix + "channels.'#dev:a.example'.pool = 'a'":                 "an alias does not work",
		matrix + "groups.a.role = 'admin'":                              "cannot confer a role",
		matrix + "[users.kim]\nrole = 'admin'\naccounts.matrix = 'kim'": "give the whole id",
		"users.kim = {role = 'admin', accounts.matrix = '@kim'}":        "@NAME:SERVER",
		"users.kim = {role = 'admin', slack = '@kim:a.example'}":        "is a Matrix id",
		matrix + matrixRoute + "chat.chat = '#dev:a.example'":           "an alias does not work",
		matrix + matrixRoute + "chat.chat = '!r:a'\nchat.thread = '$e'": "not a thread's id",
		"transcribe.api_key = 'a'":                                      "has no model",
		"transcribe.model = 'a'":                                        "names no service",
		"transcribe = {model = 'a', base_url = 'localhost'}":            "not an HTTP address",
	} {
		if _, err := Load(save(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
