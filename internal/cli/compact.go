package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/transport/connect"
)

func compactCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "compact",
		Short:   "Give the space of deleted sessions back to the disk",
		GroupID: groupLog,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			freed, err := a.compact(cmd.Context())
			if err == nil {
				fmt.Fprintf(a.out, "Freed %.1f MiB.\n", float64(freed)/(1<<20))
			}
			return err
		},
	}
}

var errNotEmbedded = events.ErrUnsupported.With("only an embedded store needs compacting: " +
	"on other NATS servers, what is deleted stops counting against the account's limit at once")

func (a *app) compact(ctx context.Context) (freed int64, err error) {
	if a.url != "" {
		return 0, errNeedsStore
	}
	a.noteLoginUnused()
	cfg, err := a.loadConfig()
	if err != nil {
		return 0, err
	}
	if cfg.NATS.URL != "" {
		return 0, errNotEmbedded
	}
	dataDir, err := config.DataDir(a.data)
	if err != nil {
		return 0, err
	}
	nc, info, err := connect.Local(dataDir)
	if errors.Is(err, events.ErrUnavailable) {
		return a.compactStopped(dataDir)
	}
	if err != nil {
		return 0, err
	}
	defer nc.Close()
	if info.NATSURL == "" {
		return 0, errNotEmbedded
	}
	return embedded.RequestCompaction(ctx, nc, dataDir)
}

func (a *app) compactStopped(dataDir string) (freed int64, err error) {
	if !embedded.HasStore(dataDir) {
		return 0, noStore(dataDir)
	}
	unlock, err := embedded.Lock(dataDir)
	if err != nil {
		return 0, err
	}
	defer unlock()
	return embedded.Compact(dataDir, a.storeLog())
}
