package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
)

// storeConnection is a client, and the store beneath it, for the log tools.
type storeConnection struct {
	connection
	store *streams.Store
	cfg   *config.Config
	storeSource
}

// storeSource is a connection to NATS, and what is known of the files behind it.
type storeSource struct {
	nc   *nats.Conn
	shut func()
	// dataDir is empty unless the store is embedded.
	dataDir string
	// server is set if this process has opened the folder, and damage is then what it has lost.
	server *embedded.Server
	damage streams.Damage
}

// folderOpener starts a server on a locked data folder, and returns what the folder has lost.
type folderOpener func(dataDir string, log *slog.Logger) (*embedded.Server, streams.Damage, error)

// toRead changes nothing in the folder. spare is one more place where there may be a little space.
func toRead(spare ...string) folderOpener {
	return func(dataDir string, log *slog.Logger) (*embedded.Server, streams.Damage, error) {
		return embedded.StartToRead(dataDir, spare, log)
	}
}

// storeUse says how a command uses the store.
type storeUse struct {
	// open is used if no `up` is running on the data folder.
	open folderOpener
	// create allows a folder that has no store yet.
	create bool
	// writes holds the store to nats.shards. A tool that only reads takes any number.
	writes bool
}

// openStore reaches NATS itself. If no `up` is running on the data folder, it
// opens the folder's store in this process, with no owner.
func (a *app) openStore(ctx context.Context, use storeUse) (*storeConnection, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	c := &storeConnection{cfg: cfg}
	if cfg.NATS.URL != "" {
		c.nc, err = connect.Configured(cfg.NATS.Servers(), "belay log tools")
		c.shut = func() {}
	} else {
		c.storeSource, err = a.openFolder(use)
	}
	if err != nil {
		return nil, err
	}
	c.commands = cfg.Commands
	c.close = func() {
		c.nc.Close()
		c.shut()
	}
	if err := c.attach(ctx, a.as, use); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// attach makes the store and the client, which acts as the user if one is named.
func (c *storeConnection) attach(ctx context.Context, user string, use storeUse) (err error) {
	c.store, err = streams.New(c.nc, time.Minute)
	if err != nil {
		return err
	}
	operator, err := client.New(c.nc, client.Options{Via: "cli", Pool: c.cfg.Owner.Pool, Brief: true})
	if err != nil {
		return err
	}
	disconnect := c.close
	c.close = func() {
		operator.Close()
		c.store.Close()
		disconnect()
	}
	c.Client = operator
	if c.server != nil {
		shards := 0
		if use.writes {
			shards = int(c.cfg.NATS.Shards)
		}
		// A stream may be lost, or have been about to be made.
		if err := c.store.ProvisionShards(ctx, 1, shards); err != nil {
			return err
		}
	}
	if user != "" {
		c.Client, err = operator.AsUser(ctx, user)
	}
	return err
}

func (a *app) openFolder(use storeUse) (storeSource, error) {
	dataDir, err := config.DataDir(a.data)
	if err != nil {
		return storeSource{}, err
	}
	nc, info, err := connect.Local(dataDir)
	if !errors.Is(err, events.ErrUnavailable) {
		source := storeSource{nc: nc, shut: func() {}}
		if info.NATSURL != "" {
			source.dataDir = dataDir
		}
		return source, err
	}
	if !use.create && !embedded.HasStore(dataDir) {
		return storeSource{}, noStore(dataDir)
	}
	unlock, err := embedded.Lock(dataDir)
	if err != nil {
		return storeSource{}, err
	}
	debug.SetGCPercent(100) // a server's caches need the room
	debug.SetMemoryLimit(math.MaxInt64)
	source := storeSource{dataDir: dataDir}
	source.server, source.damage, err = use.open(dataDir, a.storeLog())
	if err != nil {
		unlock()
		return storeSource{}, err
	}
	source.shut = func() {
		source.server.Close()
		unlock()
	}
	source.nc, err = source.server.Connect("belay log tools")
	if err != nil {
		source.shut()
	}
	return source, err
}

func noStore(dataDir string) error {
	return fmt.Errorf("there is no store in %s; `belay up` makes one", dataDir)
}

func (a *app) storeLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.err, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// findDamage holds the store to its ledger, and an embedded one's files to their checksums.
func (c *storeConnection) findDamage(ctx context.Context) (streams.Damage, error) {
	switch {
	case c.server != nil:
		return c.damage, nil
	case c.dataDir != "":
		return embedded.Inspect(c.dataDir, true)
	}
	err := c.store.CheckSound(ctx)
	if damage, found := errors.AsType[streams.Damage](err); found {
		return damage, nil
	}
	return nil, err
}

// checkSound fails if the store is damaged or half restored.
func (c *storeConnection) checkSound(ctx context.Context) error {
	damage, err := c.findDamage(ctx)
	if err := cmp.Or(err, damage.Err()); err != nil {
		return err
	}
	return c.store.CheckRestored(ctx)
}

// warnOfDamage is for a command that shows what is left of a damaged folder.
func (a *app) warnOfDamage(c *storeConnection) {
	if err := c.damage.Err(); err != nil {
		fmt.Fprintf(a.err, "Something may be missing from this, because %s\n", plain.Text(err.Error()))
	}
}

// withStore calls do for an admin.
func (a *app) withStore(ctx context.Context, use storeUse, do func(*storeConnection) error) error {
	if a.url != "" {
		return errNeedsStore
	}
	a.noteLoginUnused()
	// These tools keep little and decode much, so they collect by size and not by growth.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(112 << 20)
	c, err := a.openStore(ctx, use)
	if err != nil {
		return err
	}
	defer c.close()
	if c.Principal().Role != events.Admin {
		return events.ErrForbidden.With("this command needs the admin role")
	}
	return do(c)
}

var errNeedsStore = usageError(
	"this command reads the store itself: run it beside Belay, or with --config, and not with --url")

// checkNoOwners is for a command that must have the store to itself.
func (c *storeConnection) checkNoOwners(ctx context.Context) error {
	if c.server != nil {
		return nil // this process has the folder's lock
	}
	owners, err := c.store.Owners(ctx)
	if err != nil || len(owners) == 0 {
		return err
	}
	return events.ErrBusy.With("this store has %s running; stop them, and any edges, first",
		describe.Count(len(owners), "owner"))
}

// connectToLog is connect for a command that only reads, and so needs no `up`.
func (a *app) connectToLog(ctx context.Context) (*connection, error) {
	if err := a.chooseServer(); err != nil {
		return nil, err
	}
	if a.url != "" {
		return a.connect(ctx, "cli")
	}
	c, err := a.openStore(ctx, storeUse{open: toRead()})
	if err != nil {
		return nil, err
	}
	a.warnOfDamage(c)
	return &c.connection, nil
}
