// Package embedded runs a NATS server inside the process, on a data folder.
// It syncs every write to disk, listens only on loopback, and admits only the
// holder of a token that is new at each start.
//
// Left to itself, the server cuts a damaged file and goes on, and never writes
// again once its disk has been full. So this package reads the files against a
// ledger before any server opens them, and restarts the server when it has to.
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/streams"
)

// ErrLocked says that another process has the data folder.
var ErrLocked = errors.New("another Belay is already running on this data folder")

// Lock creates a data folder if need be, and takes it for this process. The
// system releases the lock however the process ends.
func Lock(dataDir string) (unlock func(), err error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dataDir, "lock"))
	switch got, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !got:
		return nil, fmt.Errorf("%w: %s", ErrLocked, dataDir)
	}
	return func() { _ = lock.Unlock() }, nil
}

// inUse reports whether another process has the data folder.
func inUse(dataDir string) bool {
	unlock, err := Lock(dataDir)
	if err == nil {
		unlock()
	}
	return errors.Is(err, ErrLocked)
}

// Server is a running embedded server.
type Server struct {
	URL, Token string

	// Fixed once it has started.
	dir      string
	maxStore int64
	log      *slog.Logger
	standIn  bool // dir is a stand-in, which goes when the server closes
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
	failed   chan streams.Damage

	// Each guards itself.
	nats        atomic.Pointer[server.Server] // a restart replaces it
	faults      faults
	recorder    recorder
	turns       turnNotes
	compactions compactions
	own         *nats.Conn // on which it hears of purges and compactions

	port int // only for whoever is starting the server
}

func newServer(dir string, maxStore int64, log *slog.Logger) *Server {
	s := &Server{
		Token:    rand.Text(),
		dir:      dir,
		maxStore: maxStore,
		log:      log,
		cancel:   func() {},
		failed:   make(chan streams.Damage, 1),
		port:     server.RANDOM_PORT,
	}
	s.recorder.dataDir = dir
	s.recorder.faults = &s.faults
	return s
}

// Start opens the store in a data folder that the caller has locked. maxStore
// is in bytes; zero leaves the limit to the disk. If the store has lost anything,
// the error is a [streams.Damage], and nothing has been changed.
func Start(dataDir string, maxStore int64, log *slog.Logger) (*Server, error) {
	return startAfter(everyBlock, dataDir, maxStore, log)
}

// Resume is [Start] for a folder whose server this process has just closed, as
// in a reload. So that the pause does not grow with the store, it reads only the
// end of each stream first, and the rest once the server is running.
func Resume(dataDir string, maxStore int64, log *slog.Logger) (*Server, error) {
	return startAfter(lastBlocks, dataDir, maxStore, log)
}

func startAfter(depth depth, dataDir string, maxStore int64, log *slog.Logger) (*Server, error) {
	in, err := inspect(dataDir, depth)
	if err == nil && depth == lastBlocks && !in.closedTidily() {
		in, err = inspect(dataDir, everyBlock)
	}
	if err != nil {
		return nil, err
	}
	if len(in.damage) > 0 {
		return nil, in.damage
	}
	s := newServer(dataDir, maxStore, log)
	if err := s.start(in); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) start(in *inspection) error {
	if err := cmp.Or(os.MkdirAll(s.dir, 0o700), findRoomIfTight(s.dir)); err != nil {
		return err
	}
	err := s.open(in)
	if err == nil {
		err = s.supervise(in.depth == lastBlocks)
	}
	if err != nil {
		s.Close()
	}
	return err
}

// open starts a server on files that have been inspected.
func (s *Server) open(in *inspection) error {
	if err := in.prepare(s.log); err != nil {
		return err
	}
	s.faults.clear()
	s.recorder.restart(in.ledger)
	if err := s.launch(in); err != nil {
		return err
	}
	if err := s.recorder.record(s.nats.Load()); err != nil {
		return fmt.Errorf("write the store's ledger: %w", err)
	}
	// The files were sound, and yet the server has not taken up all that they hold.
	var damage streams.Damage
	for _, stream := range in.scans {
		if f, found := s.faults.all()[stream.Name]; found && !f.write && stream.Authoritative() {
			damage = append(damage, stream.Loss("%s", f.cause))
		}
	}
	if len(damage) > 0 {
		return cmp.Or(addFindings(s.dir, damage), damage.Err())
	}
	return nil
}

func (s *Server) launch(in *inspection) error {
	name := streams.EmbeddedServerName
	if s.standIn {
		name += "-stand-in"
	}
	ns, err := server.NewServer(&server.Options{
		ServerName:             name,
		Host:                   "127.0.0.1",
		Port:                   s.port,
		Authorization:          s.Token,
		NoSigs:                 true,
		JetStream:              true,
		StoreDir:               s.dir,
		SyncAlways:             !s.standIn,
		DisableJetStreamBanner: true,
		// The server's own default, a share of the disk at start-up, would refuse
		// controls as well as prompts. Belay watches the disk itself.
		JetStreamMaxStore:  math.MaxInt64 / 2,
		JetStreamMaxMemory: 256 << 20,
		// Each runner and command is a connection, and by default the server remembers the
		// last 10,000 that closed, for a monitoring port that is not open. Zero means that default.
		MaxClosedClients: 1,
	})
	if err != nil {
		return err
	}
	logger := &logger{log: s.log, onFault: s.noteFault}
	ns.SetLogger(logger, false, false)
	ns.Start()
	err = logger.failure()
	if err == nil && !ns.ReadyForConnections(time.Minute) {
		err = errors.New("it did not become ready")
	}
	if err == nil {
		err = cmp.Or(checkOpened(ns, in), limitStore(ns, s.maxStore))
	}
	if err != nil {
		ns.Shutdown()
		return fmt.Errorf("start the embedded NATS server on %s: %w", s.dir, err)
	}
	// A restart keeps the address, so that every client finds the server again.
	if s.port == server.RANDOM_PORT {
		s.port = ns.Addr().(*net.TCPAddr).Port
		s.URL = ns.ClientURL()
	}
	s.nats.Store(ns)
	return nil
}

// checkOpened fails if the server has passed over a stream, as it does with only
// a warning when the disk is full. Belay would go on to create that stream again.
func checkOpened(ns *server.Server, in *inspection) error {
	opened, err := readExtents(ns)
	if err != nil {
		return err
	}
	for _, s := range in.scans {
		if _, found := opened[s.Name]; s.configured && !found {
			return fmt.Errorf("it could not open stream %s; is the disk full?", s.Name)
		}
	}
	return nil
}

func limitStore(ns *server.Server, bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	limits := server.JetStreamAccountLimits{
		MaxMemory:     -1,
		MaxStore:      bytes,
		MaxStreams:    -1,
		MaxConsumers:  -1,
		MaxAckPending: -1,
	}
	if err := ns.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}); err != nil {
		return fmt.Errorf("limit the store to %d bytes: %w", bytes, err)
	}
	return nil
}

// shutDown stops the server that is running, if one is. Its last act is to record what it holds.
func (s *Server) shutDown() {
	ns := s.nats.Swap(nil)
	if ns == nil {
		return
	}
	if !s.standIn {
		_ = s.recorder.record(ns) // an older ledger is still true
	}
	ns.Shutdown()
	ns.WaitForShutdown()
}

// Connect opens a connection that stays inside the process.
func (s *Server) Connect(name string) (*nats.Conn, error) {
	options := append(connect.Options(name), nats.InProcessServer(dialer{s}), nats.Token(s.Token), nats.MaxPingsOutstanding(60))
	return nats.Connect("", options...)
}

// dialer reaches whichever server is running.
type dialer struct{ server *Server }

func (d dialer) InProcessConn() (net.Conn, error) {
	ns := d.server.nats.Load()
	if ns == nil {
		return nil, errors.New("the embedded NATS server is not running")
	}
	return ns.InProcessConn()
}

// Failed receives the [streams.Damage] for which the server has stopped for good.
func (s *Server) Failed() <-chan streams.Damage { return s.failed }

// Close stops the server.
func (s *Server) Close() {
	s.cancel()
	s.tasks.Wait()
	if s.own != nil {
		s.own.Close()
	}
	s.shutDown()
	if s.standIn {
		_ = os.RemoveAll(s.dir)
	}
}
