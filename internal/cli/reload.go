package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/transport/connect"
)

// downWithin bounds the wait for `up` and its agents to end.
const downWithin = 2 * time.Minute

func reloadCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "reload", GroupID: groupSetup, Args: cobra.NoArgs,
		Short: "Have the running Belay take a changed configuration, certificate or program",
		Long: "Have the running `belay up` read its configuration and certificates again, and start the program that is installed now. " +
			"No turn is disturbed. If the configuration is wrong, nothing changes. An owner or an edge does the same on SIGHUP.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			dataDir, err := a.localDataDir("reload")
			if err != nil {
				return err
			}
			if err := a.checkSameConfig(dataDir); err != nil {
				return err
			}
			if err := connect.Reload(cmd.Context(), dataDir); err != nil {
				return err
			}
			fmt.Fprintln(a.out, "Belay has reloaded.")
			return nil
		},
	}
}

// checkSameConfig refuses a --config that a reload would not read.
func (a *app) checkSameConfig(dataDir string) error {
	if a.config == "" {
		return nil
	}
	cfg, err := config.Load(a.config)
	if err != nil {
		return err
	}
	if info, err := connect.ReadInfo(dataDir); err == nil && info.Config != cfg.Path {
		return usageError("Belay was not started with %s; to use another file, restart it", cfg.Path)
	}
	return nil
}

func downCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "down", GroupID: groupSetup, Args: cobra.NoArgs,
		Short: "Stop Belay and every agent that it started",
		Long: "Stop `belay up` and every agent that it started, those that have outlived it included. " +
			"A turn that is cut short holds its session's queue until it is continued or discarded.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			dataDir, err := a.localDataDir("down")
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), downWithin)
			defer cancel()
			wasUp, unlock, err := stopUp(ctx, dataDir)
			if err != nil {
				return err
			}
			defer unlock()
			orphans, err := process.StopAll(ctx, dataDir)
			switch {
			case err != nil:
				return err
			case wasUp:
				fmt.Fprintln(a.out, "Belay is down.")
			case orphans > 0:
				fmt.Fprintf(a.out, "Belay was not running. Stopped %s that had outlived it.\n",
					describe.Count(orphans, "agent"))
			default:
				fmt.Fprintln(a.out, "Belay was not running.")
			}
			return nil
		},
	}
}

// stopUp returns once it has the data folder to itself.
func stopUp(ctx context.Context, dataDir string) (wasUp bool, unlock func(), err error) {
	pause := retry.Backoff{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}
	var refusal error
	for told := false; ; {
		unlock, err := embedded.Lock(dataDir)
		if !errors.Is(err, embedded.ErrLocked) {
			return wasUp, unlock, err
		}
		wasUp = true
		if !told { // it may be starting, or in the middle of a reload
			refusal = connect.Down(ctx, dataDir)
			told = refusal == nil
		}
		if errors.Is(refusal, connect.ErrNoControl) || pause.Wait(ctx) != nil {
			return true, nil, errors.Join(fmt.Errorf("the Belay on %s has not stopped", dataDir), refusal)
		}
	}
}

func (a *app) localDataDir(command string) (string, error) {
	if a.url != "" || a.as != "" {
		return "", usageError("%s acts on the `belay up` of this machine, so it takes neither --url nor --as", command)
	}
	return config.DataDir(a.data)
}
