package config

import "strings"

// Runner configures `belay runner`.
type Runner struct {
	// Allow names who may prompt it besides its user.
	Allow []string `toml:"allow"`
}

func (r *Runner) validate(at key) *fault {
	for i, name := range r.Allow {
		if name == "" || strings.TrimSpace(name) != name {
			return bad(at.with("allow", i), `is %s; give a user's name, a route like "route:ci", or "*" for everyone`,
				show(name))
		}
	}
	return nil
}
