// Package testbed runs a whole cluster for a test: three nats-server processes
// from deploy/nats.conf, and owner and edge processes as that file's users.
// Every connection between them crosses a [Link] that the test can break.
// With [StartOnHosts], each is instead on a [Host] of its own, and the test breaks the [Network].
//
// With $BELAY_TEST_KEEP set to a folder, each cluster's logs and data are left in it.
package testbed

import (
	"context"
	"flag"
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
	// Network is nil unless the programs are on hosts.
	Network *Network
	// Release, if set, is the one whose edges [Cluster.Edge] starts.
	Release *Release

	t      testing.TB
	direct bool
}

// Start starts the nodes, with an account limit of store bytes, and waits for them.
func Start(t testing.TB, store int64) *Cluster {
	t.Helper()
	return start(t, 3, store, overLinks, nil)
}

// StartOn is [Start] with a release's nats.conf and edges, unless it is nil.
func StartOn(t testing.TB, store int64, release *Release) *Cluster {
	t.Helper()
	return start(t, 3, store, overLinks, release)
}

// StartOnHosts is [StartOn] with a host for each program, and a disk for each node. It needs [Enclose].
func StartOnHosts(t testing.TB, store int64, release *Release) *Cluster {
	t.Helper()
	return start(t, 3, store, onHosts, release)
}

// StartDirect is [Start] for measuring: no connection crosses a link.
func StartDirect(t testing.TB, store int64) *Cluster {
	t.Helper()
	return StartNodes(t, 3, store)
}

// StartNodes is [StartDirect] with any number of nodes.
func StartNodes(t testing.TB, nodes int, store int64) *Cluster {
	t.Helper()
	return start(t, nodes, store, directly, nil)
}

// wiring is how programs reach each other.
type wiring int

const (
	overLinks wiring = iota
	directly
	onHosts
)

// SkipUnlessAsked keeps a plain `go test ./...` short: a cluster is ten processes or more.
func SkipUnlessAsked(t testing.TB) {
	t.Helper()
	named := flag.Lookup("test.run").Value.String() != "" || flag.Lookup("test.bench").Value.String() != ""
	if !named && os.Getenv("BELAY_TEST_CLUSTERS") == "" {
		t.Skip("it starts a cluster; name it with -run, or set BELAY_TEST_CLUSTERS=1 as .ci/run does")
	}
}

func start(t testing.TB, nodes int, store int64, wired wiring, release *Release) *Cluster {
	t.Helper()
	SkipUnlessAsked(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if keep := os.Getenv("BELAY_TEST_KEEP"); keep != "" {
		dir, err = os.MkdirTemp(keep, filepath.Base(t.Name()))
	}
	harness.Must(t, err)
	c := &Cluster{
		t: t, direct: wired == directly, Release: release,
		Workspace: filepath.Join(dir, "work"), Env: []string{"HOME=" + dir, "PATH=/usr/bin:/bin"},
	}
	if wired == onHosts {
		c.Network = newNetwork(t)
	}
	c.Cluster, err = localcluster.New(dir, nodes)
	harness.Must(t, err)
	harness.Must(t, os.Mkdir(c.Workspace, 0o755))
	c.Store = store
	if release != nil {
		harness.Must(t, os.WriteFile(filepath.Join(dir, "nats.conf"), release.NATSConf, 0o600))
	}

	if wired == onHosts {
		c.startNodesOnHosts()
	} else {
		c.startNodes()
	}
	for _, p := range c.Servers {
		p.Ready()
	}
	c.JetStream, err = jetstream.New(c.Connect(c.Direct(localcluster.Owner)))
	harness.Must(t, err)
	return c
}

func (c *Cluster) node(i int) *Program {
	server := harness.Program(c.t, "github.com/nats-io/nats-server/v2")
	return c.program(c.Nodes[i].Name, c.Nodes[i].Monitor, "/healthz", func() *exec.Cmd { return c.Command(server, i) })
}

func (c *Cluster) startNodesOnHosts() {
	var routes, ips []string
	for i := range c.Nodes {
		n := &c.Nodes[i]
		host := c.Network.NewHost(n.Name)
		n.Client = host.IP + ":4222"
		n.Route = host.IP + ":6222"
		n.Monitor = host.IP + ":8222"
		routes = append(routes, n.Route)
		ips = append(ips, host.IP)
		c.mountDisk(i)
		c.Servers = append(c.Servers, c.node(i))
		c.Servers[i].Host = host
	}
	// Clients in the test itself still cross a link, on loopback.
	harness.Must(c.t, localcluster.WriteCertificates(c.Dir, append(ips, "127.0.0.1")...))
	for i, p := range c.Servers {
		c.Nodes[i].Peers = slices.Delete(slices.Clone(routes), i, i+1)
		p.Start()
	}
}

func (c *Cluster) startNodes() {
	t, nodes := c.t, len(c.Nodes)
	// Nodes would find a way round a cut link at the addresses that they
	// advertise, so they advertise one that never answers.
	nowhere := serve(t, func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })
	between := map[[2]int]*Link{} // by its two nodes, the lower first
	for i := range c.Nodes {
		n := &c.Nodes[i]
		n.Advertise = nowhere
		n.Peers = nil
		p := c.node(i)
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

// Place is [Cluster.Config] for a process. If the cluster has hosts, it gets one in place of a link.
func (c *Cluster) Place(name, user, toml string) (*config.Config, *Link, *Host) {
	c.t.Helper()
	if c.Network == nil {
		cfg, link := c.Config(name, user, toml)
		return cfg, link, nil
	}
	host := c.Network.NewHost(name)
	host.reachFakes(toml)
	cfg, err := c.WriteConfig(name, c.TOML(user)+toml)
	harness.Must(c.t, err)
	return cfg, nil, host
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
	return c.belay(program, name, localcluster.Owner, c.AgentTOML("fake", name, "")+"[owner]\nagent = \"fake\"\n"+toml)
}

// AgentTOML is the section for a fake agent on one machine. It writes to the cluster's journal.
func (c *Cluster) AgentTOML(name, machine, quirks string) string {
	const section = "[agents.%s]\ndriver = \"acp\"\ncommand = [%q]\n" +
		"env = { FAKEAGENT_JOURNAL = %q, FAKEAGENT_STATE = %q, FAKEAGENT_QUIRKS = %q }\n"
	state := filepath.Join(c.Dir, machine+"-agent")
	return fmt.Sprintf(section, name, harness.FakeAgent(c.t), filepath.Join(c.Dir, "journal"), state, quirks)
}

// Edge starts `edge KIND...` with toml for its configuration, and does not wait for it.
func (c *Cluster) Edge(name, toml string, kinds ...string) *Program {
	c.t.Helper()
	if c.Release != nil {
		return c.belay(c.Release.Edge, name, localcluster.Edge, toml, kinds...)
	}
	return c.belay(harness.Program(c.t, "./cmd/edge"), name, localcluster.Edge, toml, kinds...)
}

func (c *Cluster) belay(program, name, user, toml string, args ...string) *Program {
	c.t.Helper()
	cfg, link, host := c.Place(name, user, toml)
	addr, err := localcluster.FreeAddress()
	harness.Must(c.t, err)
	if host != nil {
		addr = host.IP + ":7400"
	}
	p := c.program(name, addr, "/readyz", func() *exec.Cmd {
		cmd := exec.Command(program, slices.Concat(args, []string{"--config", cfg.Path, "--listen", addr})...)
		cmd.Env, cmd.Dir = c.Env, c.Workspace
		return cmd
	})
	p.Host = host
	if link != nil {
		p.Links = []*Link{link}
	}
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
