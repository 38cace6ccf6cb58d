package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/runner/workspace"
)

// A rule whose scope is misspelt would never apply, and nobody would know. Load cannot
// tell, since clients and edges read the same file on other machines. So owners call these.

// CheckScopes reports a rule for a route, schedule, agent or folder that is not there.
// An owner of a cluster may know of no routes, and then those are taken on trust.
func (c *Config) CheckScopes() error {
	knowsRoutes := c.NATS.URL == "" || len(c.Routes)+len(c.Schedules) > 0
	agents := slices.AppendSeq(slices.Collect(maps.Keys(builtIn)), maps.Keys(c.Agents))
	for i, rule := range c.Approvals.Rules {
		at := key{"approvals", "rules", i}
		f := cmp.Or(
			unknownName(at, "agent", rule.Agents, agents),
			missingFolder(at.with("workspaces"), rule.Workspaces),
		)
		if f == nil && knowsRoutes {
			f = cmp.Or(
				unknownName(at, "route", rule.Routes, slices.Collect(maps.Keys(c.Routes))),
				unknownName(at, "schedule", rule.Schedules, slices.Collect(maps.Keys(c.Schedules))),
			)
		}
		if f != nil {
			return &Error{File: c.Path, Err: f}
		}
	}
	return nil
}

// ScopesUsers reports whether any rule is for particular users.
func (c *Config) ScopesUsers() bool {
	return slices.ContainsFunc(c.Approvals.Rules, func(rule policy.Rule) bool { return len(rule.Users) > 0 })
}

// CheckScopeUsers reports a rule for a user who is neither in the file nor among the directory's names.
func (c *Config) CheckScopeUsers(directory []string) error {
	known := slices.Concat(directory, slices.Collect(maps.Keys(c.Users)), []string{events.Operator})
	for i, rule := range c.Approvals.Rules {
		if f := unknownName(key{"approvals", "rules", i}, "user", rule.Users, known); f != nil {
			return &Error{File: c.Path, Err: f}
		}
	}
	return nil
}

// unknownName checks one list of a rule's scope. kind is its key, in the singular.
func unknownName(rule key, kind string, names, known []string) *fault {
	for i, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		f := bad(rule.with(kind+"s", i), "is %s, but there is no such %s; ", show(name), kind)
		if len(known) > 0 {
			typed := events.Cut(name, 64)
			nearer := func(a, b string) int { return distance(typed, a) - distance(typed, b) }
			nearest := slices.MinFunc(slices.Sorted(slices.Values(known)), nearer)
			f.text += "the nearest is " + show(nearest) + ", or "
		}
		f.text += "add [" + key{kind + "s", name}.String() + "]"
		return f
	}
	return nil
}

func missingFolder(at key, dirs []string) *fault {
	for i, dir := range dirs {
		switch info, err := os.Stat(dir); {
		case errors.Is(err, fs.ErrNotExist):
			return bad(at.with(i), "is %q, but this machine has no such folder; name one in full, with no wildcard",
				dir)
		case err != nil:
			return bad(at.with(i), "is %q, which cannot be looked at: %v", dir, err)
		case !info.IsDir():
			return bad(at.with(i), "is %q, which is a file; give a folder, or use path for files", dir)
		}
	}
	return nil
}

// resolvedRules are the rules with their workspaces as sessions know them: after symlinks.
func (c *Config) resolvedRules() []policy.Rule {
	rules := slices.Clone(c.Approvals.Rules)
	for i := range rules {
		dirs := slices.Clone(rules[i].Workspaces)
		for j, dir := range dirs {
			dirs[j] = cmp.Or(workspace.Resolve(dir, []string{dir})[0].Resolved, dir)
		}
		rules[i].Workspaces = dirs
	}
	return rules
}
