package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/spending"
)

func TestCapsAndPrices(t *testing.T) {
	c, err := Load(save(t, `
		caps = { daily = 20, monthly = 200.5, users.kim.daily = 50, routes.help.daily = "none" }
		prices.remote = { input_price = 1, models.big.output_price = 2 }
		prices.some.models.free = {}
		prices.free = {}
		agents.desk = { driver = "model", api = "openai", api_key = "k", model = "a", models = { a.input_price = 3, b = {} } }`))
	must(t, err)
	caps := spending.Caps{Zone: "UTC", Default: spending.Limits{"daily": 20, "monthly": 200.5}}
	caps.Named = map[string]spending.Limits{"kim": {"daily": 50, "monthly": 200.5}, "route:help": {"monthly": 200.5}}
	prices := spending.Prices{
		{Agent: "remote"}: {Input: 1}, {Agent: "remote", Model: "big"}: {Output: 2}, {Agent: "desk", Model: "a"}: {Input: 3},
		{Agent: "some", Model: "free"}: {}, {Agent: "free"}: {}, {Agent: "shell"}: {},
	}
	if diff := cmp.Diff(caps, c.Caps.Resolve()) + cmp.Diff(prices, c.PriceList()); diff != "" {
		t.Error(diff)
	}

	for text, want := range map[string]string{
		"caps.daily = 0":                 `or else "none"`,
		"caps.monthly = '$20'":           "without quotes",
		"caps.daily = nan":               "above zero",
		"caps.time_zone = 'Local'":       "a zone's name",
		"caps.users.'route:a'.daily = 1": "write [caps.routes.a]",
		"prices.a.input_price = -1":      "0 or more",
		`prices.d.models.a.input_price = 1
		agents.d = { driver = "model", api = "openai", api_key = "k", model = "a", models.a.input_price = 3 }`: "keep only one",
	} {
		if _, err := Load(save(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
