package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/internal/version"
)

// defaultListen is tried first, so that a bookmark usually survives a restart.
const defaultListen = "127.0.0.1:7311"

// Up is `belay up`: NATS, an owner and every configured edge in one process.
type Up struct {
	Config *config.Config
	// DataDir and Workspace are absolute.
	DataDir, Workspace string
	// Listen is empty for the default address, or a free port if that is taken.
	Listen string
	// Hint is how to run another command on this Belay, up to its arguments.
	Hint string
	Out  io.Writer
	Log  *slog.Logger
}

// Run returns once it has been told to stop and has drained.
func (u Up) Run(signals Signals) error { return finish(u.run(signals)) }

func (u Up) run(signals Signals) (*successor, error) {
	guard, signals := newGuard(signals, failsOnDamage, u.Log)
	reloads := newReloader(signals, u.Config, u.Log)
	before := takeHandover()
	roster, err := NewRosterHiding(u.Config, u.DataDir)
	if err != nil {
		return nil, err
	}
	unlock, err := embedded.Lock(u.DataDir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	previous, _ := connect.ReadInfo(u.DataDir) // only a crash or a reload leaves one
	if !before.reloaded() {
		connect.RemoveInfo(u.DataDir)
	}
	var next *successor
	defer func() {
		if next == nil {
			connect.RemoveInfo(u.DataDir)
		}
	}()
	web, err := u.listen(before)
	if err != nil {
		return nil, err
	}
	defer web.close()
	if err := web.secure(u.Config.Web); err != nil {
		return nil, err
	}

	info := u.info(web.url)
	var store *embedded.Server
	var nc *nats.Conn
	if u.Config.NATS.URL != "" {
		nc, err = dial(signals.Stop, u.Config, "belay up", u.Log)
	} else if store, err = guard.startEmbedded(u.DataDir, int64(u.Config.NATS.MaxStore), before.reloaded()); err == nil {
		defer store.Close()
		spareThreads()
		PaceCollector()
		info.NATSURL = store.URL
		info.NATSToken = store.Token
		nc, err = store.Connect("belay up")
	}
	if nc == nil {
		return nil, err
	}
	defer nc.Close()
	defer guard.close()

	owner, err := startOwner(signals.Stop, nc, ownerSetup{
		cfg:       u.Config,
		roster:    roster,
		log:       u.Log,
		metrics:   web.metrics,
		awake:     sleepGuard(u.Log),
		dataDir:   u.DataDir,
		workspace: u.Workspace,
		embedded:  process.NATS{URL: info.NATSURL, Token: info.NATSToken},
		before:    before,
		guard:     guard,
		onAdopt:   u.sayAdopted,
	})
	if err != nil {
		return nil, ignoreIfStopped(signals.Stop, err)
	}
	defer owner.close()
	if store != nil {
		if _, err := owner.store.ReportDisk(store.Disk); err != nil {
			return nil, err
		}
	}
	ix, err := startIndex(nc, u.Config, "up", u.DataDir, u.Log)
	if err != nil {
		return nil, err
	}
	defer ix.Close()
	running, err := startEdges(signals.Stop, nc, u.Config, u.edgeKinds(), web, ix, u.Log)
	if err != nil {
		return nil, ignoreIfStopped(signals.Stop, err)
	}
	defer running.stop()
	web.serve(u.Config.Limits, owner.ready)

	info.Owner = owner.ID()
	if err := connect.ServeControl(nc, info, control{signals}); err != nil {
		return nil, err
	}
	if before.reloaded() {
		info.Token = previous.Token
	}
	link := u.admit(signals.Stop, running.env, &info, previous.Token)
	if err := info.Write(u.DataDir); err != nil {
		return nil, err
	}
	if before.reloaded() {
		fmt.Fprintf(u.Out, "Belay has reloaded, and is version %s.\n", version.String())
	} else {
		u.greet(roster, link)
	}

	next = reloads.await(func() error { return owner.awaitUnpinned(signals) })
	if next == nil {
		// The edges outlive the drain, so that people see the last turns end.
		defer web.close()
		return nil, u.shutDown(signals, owner)
	}
	info.Reloading = true
	_ = info.Write(u.DataDir) // without it, a command in the next moment finds Belay down
	next.takeSocket(web)
	owner.suspend(signals, next)
	return next, nil
}

// admit gives info the operator's token if it has none, and returns a sign-in link with it.
func (u Up) admit(ctx context.Context, env edges.Env, info *connect.Info, previous string) (link string) {
	if info.Token != "" {
		return ""
	}
	var err error
	info.Token, link, err = u.admitOperator(ctx, env, previous)
	if err != nil {
		// A full store must still start, so that someone can make room in it.
		u.Log.Warn("could not store the operator's token and sign-in link", "error", err)
	}
	return link
}

func (u Up) shutDown(signals Signals, owner *runningOwner) error {
	err := owner.shutDown(signals)
	if !interrupted(signals) {
		u.sayLeftRunning(owner.HandedOver())
		return err
	}
	// Any that an earlier run left, and that no session has asked for since.
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	_, orphansErr := process.StopAll(ctx, u.DataDir)
	return errors.Join(err, orphansErr)
}

// control passes on `belay reload` and `belay down`.
type control struct{ signals Signals }

func (c control) Down() { c.signals.down() }

func (c control) Reload(answer func(refusal error)) {
	select {
	case c.signals.reloads <- answer:
	default:
		answer(errors.New("another reload is waiting"))
	}
}

func (u Up) edgeKinds() []string {
	return slices.DeleteFunc(EdgeKinds(), func(kind string) bool { return !edgeKinds[kind].configured(u.Config) })
}

// spareThreads keeps the disk busy on a small machine. Each of the server's
// streams syncs on one goroutine, which would otherwise queue for a thread
// behind the owner and the edges after every write.
func spareThreads() {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < 6 {
		runtime.GOMAXPROCS(6)
	}
}

func (u Up) listen(before handover) (*listener, error) {
	if u.Listen != "" {
		return listen(u.Listen, before, u.Log)
	}
	if web, err := listen(defaultListen, before, u.Log); err == nil {
		return web, nil
	}
	return listen("127.0.0.1:0", handover{}, u.Log)
}

func (u Up) info(url string) connect.Info {
	options := ClientOptions(u.Config)
	info := connect.Info{
		URL:      url,
		Config:   u.Config.Path,
		PID:      os.Getpid(),
		Pool:     options.Pool,
		Commands: u.Config.Commands,
	}
	info.Limits = options.Limits
	if u.Config.NATS.URL != "" {
		info.Servers = u.Config.NATS.Servers()
	}
	return info
}
