package config

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/spending"
)

// Caps has the default for everyone, and those who differ from it.
type Caps struct {
	CapPair
	TimeZone  string             `toml:"time_zone"`
	Users     map[string]CapPair `toml:"users"`
	Routes    map[string]CapPair `toml:"routes"`
	Schedules map[string]CapPair `toml:"schedules"`
}

// CapPair is one spender's caps.
type CapPair struct {
	Daily   Cap `toml:"daily"`
	Monthly Cap `toml:"monthly"`
}

// Cap is an amount of dollars, or noCap. Zero says that it is not set.
type Cap float64

const noCap Cap = -1

func (c Cap) String() string {
	switch c {
	case 0:
		return ""
	case noCap:
		return "none"
	}
	return strconv.FormatFloat(float64(c), 'f', -1, 64)
}

// parseCap refuses 0, which one person means as no limit and the next as no spending.
func parseCap(value any) (Cap, bool) {
	switch value := value.(type) {
	case string:
		return noCap, value == "none"
	case int64:
		return Cap(value), value > 0
	case float64:
		return Cap(value), value > 0 && !math.IsInf(value, 0)
	}
	return 0, false
}

func (c *Caps) validate(at key) *fault {
	// Local would differ from one owner to the next.
	if _, err := time.LoadLocation(c.TimeZone); err != nil || c.TimeZone == "" || c.TimeZone == "Local" {
		return bad(at.with("time_zone"), `is %s; give a zone's name, like "Europe/Berlin" or "UTC"`, show(c.TimeZone))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Users)) {
		if kind := spending.Kind(name); kind != "user" {
			return bad(at.with("users", name), "is a %s; write [%s]", kind, at.with(kind+"s", name[len(kind)+1:]))
		}
	}
	return nil
}

// limits fills what is not set from the default.
func (p CapPair) limits(fallback spending.Limits) spending.Limits {
	limits := spending.Limits{}
	maps.Copy(limits, fallback)
	for period, amount := range map[string]Cap{spending.Daily: p.Daily, spending.Monthly: p.Monthly} {
		if amount == noCap {
			delete(limits, period)
		} else if amount > 0 {
			limits[period] = float64(amount)
		}
	}
	return limits
}

// Resolve gives the caps as owners hold people to them.
func (c Caps) Resolve() spending.Caps {
	caps := spending.Caps{Default: c.limits(nil), Named: map[string]spending.Limits{}, Zone: c.TimeZone}
	byPrefix := map[string]map[string]CapPair{"": c.Users, "route:": c.Routes, "schedule:": c.Schedules}
	for prefix, named := range byPrefix {
		for name, pair := range named {
			caps.Named[prefix+name] = pair.limits(caps.Default)
		}
	}
	if !caps.Any() {
		return spending.Caps{}
	}
	return caps
}

// Price is in dollars for a million tokens.
type Price struct {
	InputPrice  float64 `toml:"input_price"`
	OutputPrice float64 `toml:"output_price"`
	CachedPrice float64 `toml:"cached_price"`
}

func (p Price) resolve() spending.Price {
	return spending.Price{Input: p.InputPrice, Output: p.OutputPrice, Cached: p.CachedPrice}
}

// AgentPrices are those of an agent, which need not be in this file: it may be a remote runner's.
type AgentPrices struct {
	Price
	Models map[string]Price `toml:"models"`
}

func (c *Config) checkPrices() *fault {
	for _, agent := range slices.Sorted(maps.Keys(c.Prices)) {
		if agent == "" || strings.ContainsAny(agent, " \t\r\n") {
			return bad(key{"prices", agent}, "cannot be an agent's name; use one word")
		}
		for _, model := range slices.Sorted(maps.Keys(c.Prices[agent].Models)) {
			if c.Agents[agent].Models[model].Price != (Price{}) {
				other := key{"agents", agent, "models", model}
				return bad(key{"prices", agent, "models", model}, "is also priced under [%s]; keep only one", other)
			}
		}
	}
	return nil
}

// PriceList has every price in the file. Agents that only run commands are free.
func (c *Config) PriceList() spending.Prices {
	prices := spending.Prices{{Agent: "shell"}: {}}
	for name, agent := range c.Agents {
		delete(prices, spending.Priced{Agent: name})
		if agent.Driver == "shell" {
			prices[spending.Priced{Agent: name}] = spending.Price{}
		}
		for id, model := range agent.Models {
			if model.Price != (Price{}) {
				prices[spending.Priced{Agent: name, Model: id}] = model.resolve()
			}
		}
	}
	for name, agent := range c.Prices {
		// A table that only holds models says nothing of the others.
		if agent.Price != (Price{}) || len(agent.Models) == 0 {
			prices[spending.Priced{Agent: name}] = agent.resolve()
		}
		for id, price := range agent.Models {
			prices[spending.Priced{Agent: name, Model: id}] = price.resolve()
		}
	}
	return prices
}
