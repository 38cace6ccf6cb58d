package acp

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/proc"
)

// Preset is what Belay knows of an agent, so that it needs no configuration.
type Preset struct {
	Name string
	// OnRequest says that the agent is not made the default just because its command
	// is on PATH. Unrelated programs are called copilot and goose, for example.
	OnRequest bool

	command []string
	// pkg is the npm package that has the command, if there is one.
	pkg string
	// adapted says that the command is an adapter for the program called Name.
	adapted bool
	mode    string
	// env makes the agent ask, and overrides the owner's.
	env map[string]string
	// pass has patterns for the owner's variables that are the agent's own. passIf
	// has more, by the variable that switches the agent to a cloud.
	pass   string
	passIf map[string]string
	login  string
	// terminal is as in [Config].
	terminal []string
	// endWait is for an agent whose last text may follow the end of its turn.
	endWait time.Duration
	// caveat is what doctor adds, unless the variable caveatUnless is true.
	caveat       string
	caveatUnless string
}

// LookupPreset returns the preset with that name.
func LookupPreset(name string) (Preset, bool) {
	presets := Presets()
	if i := slices.IndexFunc(presets, func(p Preset) bool { return p.Name == name }); i >= 0 {
		return presets[i], true
	}
	return Preset{}, false
}

// Config returns the preset's configuration, with the agent's own variables as
// this process has them. The caller may change any of it.
func (p Preset) Config() Config { return p.ConfigWith(nil, nil) }

// ConfigWith is [Preset.Config] for an agent that is also given env, which outranks
// all else. The variables named in withheld are not taken from this process.
func (p Preset) ConfigWith(env map[string]string, withheld []string) Config {
	patterns := strings.Fields(p.pass)
	for variable, more := range p.passIf {
		if isTrue(cmp.Or(env[variable], os.Getenv(variable))) {
			patterns = append(patterns, strings.Fields(more)...)
		}
	}
	all := proc.Variables(patterns...)
	login := p.login
	for _, name := range withheld {
		if _, set := all[name]; set {
			delete(all, name)
			login += fmt.Sprintf(" %s is one of Belay's own secrets, so it goes to the agent only if pass_env names it.", name)
		}
	}
	// Nobody is at the owner's machine to use a login page.
	all["NO_BROWSER"] = "true"
	maps.Copy(all, p.env)
	maps.Copy(all, env)
	program := agents.Program{Command: slices.Clone(p.command), Env: all}
	return Config{Name: p.Name, Program: program, Mode: p.mode, Login: login, Terminal: p.terminal, EndWait: p.endWait}
}

// Caveat is what people should know before they rely on the agent with env, or empty.
func (p Preset) Caveat(env map[string]string) string {
	if isTrue(env[p.caveatUnless]) {
		return ""
	}
	return p.caveat
}

func isTrue(value string) bool {
	on, _ := strconv.ParseBool(value)
	return on || strings.EqualFold(value, "yes") || strings.EqualFold(value, "on")
}

// Installed reports whether the preset's command is on PATH.
func (p Preset) Installed() bool { return onPath(p.command[0]) }

// Install is the command line that installs the preset's command.
func (p Preset) Install() string { return "npm install -g " + p.pkg }

// Advice is the sentence to print when the agent is on PATH and its ACP adapter
// is not. Otherwise it is empty.
func (p Preset) Advice() string {
	if !p.adapted || p.Installed() || !onPath(p.Name) {
		return ""
	}
	return fmt.Sprintf("%s is installed, but its ACP adapter is not. To use it, run: %s", p.Name, p.Install())
}

func onPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}
