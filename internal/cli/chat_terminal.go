package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/cli/tui"
	"github.com/belay/belay/internal/config"
)

func chatCommand(a *app) *cobra.Command {
	var spec events.Spec
	var noBell bool
	cmd := &cobra.Command{
		Use: "chat [SESSION]", Short: "Talk to a session in the terminal; with none named, pick one", GroupID: groupUse,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeSession,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withBelay(cmd, func(ctx context.Context, t *target) (err error) {
				if !t.out.Terminal {
					return usageError("chat needs a terminal; in a script, use `%s run`", t.program)
				}
				if spec.Runner != "" {
					spec.Workspace = t.onRunner(ctx, spec)
				} else if spec.Workspace != "" {
					spec.Workspace = absolute(spec.Workspace)
				} else if a.url == "" {
					spec.Workspace, _ = os.Getwd() // without one, the owner chooses
				}
				options := tui.Options{
					Client: t.Client, Registry: t.registry, Defaults: spec,
					Bell: !noBell, In: a.in, Out: a.out,
				}
				// It holds prompts, and agents must ask before they touch the data folder.
				if dataDir, err := config.DataDir(a.data); err == nil {
					options.History = filepath.Join(dataDir, "chat-history")
				}
				if len(args) > 0 {
					options.Session, err = t.Session(ctx, args[0])
					if errors.Is(err, events.ErrNotFound) {
						spec.Name = args[0]
						options.Session, err = t.Open(ctx, spec)
					}
				}
				if err != nil {
					return err
				}
				return tui.Run(ctx, options)
			})
		},
	}
	cmd.Flags().StringVar(&spec.Agent, "agent", "", "a new session's `agent`")
	cmd.Flags().StringVar(&spec.Workspace, "workspace", "", "a new session's `folder` (default the current one)")
	runnerFlag(cmd, &spec.Runner)
	cmd.Flags().BoolVar(&noBell, "no-bell", false, "do not ring the terminal's bell when the session needs you")
	return cmd
}
