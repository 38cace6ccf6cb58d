package config

import (
	"strings"
	"testing"
)

func TestAgentKeysAreCheckedAgainstTheDriver(t *testing.T) {
	const (
		model = "driver = 'model'\napi = 'openai'\nmodel = 'm'\n"
		agy   = "driver = 'antigravity'\n"
	)
	for text, want := range map[string]string{
		"driver = 'shell'\nmodel = 'm'":                                     `agents.a.model is only for driver = "model" or "antigravity"`,
		"driver = 'shell'\nmode = 'ask'":                                    `agents.a.mode is only for driver = "acp"`,
		model + "api_key = 'k'\nmcp.s = {command = ['s'], headers.A = 'b'}": "mcp.s.headers needs url",
		model + "api_key = 'k'\nmcp.s = {url = 'http://a', env.A = 'b'}":    "mcp.s.env needs command",
		"driver = 'model'":                                 "has no api",
		"driver = 'model'\napi = 'openai'":                 "has no model",
		model:                                              "needs api_key",
		model + "base_url = 'localhost:1'":                 "not an HTTP address",
		model + "tools = ['bash']":                         `use one of "read"`,
		model + "api_key = 'k'\nmcp.s = {}":                "either command or url",
		agy + "address = '192.0.2.1:443'":                  "give a loopback address",
		agy + "address = '127.0.0.1:1'\ncommand = ['agy']": "cannot go with command",
		agy + "sandbox_hide = ['a']":                       "needs sandbox = true",
		agy + "sandbox = true\nsandbox_hide = ['*.pem']":   "no pattern",
		agy + "sandbox = true\naddress = '127.0.0.1:1'":    "already running",
		agy + "token = 't'":                                "needs address",
		agy + "tmux_pane = '%1'":                           "needs address",
		agy + "tmux_socket = 's'":                          "needs tmux_pane",
	} {
		if _, err := Load(save(t, "[agents.a]\n"+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
