// Package testbed runs a whole cluster for a test: three nats-server processes
// from deploy/nats.conf, and owner and edge processes as that file's users.
// Every connection between them crosses a [Link] that the test can break.
//
// With $BELAY_TEST_KEEP set to a folder, each cluster's logs and data are left in it.
package testbed

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

// Cluster is some NATS nodes, three unless a test asks for more. Everything on it stops when the test ends.
type Cluster struct {
	*localcluster.Cluster
	Servers []*Program
	// Workspace is every owner's default one.
	Workspace string
	// Env is the whole environment of Belay's programs.
	Env []string
	// JetStream is the owner user's, and crosses no link.
	JetStream jetstream.JetStream

	t       testing.TB
	direct  bool
	release *Release
}

// Start starts the nodes, with an account limit of store bytes, and waits for them.
func Start(t testing.TB, store int64) *Cluster {
	t.Helper()
	return start(t, 3, store, false, nil)
}

// StartOn is [Start] with a release's nats.conf and edges, unless it is nil.
func StartOn(t testing.TB, store int64, release *Release) *Cluster {
	t.Helper()
	return start(t, 3, store, false, release)
}

// StartDirect is [Start] for measuring: no connection crosses a link.
func StartDirect(t testing.TB, store int64) *Cluster {
	t.Helper()
	return StartNodes(t, 3, store)
}

// StartNodes is [StartDirect] with any number of nodes.
func StartNodes(t testing.TB, nodes int, store int64) *Cluster {
	t.Helper()
	return start(t, nodes, store, true, nil)
}

func start(t testing.TB, nodes int, store int64, direct bool, release *Release) *Cluster {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if keep := os.Getenv("BELAY_TEST_KEEP"); keep != "" {
		dir, err = os.MkdirTemp(keep, filepath.Base(t.Name()))
	}
	harness.Must(t, err)
	c := &Cluster{t: t, direct: direct, Workspace: filepath.Join(dir, "work"), Env: []string{"HOME=" + dir, "PATH=/usr/bin:/bin"}}
	c.Cluster, err = localcluster.New(dir, nodes)
	harness.Must(t, err)
	harness.Must(t, os.Mkdir(c.Workspace, 0o755))
	c.Store = store
	if c.release = release; release != nil {
		harness.Must(t, os.WriteFile(filepath.Join(dir, "nats.conf"), release.NATSConf, 0o600))
	}

	// Nodes would find a way round a cut link at the addresses that they
	// advertise, so they advertise one that never answers.
	nowhere := serve(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
	between := map[[2]int]*Link{} // by its two nodes, the lower first
	server := harness.Program(t, "github.com/nats-io/nats-server/v2")
	for i := range c.Nodes {
		n := &c.Nodes[i]
		n.Advertise = nowhere
		n.Peers = nil
		p := c.program(n.Name, n.Monitor, "/healthz", func() *exec.Cmd { return c.Command(server, i) })
		for step := 1; step < nodes; step++ {
			j := (i + step) % nodes
			pair := [2]int{min(i, j), max(i, j)}
			if between[pair] == nil {
				between[pair] = newLink(t)
			}
			n.Peers = append(n.Peers, c.over(between[pair], c.Nodes[j].Route))
			p.Links = append(p.Links, between[pair])
		}
		p.Start()
		c.Servers = append(c.Servers, p)
	}
	for _, p := range c.Servers {
		p.Ready()
	}
	c.JetStream, err = jetstream.New(c.Connect(c.Direct(localcluster.Owner)))
	harness.Must(t, err)
	return c
}

func (c *Cluster) over(link *Link, target string) string {
	if c.direct {
		return target
	}
	return link.to(target)
}

// For returns the cluster as a subtest uses it: what it starts ends with it.
func (c *Cluster) For(t testing.TB) *Cluster {
	other := *c
	other.t = t
	return &other
}

// Direct is a user's configuration, crossing no link.
func (c *Cluster) Direct(user string) *config.Config {
	cfg, err := c.WriteConfig("direct-"+user+"-"+client.NewID(), c.TOML(user))
	harness.Must(c.t, err)
	return cfg
}

// Config writes a configuration that reaches NATS as user over a new link, and goes on with toml.
func (c *Cluster) Config(name, user, toml string) (*config.Config, *Link) {
	c.t.Helper()
	link := newLink(c.t)
	var addrs []string
	for i := range c.Nodes {
		addrs = append(addrs, c.over(link, c.Nodes[i].Client))
	}
	cfg, err := c.WriteConfig(name, c.TOML(user, addrs...)+toml)
	harness.Must(c.t, err)
	return cfg, link
}

// Connect opens a connection as Belay's programs do.
func (c *Cluster) Connect(cfg *config.Config, more ...nats.Option) (nc *nats.Conn) {
	c.t.Helper()
	harness.Eventually(c.t, "a connection to NATS", func() bool {
		var err error
		nc, err = connect.Configured(cfg.NATS.Servers(), "test", more...)
		return err == nil
	})
	c.t.Cleanup(nc.Close)
	return nc
}

// Client acts as the operator, with the edge user's rights and no link to cross.
func (c *Cluster) Client() *client.Client {
	c.t.Helper()
	cl, err := client.New(c.Connect(c.Direct(localcluster.Edge)), client.Options{Patience: harness.Patience})
	harness.Must(c.t, err)
	c.t.Cleanup(cl.Close)
	return cl
}

// Owner starts an owner, and does not wait for it. Its default agent is fake,
// with state of its own, as on another machine. toml goes on from inside [owner].
func (c *Cluster) Owner(name, toml string) *Program {
	c.t.Helper()
	return c.OwnerFrom(harness.Program(c.t, "./cmd/owner"), name, toml)
}

// OwnerFrom is [Cluster.Owner] with another build of the program.
func (c *Cluster) OwnerFrom(program, name, toml string) *Program {
	c.t.Helper()
	agent := fmt.Sprintf("[agents.fake]\ndriver = \"acp\"\ncommand = [%q]\nenv = { FAKEAGENT_JOURNAL = %q, FAKEAGENT_STATE = %q }\n",
		harness.FakeAgent(c.t), filepath.Join(c.Dir, "journal"), filepath.Join(c.Dir, name+"-agent"))
	return c.belay(program, name, localcluster.Owner, agent+"[owner]\nagent = \"fake\"\n"+toml)
}

// Edge starts `edge KIND...` with toml for its configuration, and does not wait for it.
func (c *Cluster) Edge(name, toml string, kinds ...string) *Program {
	c.t.Helper()
	if c.release != nil {
		return c.belay(c.release.Edge, name, localcluster.Edge, toml, kinds...)
	}
	return c.belay(harness.Program(c.t, "./cmd/edge"), name, localcluster.Edge, toml, kinds...)
}

func (c *Cluster) belay(program, name, user, toml string, args ...string) *Program {
	c.t.Helper()
	cfg, link := c.Config(name, user, toml)
	addr, err := localcluster.FreeAddress()
	harness.Must(c.t, err)
	p := c.program(name, addr, "/readyz", func() *exec.Cmd {
		cmd := exec.Command(program, slices.Concat(args, []string{"--config", cfg.Path, "--listen", addr})...)
		cmd.Env, cmd.Dir = c.Env, c.Workspace
		return cmd
	})
	p.Links = []*Link{link}
	p.Start()
	return p
}

// Leader waits until a stream has a leader, and returns that node.
func (c *Cluster) Leader(stream string) (leader *Program) {
	c.t.Helper()
	harness.Eventually(c.t, "a leader of "+stream, func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
		defer cancel()
		s, err := c.JetStream.Stream(ctx, stream)
		for _, p := range c.Servers {
			if err == nil && s.CachedInfo().Cluster != nil && p.Name == s.CachedInfo().Cluster.Leader {
				leader = p
			}
		}
		return leader != nil
	})
	return leader
}

// Journal is all that the fake agents of every owner have been told.
func (c *Cluster) Journal() []fakeagent.Entry {
	c.t.Helper()
	entries, err := fakeagent.ReadJournal(filepath.Join(c.Dir, "journal"))
	harness.Must(c.t, err)
	return entries
}
