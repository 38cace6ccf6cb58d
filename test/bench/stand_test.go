// Package bench measures the built programs over HTTP, with an instant agent and
// fsync on. docs/performance.md has the method and the figures.
//
//	go test ./test/bench -run '^$' -bench . -benchtime 1x -timeout 30m
package bench

import (
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	embeddednats "github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// stand is a running Belay.
type stand struct {
	// Client goes through the web edge.
	*client.Client
	// nc reaches its NATS servers.
	nc       *nats.Conn
	replicas int
	// owner is the process that holds the sessions.
	owner int
	// parts names the processes, by their ids.
	parts map[int]string
	pprof string
}

// settings go on from inside [owner]. The agent named instant keeps no journal.
func settings(b *testing.B) string {
	return fmt.Sprintf("max_agents = 2000\nrelease_after = \"1h\"\nagent_idle = \"1h\"\n[log]\nlevel = \"warn\"\n[agents.instant]\ndriver = \"acp\"\ncommand = [%q]\nenv = { GOMAXPROCS = \"1\" }\n", harness.FakeAgent(b))
}

func (s *stand) serveProfiles(b *testing.B) (env string) {
	var err error
	s.pprof, err = localcluster.FreeAddress()
	harness.Must(b, err)
	return "BELAY_PPROF=" + s.pprof
}

func (s *stand) dial(b *testing.B, url, token string) {
	var err error
	s.Client, err = client.Remote(b.Context(), url, token, client.Options{Patience: harness.Patience})
	harness.Must(b, err)
	b.Cleanup(s.Close)
}

// embedded starts `belay up` on an empty folder.
func embedded(b *testing.B) *stand { return up(b, harness.New(b, "")) }

func up(b *testing.B, belay *harness.Belay) *stand {
	s := &stand{replicas: 1}
	belay.Configure("[owner]\n" + settings(b))
	belay.Env = append(belay.Env, s.serveProfiles(b))
	belay.Start()
	info := belay.Info()
	var err error
	s.nc, err = nats.Connect(info.NATSURL, nats.Token(info.NATSToken))
	harness.Must(b, err)
	b.Cleanup(s.nc.Close)
	s.owner, s.parts = info.PID, map[int]string{info.PID: "belay", os.Getpid(): "load"}
	s.dial(b, info.URL, info.Token)
	return s
}

// floorConn reaches the servers that the floor runs on. `belay up` is connected to
// its own inside the process, so the embedded floor has one here and pays for no TCP.
func (s *stand) floorConn(b *testing.B) *nats.Conn {
	if s.replicas > 1 {
		return s.nc
	}
	return inProcess(b)
}

// inProcess starts an embedded server in this process, with as many threads as `belay up` gives it.
func inProcess(b *testing.B) *nats.Conn {
	threads := runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 6))
	b.Cleanup(func() { runtime.GOMAXPROCS(threads) })
	server, err := embeddednats.Start(b.TempDir(), 0, slog.New(slog.DiscardHandler))
	harness.Must(b, err)
	b.Cleanup(server.Close)
	nc, err := server.Connect("floor")
	harness.Must(b, err)
	b.Cleanup(nc.Close)
	return nc
}

// released starts the `belay up` of the last release.
func released(b *testing.B) *stand {
	belay := harness.New(b, "")
	belay.Program = testbed.BuildRelease(b).Belay
	return up(b, belay)
}

// threeNodes starts three NATS servers, an owner and a web edge.
func threeNodes(b *testing.B) *stand { return cluster(b, "") }

func cluster(b *testing.B, agents string) *stand {
	return clusterFrom(b, harness.Program(b, "./cmd/owner"), agents)
}

func clusterFrom(b *testing.B, program, agents string) *stand {
	return clusterOn(b, testbed.StartDirect(b, 20<<30), program, agents)
}

func clusterOn(b *testing.B, c *testbed.Cluster, program, agents string) *stand {
	s := &stand{replicas: 3}
	env := c.Env
	c.Env = append(env[:len(env):len(env)], s.serveProfiles(b))
	owner := c.OwnerFrom(program, "owner", settings(b)+agents)
	c.Env = env
	owner.Ready()
	edge := c.Edge("edge", "[log]\nlevel = \"warn\"\n", "web")
	edge.Ready()
	_, token, err := c.Client().CreateToken(b.Context(), client.Token{User: events.Operator})
	harness.Must(b, err)
	s.nc, s.owner = c.Connect(c.Direct(localcluster.Owner)), owner.Process().Cmd.Process.Pid
	s.parts = map[int]string{s.owner: "owner", edge.Process().Cmd.Process.Pid: "edge", os.Getpid(): "load"}
	for _, server := range c.Servers {
		s.parts[server.Process().Cmd.Process.Pid] = "nats"
	}
	s.dial(b, edge.URL, token)
	return s
}

// onBoth runs a benchmark embedded and on three nodes.
func onBoth(b *testing.B, run func(*testing.B, *stand)) {
	b.Run("embedded", func(b *testing.B) { run(b, embedded(b)) })
	b.Run("three-nodes", func(b *testing.B) { run(b, threeNodes(b)) })
}

// sessions makes n sessions and runs one turn in each, so that their agents have started.
func (s *stand) sessions(b *testing.B, agent string, n int) []*client.Session {
	all := make([]*client.Session, n)
	harness.Must(b, each(n, 16, func(i int) (err error) {
		if all[i], err = s.Open(b.Context(), events.Spec{Agent: agent}); err == nil {
			err = turnOf(all[i])(b.Context())
		}
		return err
	}))
	return all
}

// settle waits until the owner has tidied up after every session.
func (s *stand) settle(b *testing.B) {
	store, err := streams.New(s.nc, harness.Patience)
	harness.Must(b, err)
	defer store.Close()
	harness.Eventually(b, "the inboxes to be trimmed", func() bool {
		backlog, err := store.Backlog(b.Context(), "")
		return err == nil && len(backlog) == 0
	})
}

// each calls f for 0 to n-1, so many at once.
func each(n, atOnce int, f func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}
