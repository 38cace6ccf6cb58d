package server

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/internal/config"
)

// driverMaker makes the driver of one configured agent. program has the
// agent's command and wrapper, and its environment with secrets resolved.
type driverMaker func(name string, agent config.Agent, program agents.Program, cfg *config.Config) (agents.Driver, error)

// driverMakers is keyed by the value of an agent's driver key.
var driverMakers = map[string]driverMaker{
	"acp":         acpDriver,
	"antigravity": antigravityDriver,
	"model":       modelDriver,
	"shell": func(_ string, _ config.Agent, program agents.Program, _ *config.Config) (agents.Driver, error) {
		return shell.New(program), nil
	},
}

const shellAgent = "shell"

// Roster is the agents that an owner offers.
type Roster struct {
	Drivers map[string]agents.Driver
	Default string
	// Advice tells people how to get the agents that are almost installed.
	Advice []string
}

// NewRoster gathers the configured agents, the presets found on PATH and the
// shell. The default is the first of those, unless the configuration names one.
func NewRoster(cfg *config.Config) (Roster, error) {
	r := Roster{Drivers: map[string]agents.Driver{}}
	all, order := maps.Clone(cfg.Agents), slices.Sorted(maps.Keys(cfg.Agents))
	if all == nil {
		all = map[string]config.Agent{}
	}
	for _, preset := range acp.Presets() {
		switch _, configured := all[preset.Name]; {
		case configured:
		case preset.Installed() || preset.Name == cfg.Owner.Agent:
			all[preset.Name], order = config.Agent{Driver: "acp"}, append(order, preset.Name)
		case preset.Advice() != "":
			r.Advice = append(r.Advice, preset.Advice())
		}
	}
	if _, configured := all[shellAgent]; !configured {
		all[shellAgent], order = config.Agent{Driver: "shell"}, append(order, shellAgent)
	}
	r.Default = cmp.Or(cfg.Owner.Agent, order[0])

	for name, agent := range all {
		program := agents.Program{Command: agent.Command, Wrapper: agent.Wrapper, Env: map[string]string{}}
		var err error
		for key, secret := range agent.Env {
			if program.Env[key], err = secret.Resolve(); err != nil {
				return r, err
			}
		}
		if r.Drivers[name], err = driverMakers[agent.Driver](name, agent, program, cfg); err != nil {
			return r, fmt.Errorf("agents.%s: %w", name, err)
		}
	}
	return r, nil
}

// acpDriver lays the configuration over the preset of the same name, if there is one.
func acpDriver(name string, agent config.Agent, program agents.Program, cfg *config.Config) (agents.Driver, error) {
	c := acp.Config{Name: name}
	if preset, ok := acp.LookupPreset(name); ok {
		c = preset.Config()
	}
	if len(program.Command) == 0 {
		program.Command = c.Program.Command
	}
	env := map[string]string{}
	maps.Copy(env, c.Program.Env)
	maps.Copy(env, program.Env)
	program.Env = env
	c.Program, c.Mode, c.MaxLine = program, cmp.Or(agent.Mode, c.Mode), int(cfg.Limits.ACPLine)
	return acp.New(c), nil
}
