package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
)

// driverMaker works out the settings for the driver of one configured agent.
// program has the agent's command and wrapper, and its environment with secrets resolved.
type driverMaker func(name string, agent config.Agent, program agents.Program, cfg *config.Config) (driverSettings, error)

// driverMakers is keyed by the value of an agent's driver key.
var driverMakers = map[string]driverMaker{
	"acp":         acpDriver,
	"antigravity": antigravityDriver,
	"model":       modelDriver,
	"shell": func(_ string, _ config.Agent, program agents.Program, _ *config.Config) (driverSettings, error) {
		return driverSettings{Shell: &program}, nil
	},
}

const shellAgent = "shell"

// Roster is the agents that an owner offers.
type Roster struct {
	Drivers map[string]agents.Driver
	// Default is among Off if no agent is left that could be the default.
	Default string
	// Off are the agents that the configuration disables.
	Off []string
	// Advice tells people how to get the agents that are almost installed.
	Advice []string
	// Env has what each agent gets beyond the cleaned environment.
	Env map[string]map[string]string
	// Presets has the preset that each agent is made from, if any.
	Presets map[string]acp.Preset

	// inRunners has the driverSettings of the agents that run in processes of their own.
	inRunners map[string]json.RawMessage
	dataDir   string
}

// NewRoster gathers the configured agents, the presets found on PATH and the
// shell. The default is the first of those, unless the configuration names one.
func NewRoster(cfg *config.Config) (Roster, error) { return NewRosterHiding(cfg, "") }

// NewRosterHiding is [NewRoster] for a program with a data folder of its own, which sandboxes must hide.
func NewRosterHiding(cfg *config.Config, dataDir string) (Roster, error) {
	r := Roster{
		dataDir:   dataDir,
		Drivers:   map[string]agents.Driver{},
		Env:       map[string]map[string]string{},
		Presets:   map[string]acp.Preset{},
		inRunners: map[string]json.RawMessage{},
	}
	all := maps.Clone(cfg.Agents)
	order := slices.Sorted(maps.Keys(cfg.Agents))
	if all == nil {
		all = map[string]config.Agent{}
	}
	for _, preset := range acp.Presets() {
		switch _, configured := all[preset.Name]; {
		case configured:
		case preset.Installed() || preset.Name == cfg.Owner.Agent:
			all[preset.Name] = config.Agent{Driver: "acp", Preset: true}
			if !preset.OnRequest {
				order = append(order, preset.Name)
			}
		case preset.Advice() != "":
			r.Advice = append(r.Advice, preset.Advice())
		}
		if all[preset.Name].Preset {
			r.Presets[preset.Name] = preset
		}
	}
	if _, configured := all[shellAgent]; !configured {
		all[shellAgent] = config.Agent{Driver: "shell"}
		order = append(order, shellAgent)
	}
	order = slices.DeleteFunc(order, func(name string) bool { return all[name].Disabled })
	r.Default = cmp.Or(cfg.Owner.Agent, cmp.Or(order...), shellAgent)

	for name, agent := range all {
		if agent.Disabled {
			r.Off = append(r.Off, name)
			continue
		}
		if err := r.add(name, agent, cfg); err != nil {
			return r, fmt.Errorf("agents.%s: %w", name, err)
		}
	}
	return r, nil
}

func (r Roster) add(name string, agent config.Agent, cfg *config.Config) (err error) {
	program := agents.Program{Command: agent.Command, Wrapper: agent.Wrapper, Env: passedVariables(agent, cfg)}
	for key, secret := range agent.Env {
		program.Env[key], err = secret.Resolve()
		if err != nil {
			return err
		}
	}
	if agent.Sandbox {
		program.Sandbox = r.sandbox(name, agent, program.Env, cfg)
	}
	settings, err := driverMakers[agent.Driver](name, agent, program, cfg)
	if err != nil {
		return err
	}
	r.Env[name] = program.Env
	if settings.ACP != nil {
		r.Env[name] = settings.ACP.Program.Env
	}
	if settings.needsProcess() {
		r.inRunners[name] = plain.JSON(settings)
	}
	r.Drivers[name], err = settings.driver()
	return err
}

// passedVariables returns what pass_env asks for. Only its own name passes one of Belay's secrets.
func passedVariables(agent config.Agent, cfg *config.Config) map[string]string {
	var patterns []string
	for _, pattern := range agent.PassEnv {
		if strings.HasSuffix(pattern, "_") {
			pattern += "*"
		}
		patterns = append(patterns, pattern)
	}
	passed := proc.Variables(patterns...)
	maps.DeleteFunc(passed, func(name, _ string) bool {
		secret := strings.HasPrefix(name, "BELAY_") || slices.Contains(cfg.SecretVariables(), name)
		return secret && !slices.Contains(agent.PassEnv, name)
	})
	return passed
}

// acpDriver lays the configuration over the preset of the same name, if there is one.
func acpDriver(name string, agent config.Agent, program agents.Program, cfg *config.Config) (driverSettings, error) {
	c := acp.Config{Name: name}
	if preset, ok := acp.LookupPreset(name); ok && agent.Preset {
		// What makes the agent ask outranks pass_env, and only env outranks that.
		explicit := maps.Clone(program.Env)
		maps.DeleteFunc(explicit, func(variable, _ string) bool {
			_, set := agent.Env[variable]
			return !set
		})
		c = preset.ConfigWith(explicit, cfg.SecretVariables())
	}
	if len(program.Command) == 0 {
		program.Command = c.Program.Command
	}
	maps.Copy(program.Env, c.Program.Env)
	c.Program = program
	c.Mode = cmp.Or(agent.Mode, c.Mode)
	c.MaxLine = int(cfg.Limits.ACPLine)
	c.EndWait = cmp.Or(agent.EndWait.Std(), c.EndWait)
	if len(agent.Terminal) > 0 {
		c.Terminal = agent.Terminal
	}
	return driverSettings{ACP: &c}, nil
}
