package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
)

// dial waits for the configured NATS to come up, since services start in any
// order. It returns nothing if it is told to stop first.
func dial(stop context.Context, cfg *config.Config, name string, log *slog.Logger) (*nats.Conn, error) {
	if err := needNATS(cfg); err != nil {
		return nil, err
	}
	for tries := 0; ; tries++ {
		nc, err := connect.Configured(cfg.NATS.Servers(), name,
			nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
				if err != nil {
					log.Warn("lost the connection to NATS", "error", err)
				}
			}),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
				// To whoever made the request, either one looks like an outage.
				if errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, nats.ErrAuthorization) {
					log.Error("NATS refused this user; check nats.user and nats.password against the server's configuration", "error", err)
				}
			}),
			nats.ReconnectHandler(func(nc *nats.Conn) { log.Info("connected to NATS again", "server", nc.ConnectedServerName()) }))
		if !connect.Away(err) {
			return nc, err
		}
		if tries%40 == 0 {
			log.Warn("waiting for NATS", "error", err)
		}
		if retry.Sleep(stop, 250*time.Millisecond) != nil {
			return nil, ignoreIfStopped(stop, err)
		}
	}
}

// awaitStore waits until an owner has made the streams and they have leaders.
func awaitStore(stop context.Context, nc *nats.Conn, cfg *config.Config, log *slog.Logger) error {
	store, err := streams.New(nc, 5*time.Second)
	if err != nil {
		return err
	}
	defer store.Close()
	for {
		err := store.Healthy(stop)
		if err == nil {
			return store.CheckShards(stop, int(cfg.NATS.Shards))
		}
		if stop.Err() != nil || nc.IsClosed() {
			return err
		}
		log.Warn("waiting for the streams; on a new cluster, the first owner to start makes them", "error", err)
	}
}
