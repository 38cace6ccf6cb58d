package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/streams"
)

// onDamage is what a program does when it finds damage at its start.
type onDamage int

const (
	failsOnDamage onDamage = iota
	// waitsForRepair suits a service, which can then say at /readyz what is wrong.
	waitsForRepair
)

// ledgerRole is a program's part in the ledger of a store that is not embedded.
type ledgerRole int

const (
	readsLedger ledgerRole = iota
	keepsLedger
)

// guard keeps a program off a damaged store. It holds the program back at its
// start, stops it if damage shows later, and says why at /readyz.
type guard struct {
	log      *slog.Logger
	onDamage onDamage
	// stop is the program's Stop, which halt ends too.
	stop context.Context
	halt context.CancelCauseFunc
	// lifetime goes on through the drain, until close.
	lifetime context.Context
	end      context.CancelFunc
	watching sync.WaitGroup

	// Set while the program starts.
	embedded *embedded.Server // nil if the store is elsewhere
	store    *streams.Store

	damage atomic.Pointer[streams.Damage]

	mu       sync.Mutex // held while writing a probe
	probedAt time.Time
	probeErr error
}

// newGuard returns signals whose Stop also ends when damage is found.
func newGuard(signals Signals, onDamage onDamage, log *slog.Logger) (*guard, Signals) {
	g := &guard{log: log, onDamage: onDamage}
	g.stop, g.halt = context.WithCancelCause(signals.Stop)
	g.lifetime, g.end = context.WithCancel(context.Background())
	signals.Stop = g.stop
	return g, signals
}

// startEmbedded starts the store in a data folder, which then watches itself.
func (g *guard) startEmbedded(dataDir string, maxStore int64, reloaded bool) (*embedded.Server, error) {
	start := embedded.Start
	if reloaded {
		start = embedded.Resume
	}
	server, err := start(dataDir, maxStore, g.log)
	if err != nil {
		return nil, err
	}
	g.embedded = server
	g.watching.Go(func() {
		select {
		case damage := <-server.Failed():
			g.fail(damage)
		case <-g.lifetime.Done():
		}
	})
	return server, nil
}

// admit returns once the store is known to be sound.
func (g *guard) admit(nc *nats.Conn, role ledgerRole) error {
	backoff := retry.Backoff{First: time.Second, Max: 10 * time.Second}
	for {
		err := g.look(nc, role)
		damage, damaged := errors.AsType[streams.Damage](err)
		if !damaged || g.onDamage == failsOnDamage {
			g.damage.Store(nil)
			return err
		}
		if g.damage.Swap(&damage) == nil {
			g.log.Error("nothing will run until this is mended", "error", damage)
		}
		if err := backoff.Wait(g.stop); err != nil {
			return err
		}
	}
}

// look makes a new view of the store, so that nothing is remembered from before a repair.
func (g *guard) look(nc *nats.Conn, role ledgerRole) error {
	store, err := streams.New(nc, provisionPatience)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.CheckRestored(g.stop); err != nil || g.embedded != nil {
		return err
	}
	if role == keepsLedger {
		store.KeepLedger()
	}
	return store.CheckSound(g.stop)
}

// admitEdge is admit and watch, for a program whose edges each have their own client.
func (g *guard) admitEdge(nc *nats.Conn) error {
	if err := g.admit(nc, readsLedger); err != nil {
		return err
	}
	store, err := streams.New(nc, provisionPatience)
	if err != nil {
		return err
	}
	context.AfterFunc(g.lifetime, store.Close)
	g.watch(store, readsLedger)
	return nil
}

// watch goes on checking, through the store that the program works with.
func (g *guard) watch(store *streams.Store, role ledgerRole) {
	g.store = store
	if g.embedded != nil {
		store.OnTurnStart(g.embedded.NoteTurn)
		return
	}
	if role == keepsLedger {
		store.KeepLedger()
	}
	g.watching.Go(func() {
		if damage := store.WatchLedger(g.lifetime); damage != nil {
			g.fail(damage)
		}
	})
}

func (g *guard) fail(damage streams.Damage) {
	g.damage.Store(&damage)
	g.halt(damage)
}

// close comes after the program's last write.
func (g *guard) close() {
	g.end()
	g.watching.Wait()
}

// damaged returns the damage that holds the program back or has stopped it, if any.
func (g *guard) damaged() error {
	if damage := g.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

// mayDrain is false if the store must not be written to, or cannot be.
func (g *guard) mayDrain() bool {
	if g.damaged() != nil {
		return false
	}
	if g.embedded != nil {
		if err := g.embedded.Disk().Err(); err != nil {
			g.log.Warn("stopping at once, since nothing can be stored; the next start carries on from the log",
				"error", err)
			return false
		}
	}
	return true
}

// probeTimeout leaves /readyz time to answer.
const probeTimeout = 1500 * time.Millisecond

// ready is nil if the store is sound and takes writes, and otherwise says why not.
func (g *guard) ready(ctx context.Context) error {
	if err := g.damaged(); err != nil {
		return err
	}
	if g.embedded != nil {
		if err := g.embedded.Disk().CheckRoom(); err != nil {
			return err
		}
	}
	// Anyone may ask, so they share one write a second.
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.probedAt) > time.Second {
		// A caller who hangs up must not leave the next with a failure.
		probeCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
		defer cancel()
		g.probeErr = g.store.Writable(probeCtx)
		if errors.Is(g.probeErr, context.DeadlineExceeded) {
			g.probeErr = errors.New("JetStream is not answering")
		}
		g.probedAt = time.Now()
	}
	return g.probeErr
}
