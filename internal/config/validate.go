package config

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/approval/policy"
)

// builtIn maps the agents that need no configuration to their drivers.
var builtIn = map[string]string{
	"claude": "acp", "codex": "acp", "gemini": "acp", "opencode": "acp", "shell": "shell",
	"copilot": "acp", "qwen": "acp", "cline": "acp", "goose": "acp", "cursor": "acp",
}

// sharedNames are presets' names that a table with its own driver and command keeps for itself.
var sharedNames = []string{"copilot", "qwen", "cline", "goose", "cursor"}

const nameRule = "use 1 to 64 letters, digits, - and _"

func (c *Config) validate(key) *fault {
	for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
		agent := c.Agents[name]
		at := key{"agents", name}
		own := slices.Contains(sharedNames, name) && agent.Driver != "" && len(agent.Command) > 0
		if agent.Driver == "" {
			agent.Driver = builtIn[name]
		}
		agent.Preset = agent.Driver == "acp" && builtIn[name] == "acp" && !own
		switch {
		case name == "" || strings.ContainsAny(name, " \t\r\n"):
			return bad(at, "cannot be an agent's name; use one word")
		case agent.Driver == "":
			return bad(at, `has no driver; add driver = "acp", "model", "antigravity" or "shell" (only %s need none)`,
				strings.Join(slices.Sorted(maps.Keys(builtIn)), ", "))
		case agent.Driver == "acp" && builtIn[name] != "acp" && len(agent.Command) == 0:
			return bad(at, `has no command; add one like command = ["my-agent", "--acp"]`)
		}
		for variable := range agent.Env {
			if variable == "" || strings.ContainsAny(variable, "= \x00") {
				return bad(at.with("env"),
					`has a name that no variable can have; write it like { MY_KEY = "env:MY_KEY" }`)
			}
		}
		if f := agent.check(at); f != nil {
			return f
		}
		c.Agents[name] = agent
	}
	if name := c.Owner.Agent; name != "" && builtIn[name] == "" && c.Agents[name].Driver == "" {
		known := slices.AppendSeq(slices.Collect(maps.Keys(builtIn)), maps.Keys(c.Agents))
		slices.Sort(known)
		return bad(key{"owner", "agent"}, "is %q; use one of %s, or add [%s]",
			name, strings.Join(slices.Compact(known), ", "), key{"agents", name})
	}
	if name := c.Owner.Agent; c.Agents[name].Disabled {
		return bad(key{"owner", "agent"}, "is %q, which is disabled; name another, or leave the key out", name)
	}
	if f := c.checkPrices(); f != nil {
		return f
	}
	return c.checkMatrixIDs()
}

func (n *NATS) validate(at key) *fault {
	for server := range strings.SplitSeq(n.URL, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if n.URL != "" && (err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme)) {
			// The value is not shown, since a URL may hold a password.
			return bad(at.with("url"),
				`is not a NATS address; write it like "nats://127.0.0.1:4222", with commas between servers`)
		}
	}
	switch {
	case n.Replicas > 5:
		return bad(at.with("replicas"), "is %d; JetStream keeps 1 to 5", n.Replicas)
	case n.Replicas > 1 && n.URL == "":
		return bad(at.with("replicas"), "is %d, but the embedded server is one node; set url to a cluster, or use 1",
			n.Replicas)
	case n.Shards > 32:
		return bad(at.with("shards"), "is %d; a store has 1 to 32", n.Shards)
	case n.MaxStore != 0 && n.URL != "":
		return bad(at.with("max_store"),
			"is only for the embedded server; with url, set the limit in the NATS server's own configuration")
	case strings.HasPrefix(n.User, "env:") || strings.HasPrefix(n.User, "file:"):
		return bad(at.with("user"), "is %q, but env: and file: are only for secrets; give the name itself", n.User)
	case n.User == "" && !n.Password.IsZero():
		return bad(at.with("password"), "needs user as well")
	}
	return checkKeyPair(at, n.TLSCert, n.TLSKey)
}

func checkKeyPair(at key, cert, private string) *fault {
	switch {
	case cert != "" && private == "":
		return bad(at.with("tls_cert"), "needs tls_key as well")
	case cert == "" && private != "":
		return bad(at.with("tls_key"), "needs tls_cert as well")
	}
	return nil
}

// checkPool passes an empty name, which stands for the default.
func checkPool(at key, pool string) *fault {
	if pool != "" && !bareKey().MatchString(pool) {
		return bad(at.with("pool"), "is %s; %s", show(pool), nameRule)
	}
	return nil
}

func (o *Owner) validate(at key) *fault {
	if !bareKey().MatchString(o.Pool) {
		return bad(at.with("pool"), "is %s; %s", show(o.Pool), nameRule)
	}
	_, port, _ := net.SplitHostPort(o.Listen) // Any fault leaves port empty.
	if _, err := strconv.ParseUint(port, 10, 16); o.Listen != "" && err != nil {
		return bad(at.with("listen"), `is %s; give a host and a port, like "127.0.0.1:9090"`, show(o.Listen))
	}
	if o.Users != nil && len(o.Users) == 0 {
		return bad(at.with("users"),
			`is empty; write ["admin"] to keep the pool for admins, or leave it out for everyone`)
	}
	return nil
}

func (a *Approvals) validate(at key) *fault {
	for i, rule := range a.Rules {
		if err := rule.Check(); err != nil {
			// Check's messages begin with the field at fault, where there is one.
			if field, rest, _ := strings.Cut(err.Error(), " "); strings.HasPrefix(rest, "is ") {
				return bad(at.with("rules", i, field), "%s", rest)
			}
			return bad(at.with("rules", i), ": %v", err)
		}
	}
	for i, glob := range a.SensitivePaths {
		if (policy.Rule{Action: "ask", Path: glob}).Check() != nil {
			return bad(at.with("sensitive_paths", i), "is %s, which is not a valid glob; close each [ and {",
				show(glob))
		}
	}
	return nil
}

func validateCommands(c *Commands, at key) *fault {
	tidy := func(name string) string { return strings.ToLower(strings.TrimPrefix(name, "/")) }
	for i, name := range c.Disabled {
		c.Disabled[i] = tidy(name)
		if !bareKey().MatchString(c.Disabled[i]) {
			return bad(at.with("disabled", i), "is %s, which cannot be a command's name; %s", show(name), nameRule)
		}
	}
	custom := map[string]Command{}
	for _, name := range slices.Sorted(maps.Keys(c.Custom)) {
		switch at := at.with("custom", name); {
		case !bareKey().MatchString(tidy(name)):
			return bad(at, "cannot be a command's name; %s", nameRule)
		case strings.TrimSpace(c.Custom[name].Prompt) == "":
			return bad(at, `has no prompt; add one like prompt = "Review {args}"`)
		case custom[tidy(name)].Prompt != "":
			return bad(at, "is defined twice, since commands' names ignore case; keep only one")
		}
		custom[tidy(name)] = c.Custom[name]
	}
	c.Custom = custom
	return nil
}
