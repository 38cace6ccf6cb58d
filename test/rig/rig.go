// Package rig runs a real embedded NATS server and real owners inside the test's
// own process. It is quicker than package harness, and lets a test choose the
// drivers and the clock. Crashes of whole processes belong in harness.
package rig

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

// Rig is a provisioned store. Everything on it stops when the test ends.
type Rig struct {
	Server struct{ URL, Token string }
	Store  *streams.Store
	// Client acts as the operator.
	Client *client.Client
	// Workspace is the default one; Journal is the fake agent's.
	Workspace, Journal string

	t       testing.TB
	dir     string
	connect func(name string) (*nats.Conn, error)
}

// New starts a store with no owner.
func New(t testing.TB) *Rig {
	t.Helper()
	return NewSharded(t, 1)
}

// NewSharded is [New] with so many shards.
func NewSharded(t testing.TB, shards int) *Rig {
	t.Helper()
	r := withFolders(t)
	ns, err := embedded.Start(r.dir, 0, slog.New(slog.DiscardHandler))
	harness.Must(t, err)
	t.Cleanup(ns.Close)
	r.Server.URL = ns.URL
	r.Server.Token = ns.Token
	r.connect = ns.Connect
	r.provision(shards)
	return r
}

// NewPlain is [NewSharded] on a plain NATS server, for a test that deletes a
// stream. The embedded one would see the loss, and stop. Server is empty.
func NewPlain(t testing.TB, shards int) *Rig {
	t.Helper()
	r := withFolders(t)
	r.connect = PlainServer(t)
	r.provision(shards)
	return r
}

// PlainServer starts a NATS server with no streams, and returns the way to connect to it.
func PlainServer(t testing.TB) func(name string) (*nats.Conn, error) {
	t.Helper()
	ns, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	harness.Must(t, err)
	ns.Start()
	t.Cleanup(ns.WaitForShutdown)
	t.Cleanup(ns.Shutdown)
	if !ns.ReadyForConnections(harness.Patience) {
		t.Fatal("the NATS server did not start")
	}
	return func(name string) (*nats.Conn, error) {
		return nats.Connect("", nats.InProcessServer(ns), nats.Name(name), nats.Timeout(harness.Patience))
	}
}

func withFolders(t testing.TB) *Rig {
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	harness.Must(t, err)
	dir := t.TempDir()
	return &Rig{t: t, dir: dir, Workspace: workspace, Journal: filepath.Join(dir, "journal")}
}

func (r *Rig) provision(shards int) {
	r.Store = r.newStore()
	harness.Must(r.t, r.Store.ProvisionShards(harness.Context(r.t), 1, shards))
	var err error
	r.Client, err = client.New(r.Connect(), client.Options{Patience: harness.Patience})
	harness.Must(r.t, err)
	r.t.Cleanup(r.Client.Close)
}

// Up is a store with one owner.
func Up(t testing.TB) *Rig {
	t.Helper()
	r := New(t)
	r.Owner(actors.Config{})
	return r
}

// Connect opens another connection.
func (r *Rig) Connect() *nats.Conn {
	r.t.Helper()
	nc, err := r.connect("test")
	harness.Must(r.t, err)
	r.t.Cleanup(nc.Close)
	return nc
}

func (r *Rig) newStore() *streams.Store {
	r.t.Helper()
	store, err := streams.New(r.Connect(), 0)
	harness.Must(r.t, err)
	r.t.Cleanup(store.Close)
	return store
}

// Owner starts an owner that takes over from a killed one at once. Unless cfg
// has drivers, its one agent is fake, the scripted ACP agent.
func (r *Rig) Owner(cfg actors.Config) *actors.Owner {
	r.t.Helper()
	if cfg.Drivers == nil {
		cfg.DefaultAgent = "fake"
		cfg.Drivers = map[string]agents.Driver{"fake": acp.New(acp.Config{Name: "fake", Program: agents.Program{
			Command: []string{harness.FakeAgent(r.t)},
			Env:     map[string]string{"FAKEAGENT_JOURNAL": r.Journal, "FAKEAGENT_STATE": filepath.Join(r.dir, "agent-state")},
		}})}
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.NewTextHandler(r.t.Output(), nil))
	}
	cfg.Solo, cfg.Roots.Default = cfg.TakeoverGrace == 0, r.Workspace
	owner, err := actors.Start(r.newStore(), cfg)
	harness.Must(r.t, err)
	r.t.Cleanup(owner.Kill)
	return owner
}

// Session finds or creates a session as the operator.
func (r *Rig) Session(name string) *client.Session {
	r.t.Helper()
	s, err := r.Client.Open(harness.Context(r.t), events.Spec{Name: name})
	harness.Must(r.t, err)
	return s
}

// User adds a user, and returns a client that acts as them.
func (r *Rig) User(name string, role events.Role) *client.Client {
	r.t.Helper()
	harness.Must(r.t, r.Client.AddUser(harness.Context(r.t), events.User{Name: name, Role: role}))
	return r.Client.As(events.Principal{User: name, Role: role, Via: "test"})
}
