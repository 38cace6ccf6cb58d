package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/acp"
	"github.com/belay/belay/internal/surface/commands"
)

func acpCommand(a *app) *cobra.Command {
	var cfg acp.Config
	var maps []string
	cmd := &cobra.Command{
		Use: "acp", GroupID: groupUse, Args: cobra.NoArgs,
		Short: "Speak the Agent Client Protocol on standard input and output, for an editor",
		Long: "Speak the Agent Client Protocol on standard input and output. An editor starts this command as its agent, " +
			"and becomes a window on Belay's sessions. Closing the editor cancels nothing.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cfg.Mode != "" && !cfg.Mode.Valid() {
				return usageError("--mode: %q is not a mode; choose plan, default, accept_edits or dont_ask", cfg.Mode)
			}
			if !cfg.Ask.Valid() {
				return usageError("--ask: %q is not a choice; use sent, user or all", cfg.Ask)
			}
			cfg.Paths, err = acp.ParsePathMap(maps)
			if err != nil {
				return usageError("--map: %w", err)
			}
			// A fault in the file is reported when connecting, where the editor shows it.
			if loaded, err := config.Load(a.config); err == nil {
				cfg.MaxLine = int(loaded.Limits.ACPLine)
			}
			disconnect := func() {}
			defer func() { disconnect() }()
			cfg.Connect = func(ctx context.Context) (*client.Client, *commands.Registry, error) {
				c, err := a.connect(ctx, "acp")
				if err != nil {
					return nil, nil, err
				}
				registry, err := commands.New(c.commands)
				if err != nil {
					c.close()
					return nil, nil, err
				}
				disconnect = c.close
				return c.Client, registry, nil
			}
			return acp.Serve(cmd.Context(), a.in, a.out, cfg)
		},
	}
	f := cmd.Flags()
	f.StringVar(&cfg.Agent, "agent", "", "the `agent` of new sessions")
	runnerFlag(cmd, &cfg.Runner)
	f.StringVar(&cfg.Model, "model", "", "the `model` of new sessions")
	f.StringVar((*string)(&cfg.Mode), "mode", "", "the `mode` of new sessions: plan, default, accept_edits or dont_ask")
	f.StringVar((*string)(&cfg.Ask), "ask", "",
		"which `turns` the editor is asked to approve: those that it sent, those of its user, or all (default user; for acpx, sent)")
	f.StringArrayVar(&maps, "map", nil,
		"translate paths between the editor's machine and the owner's, as `LOCAL=REMOTE`; may be repeated")
	return cmd
}
