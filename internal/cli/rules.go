package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/approval/replay"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/transport/connect"
)

func rulesCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rules",
		Short:   "Try a draft of the approval rules on past requests",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(rulesTestCommand(a))
	return cmd
}

func rulesTestCommand(a *app) *cobra.Command {
	var options replay.Options
	var since string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "test FILE",
		Short:   "Show what the rules in a configuration would have decided for past requests, and suggest more",
		Example: "  belay rules test draft.toml --since 7d",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case args[0] == "":
				return usageError("name the file that has the draft")
			case options.Limit < 1:
				return usageError("--limit must be 1 or more")
			}
			options.Since, err = parseMoment("--since", since, false)
			if err != nil {
				return err
			}
			draft, err := config.Load(args[0])
			if err != nil {
				return err
			}
			report, err := a.testRules(cmd.Context(), draft, options)
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.printJSON(report)
			}
			printRulesReport(term.NewOutput(a.out), report)
			return nil
		},
	}
	f := cmd.Flags()
	f.StringVar(&since, "since", "30d", "replay requests from this `time`: 7d, 90m, a date, or RFC 3339")
	f.IntVar(&options.Limit, "limit", 20, "list this `many` different requests for each kind of change")
	f.BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) testRules(ctx context.Context, draft *config.Config, o replay.Options) (*replay.Report, error) {
	run := func(c *client.Client) (*replay.Report, error) {
		meter := a.meter("Reading the log")
		defer meter.done()
		o.Progress = meter.share
		return replay.Run(ctx, c, o)
	}
	if err := a.chooseServer(); err != nil {
		return nil, err
	}
	if a.url != "" {
		// The names and folders are another machine's, so there is nothing to hold a scope to.
		c, err := a.connect(ctx, "cli")
		if err != nil {
			return nil, err
		}
		defer c.close()
		o.Draft = draft.Policy("")
		o.Usable = func(policy.Rule) bool { return true }
		return run(c.Client)
	}

	c, err := a.openStore(ctx, storeUse{open: toRead()})
	if err != nil {
		return nil, err
	}
	defer c.close()
	a.warnOfDamage(c)
	live := c.liveConfig()
	borrowNames(draft, live)
	if err := server.CheckScopes(ctx, c.store, draft); err != nil {
		return nil, err
	}
	o.Local = true
	o.Draft = draft.Policy(c.dataDir)
	o.Draft.Protected = slices.Concat(o.Draft.Protected, live.Policy(c.dataDir).Protected)
	o.Usable = func(rule policy.Rule) bool {
		with := *draft
		with.Approvals.Rules = []policy.Rule{rule}
		return with.CheckScopes() == nil
	}
	return run(c.Client)
}

// liveConfig is the file that `belay up` is running with, if that can be read, or else the one that --config names.
func (c *storeConnection) liveConfig() *config.Config {
	if c.dataDir == "" {
		return c.cfg
	}
	if info, err := connect.ReadInfo(c.dataDir); err == nil {
		if cfg, err := config.Load(info.Config); err == nil {
			return cfg
		}
	}
	return c.cfg
}

// borrowNames lets a draft hold nothing but rules, whose scopes name what is in the live configuration.
func borrowNames(draft, live *config.Config) {
	draft.NATS.URL = live.NATS.URL
	draft.Routes = union(live.Routes, draft.Routes)
	draft.Schedules = union(live.Schedules, draft.Schedules)
	draft.Agents = union(live.Agents, draft.Agents)
}

func union[V any](a, b map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}
