package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/server"
)

func upCommand(a *app) *cobra.Command {
	up := server.Up{Out: a.out}
	var check bool
	cmd := &cobra.Command{
		Use:     "up",
		Short:   "Run Belay: the store, an owner and every configured edge, in one process",
		GroupID: groupSetup,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			up.Config, err = config.Load(config.Find(a.config))
			if err != nil {
				return err
			}
			up.DataDir, err = config.DataDir(a.data)
			if err != nil {
				return err
			}
			if err := chooseWorkspace(&up); err != nil {
				return exitError{exitUsage, err}
			}
			if check {
				return up.Check()
			}
			if hasLogin(up.DataDir) {
				a.data = up.DataDir // a command that did not name the folder would go to the login's server
			}
			up.Hint = a.hint(up.DataDir)
			up.Log = server.NewLog(a.err, up.Config.Log)
			return up.Run(server.Notify())
		},
	}
	cmd.Flags().StringVar(&up.Listen, "listen", "",
		"the HTTP `address`; port 0 picks a free one (default 127.0.0.1:7311)")
	cmd.Flags().StringVar(&up.Workspace, "workspace", "",
		"the `folder` of sessions that name none (default the current one)")
	checkFlag(cmd, &check)
	return cmd
}

func checkFlag(cmd *cobra.Command, check *bool) {
	cmd.Flags().BoolVar(check, "check", false, "check the configuration, its secrets and certificates, and exit")
}

func chooseWorkspace(up *server.Up) error {
	chosen := up.Workspace != ""
	dir, err := filepath.Abs(up.Workspace)
	up.Workspace = dir
	if err != nil || !chosen {
		return err
	}
	roots := &up.Config.Owner.Workspaces
	up.Workspace, err = (workspace.Roots{Allowed: *roots, Default: dir}).Check(dir, events.Admin)
	if err == nil && len(*roots) > 0 {
		*roots = append([]string{up.Workspace}, *roots...) // the first is the default
	}
	return err
}
