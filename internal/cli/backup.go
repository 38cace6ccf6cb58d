package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/upkeep/backup"
	"github.com/belay/belay/streams"
)

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Copy the whole store to one file, while it runs",
		GroupID: groupLog,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			use := storeUse{open: toRead(filepath.Dir(args[0]))}
			return a.withStore(cmd.Context(), use, func(c *storeConnection) error {
				return a.backup(cmd.Context(), c, args[0])
			})
		},
	}
}

// backup leaves the file alone unless the copy is whole, so that a rotation never
// replaces the last good backup with one of a damaged store.
func (a *app) backup(ctx context.Context, c *storeConnection, path string) error {
	var contents backup.Contents
	err := c.checkSound(ctx)
	if err == nil {
		meter := a.meter("Copying")
		err = a.writeFile(path, func(w io.Writer) (err error) {
			contents, err = backup.Write(ctx, c.store, w, meter.count)
			return err
		})
		meter.done()
	}
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	fmt.Fprintf(a.err, "Copied %s. The file holds every conversation, so keep it private.\n",
		describe.Count(contents.Messages, "message"))
	return nil
}

func restoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill an empty store, embedded or a cluster's, from a backup",
		GroupID: groupLog,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			meter := a.meter("Checking the archive")
			contents, err := backup.Check(file, meter.count)
			meter.done()
			if err != nil {
				return fmt.Errorf("%s: %w; nothing was changed", args[0], err)
			}
			if _, err := file.Seek(0, io.SeekStart); err != nil {
				return fmt.Errorf("an archive is read twice, so it must be a file: %w", err)
			}
			use := storeUse{open: a.toRestore, create: true, writes: true}
			return a.withStore(cmd.Context(), use, func(c *storeConnection) error {
				return a.restore(cmd, c, file, contents)
			})
		},
	}
}

// toRestore opens a folder for writing. A damaged store makes way, and is kept.
func (a *app) toRestore(dataDir string, log *slog.Logger) (*embedded.Server, streams.Damage, error) {
	server, err := embedded.Start(dataDir, 0, log)
	if _, damaged := errors.AsType[streams.Damage](err); !damaged {
		return server, nil, err
	}
	keepDir := embedded.KeepDir(dataDir)
	if err := embedded.MoveAside(dataDir, keepDir); err != nil {
		return nil, nil, err
	}
	fmt.Fprintf(a.err, "The folder's store is damaged, and has been moved to %s.\n", keepDir)
	server, err = embedded.Start(dataDir, 0, log)
	return server, nil, err
}

func (a *app) restore(cmd *cobra.Command, c *storeConnection, archive io.Reader, contents backup.Contents) error {
	ctx := cmd.Context()
	if err := c.checkNoOwners(ctx); err != nil {
		return err
	}
	if err := c.store.ProvisionShards(ctx, c.cfg.NATS.Replicas, int(c.cfg.NATS.Shards)); err != nil {
		return err
	}
	meter := a.meter("Restoring")
	done, err := backup.Restore(ctx, c.store, archive, c.Principal(), func(n int) {
		meter.share(float64(n) / float64(contents.Messages))
	})
	meter.done()
	if err != nil {
		return err
	}
	fmt.Fprintf(a.out, "Restored %s from the backup of %s.\n",
		describe.Count(done.Sessions, "session"), contents.Taken.Local().Format(time.DateTime))
	fmt.Fprintln(a.out, "Users removed, tokens revoked and sessions deleted since then are back, so review them.")
	if done.Pending > 0 {
		fmt.Fprintf(a.out, "Inputs that were pending may have run since, so they are held. Once Belay is running, `%s held` lists them.\n", a.program(cmd))
	}
	return nil
}
