// Package doctor tries out a set-up, and says how to mend what fails.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/webhook"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/surface/commands"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	// Mend says what to do, unless Detail does.
	Mend string `json:"mend,omitempty"`
	// Note marks what is no failure, and still should be read.
	Note bool `json:"note,omitempty"`
}

func finding(check, good string, err error, mend string) Finding {
	if err != nil {
		return Finding{Check: check, Detail: err.Error(), Mend: mend}
	}
	return Finding{Check: check, OK: true, Detail: good}
}

// Options says what to check.
type Options struct {
	// Config is the file's path, or empty.
	Config, DataDir string
	// Prompt sends each agent a few words. Some notice a missing login only then.
	Prompt bool
}

// Run yields each finding as it is made.
func Run(ctx context.Context, o Options) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		cfg, roster, err := load(o.Config, o.DataDir)
		good := cmp.Or(o.Config, "none, so the defaults apply")
		if !yield(finding("configuration", good, err, "docs/configuration.md lists every key")) || err != nil {
			return
		}

		var checks []func() Finding
		for _, dir := range cfg.Owner.Workspaces {
			checks = append(checks, func() Finding {
				_, err := workspace.Roots{Allowed: []string{dir}}.Check(dir, events.Admin)
				return finding("workspace", dir, err, "create the folder, or take it out of owner.workspaces")
			})
		}
		if len(cfg.Routes)+len(cfg.Schedules) > 0 {
			checks = append(checks, func() Finding { return checkRoutes(cfg) })
		}
		for _, note := range folderNotes(cfg) {
			checks = append(checks, func() Finding { return note })
		}
		checks = append(checks, func() Finding { return checkStore(ctx, cfg, o.DataDir) })
		if cfg.Web.OIDC.Issuer != "" {
			checks = append(checks, func() Finding { return checkSignOn(ctx, cfg.Web) })
		}
		for _, advice := range roster.Advice {
			checks = append(checks, func() Finding { return Finding{Check: "agent", Detail: advice} })
		}
		for _, name := range slices.Sorted(maps.Keys(roster.Drivers)) {
			checks = append(checks, sandboxChecks(ctx, name, roster.Drivers[name], cfg)...)
			checks = append(checks, func() Finding {
				return excuseNamesake(checkAgent(ctx, name, roster.Drivers[name], o.Prompt), name, cfg, roster)
			})
			for _, note := range agentNotes(name, roster) {
				checks = append(checks, func() Finding { return note })
			}
		}
		for _, check := range checks {
			if !yield(check()) {
				return
			}
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		for _, c := range server.CheckPlatforms(ctx, cfg) {
			mend := fmt.Sprintf("check the tokens in [%s]; docs/%[1]s.md says where they come from", c.Platform)
			if !yield(finding(c.Platform, "signed in as "+c.Bot, c.Err, mend)) {
				return
			}
			for _, problem := range c.Problems {
				if !yield(Finding{Check: c.Platform, Detail: problem}) {
					return
				}
			}
		}
	}
}

func checkRoutes(cfg *config.Config) Finding {
	routes, schedules, err := webhook.Load(cfg)
	err = cmp.Or(err, webhook.CheckSecrets(routes, schedules))
	return finding("routes", "their secrets can be read", err, "set the variable, or write the file")
}

// load also runs the checks that owners and edges make of their own sections.
func load(path, dataDir string) (cfg *config.Config, roster server.Roster, err error) {
	if cfg, err = config.Load(path); err != nil {
		return nil, roster, err
	}
	if _, err := commands.New(cfg.Commands); err != nil {
		return nil, roster, err
	}
	if _, _, err := webhook.Load(cfg); err != nil {
		return nil, roster, err
	}
	if err := cfg.CheckScopes(); err != nil {
		return nil, roster, err
	}
	roster, err = server.NewRosterHiding(cfg, dataDir)
	return cfg, roster, err
}
