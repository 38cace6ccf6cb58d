package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/term"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/upkeep/repair"
	"github.com/belay/belay/streams"
)

func repairCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "repair",
		Short:   "Make a damaged store usable, and say what was lost",
		GroupID: groupLog,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dataDir, err := config.DataDir(a.data)
			if err != nil {
				return err
			}
			keepDir := embedded.KeepDir(dataDir)
			open := func(dataDir string, log *slog.Logger) (*embedded.Server, streams.Damage, error) {
				return embedded.StartToRepair(dataDir, keepDir, log)
			}
			return a.withStore(cmd.Context(), storeUse{open: open, writes: true}, func(c *storeConnection) error {
				report, err := c.repair(cmd.Context(), keepDir)
				if err != nil {
					return err
				}
				return a.reportRepair(cmd, report)
			})
		},
	}
	jsonFlag(cmd, "the report")
	return cmd
}

func (c *storeConnection) repair(ctx context.Context, keepDir string) (repair.Report, error) {
	if c.dataDir != "" && c.server == nil {
		return repair.Report{}, events.ErrBusy.With("Belay is running on %s; stop it first", c.dataDir)
	}
	if err := c.checkNoOwners(ctx); err != nil {
		return repair.Report{}, err
	}
	if err := c.store.ProvisionShards(ctx, c.cfg.NATS.Replicas, int(c.cfg.NATS.Shards)); err != nil {
		return repair.Report{}, err
	}
	if err := c.store.CheckRestored(ctx); err != nil {
		return repair.Report{}, err
	}
	options := repair.Options{
		Check:   c.findDamage,
		By:      c.Principal(),
		KeepDir: keepDir,
		Users:   c.cfg.Users.List(),
		Budget:  c.cfg.Approvals.Budget(),
		Begin:   func(streams.Damage) error { return nil },
	}
	if c.server != nil {
		options.Begin = c.server.BeginRepair
	}
	report, err := repair.Run(ctx, c.store, options)
	if err == nil && c.server != nil {
		err = c.server.EndRepair()
	}
	return report, err
}

func (a *app) reportRepair(cmd *cobra.Command, r repair.Report) error {
	out := term.NewOutput(a.out)
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return out.JSON(r)
	}
	say := func(format string, args ...any) { out.Line(term.Plain, fmt.Sprintf(format, args...)) }
	if len(r.Losses) == 0 {
		say("The store is sound, and nothing was changed.")
		return nil
	}
	say("Lost:")
	for _, loss := range r.Losses {
		out.Line(term.Bad, "  "+loss.String())
	}
	if len(r.Sessions) > 0 {
		say("Sessions:")
	}
	for _, s := range r.Sessions {
		say("  %s: %s", cmp.Or(s.Name, s.ID), s.Notice)
	}
	if r.Losses.Has(streams.Commands) {
		say("Inputs that no owner had read may be gone. Sending one again with its id is safe.")
	}
	if r.Held > 0 {
		say("Pending inputs may have run already, so they are held, in %s. Once Belay is running, `%s held` lists them.",
			describe.Count(r.Held, "session"), a.program(cmd))
	}
	if r.TokensEnded {
		say("Every token, sign-in, pairing code and grant has ended, because a revocation may have been lost.")
	}
	for _, user := range r.Users {
		say("Users: %s.", user)
	}
	say("The store is repaired. The damaged bytes are kept in %s. Take a new backup.", r.KeptIn)
	return nil
}
