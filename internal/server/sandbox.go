package server

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/config"
)

// sandbox returns the policy for an agent that is given env.
func (r Roster) sandbox(name string, agent config.Agent, env map[string]string, cfg *config.Config) *sandbox.Policy {
	p := cfg.Sandbox(r.dataDir)
	p.Read = agent.SandboxRead
	p.Write = agent.SandboxWrite
	p.Hide = agent.SandboxHide

	// A reload runs the program by the name that it was started under.
	if program, err := exec.LookPath(os.Args[0]); err == nil {
		program, _ = filepath.Abs(program) // LookPath has just used the current folder
		p.Programs = append(p.Programs, program)
	}
	for _, other := range slices.Sorted(maps.Keys(cfg.Agents)) {
		words := slices.Concat(cfg.Agents[other].Wrapper, cfg.Agents[other].Command)
		if !cfg.Agents[other].Sandbox && len(words) > 0 && filepath.IsAbs(words[0]) {
			p.Programs = append(p.Programs, words[0])
		}
	}
	if dir, err := os.UserCacheDir(); err == nil {
		p.Cache = filepath.Join(dir, "belay", "agent-"+url.PathEscape(name))
	}

	variable := func(name string) string { return cmp.Or(env[name], os.Getenv(name)) }
	if preset, ok := acp.LookupPreset(name); ok && agent.Preset {
		p.State = sandbox.StateOf(preset.Name, variable)
	} else if agent.Driver == "antigravity" {
		p.State = sandbox.StateOf(agent.Driver, variable)
	}
	return p
}

// gitSandbox confines Belay's own git commands if any agent is confined, since sessions share repositories.
func (r Roster) gitSandbox() *sandbox.Policy {
	var policies []*sandbox.Policy
	for _, name := range slices.Sorted(maps.Keys(r.Drivers)) {
		if p := agents.SandboxOf(r.Drivers[name]); p != nil {
			policies = append(policies, p)
		}
	}
	return sandbox.ForGit(policies)
}
