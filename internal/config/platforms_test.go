package config

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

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
	} {
		if _, err := Load(save(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
