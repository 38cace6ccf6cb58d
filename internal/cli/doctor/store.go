package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
)

// storeTimeout is how long the store may leave a request unanswered.
const storeTimeout = 5 * time.Second

func checkStore(ctx context.Context, cfg *config.Config, dataDir string) Finding {
	if cfg.NATS.URL != "" {
		nc, err := connect.Configured(cfg.NATS.Servers(), "belay doctor")
		if err != nil {
			return finding("store", "", err,
				"check that NATS is running, and the url, user, password and TLS files in [nats]")
		}
		defer nc.Close()
		return checkRunning(ctx, cfg, nc, "",
			"start an owner, which creates the streams; JetStream must be on, with most of its nodes up")
	}
	const mend = "restart `belay up`, and read what it prints"
	nc, info, err := connect.Local(dataDir)
	if errors.Is(err, events.ErrUnavailable) {
		good := "Belay is not running; `belay up` will keep its store in " + dataDir
		return storeFinding(good, checkStopped(ctx, cfg, dataDir), "choose another folder with --data")
	}
	if err != nil {
		return finding("store", "", err, mend)
	}
	defer nc.Close()
	if info.NATSURL == "" {
		dataDir = ""
	}
	return checkRunning(ctx, cfg, nc, dataDir, mend)
}

// storeFinding leaves out the advice where the error has its own.
func storeFinding(good string, err error, mend string) Finding {
	_, otherShards := errors.AsType[streams.ShardsError](err)
	if otherShards || errors.Is(err, events.ErrCorrupt) || errors.Is(err, events.ErrStoreFull) {
		mend = ""
	}
	return finding("store", good, err, mend)
}

func checkStopped(ctx context.Context, cfg *config.Config, dataDir string) error {
	if !embedded.HasStore(dataDir) {
		return writable(dataDir)
	}
	unlock, err := embedded.Lock(dataDir)
	if err != nil {
		return err
	}
	defer unlock()
	server, damage, err := embedded.StartToRead(dataDir, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer server.Close()
	if err := cmp.Or(damage.Err(), embedded.MeasureDisk(dataDir).CheckRoom(), writable(dataDir)); err != nil {
		return err
	}
	nc, err := server.Connect("belay doctor")
	if err != nil {
		return err
	}
	defer nc.Close()
	store, err := streams.New(nc, storeTimeout)
	if err != nil {
		return err
	}
	defer store.Close()
	return cmp.Or(store.ProvisionShards(ctx, 1, int(cfg.NATS.Shards)), store.CheckRestored(ctx))
}

// checkRunning is given the data folder only if the store is embedded there.
func checkRunning(ctx context.Context, cfg *config.Config, nc *nats.Conn, dataDir, mend string) Finding {
	if err := checkSound(ctx, cfg, nc, dataDir); err != nil {
		return storeFinding("", err, mend)
	}
	c, err := client.New(nc, client.Options{Patience: storeTimeout})
	if err != nil {
		return finding("store", "", err, mend)
	}
	defer c.Close()
	pools, err := c.Pools(ctx)
	if err != nil {
		return finding("store", "", err, mend)
	}
	return checkPools(cfg, pools)
}

// checkSound writes only once it has found no damage.
func checkSound(ctx context.Context, cfg *config.Config, nc *nats.Conn, dataDir string) error {
	store, err := streams.New(nc, storeTimeout)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.Healthy(ctx); err != nil {
		return err
	}
	if err := store.CheckShards(ctx, int(cfg.NATS.Shards)); err != nil {
		return err
	}
	if dataDir == "" {
		err = store.CheckSound(ctx)
	} else {
		var damage streams.Damage
		damage, err = embedded.Inspect(dataDir, true)
		err = cmp.Or(err, damage.Err())
	}
	if err := cmp.Or(err, store.CheckRestored(ctx)); err != nil {
		return err
	}
	return store.Writable(ctx)
}

func checkPools(cfg *config.Config, pools []client.Pool) Finding {
	var err error
	var owners []string
	for _, p := range pools {
		if len(p.Owners) == 0 {
			return finding("store", "", fmt.Errorf("pool %s has work and no owner", p.Name), "start `owner --config FILE` with that pool")
		}
		owners = append(owners, describe.Count(len(p.Owners), "owner")+" in pool "+p.Name)
	}
	if len(owners) == 0 {
		err = fmt.Errorf("NATS answers, and pool %s has no owner", cfg.Owner.Pool)
	}
	return finding("store", "NATS answers, with "+strings.Join(owners, " and "), err, "start `owner --config FILE`")
}

// writable passes a folder that does not exist yet, and leaves it so.
func writable(dir string) error {
	file, err := os.CreateTemp(dir, ".doctor")
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
