// Package localcluster sets up real nats-server processes on loopback,
// from deploy/nats.conf as it ships, with certificates and passwords of their
// own. Tests and `go run ./deploy/local` share it.
package localcluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay/belay/deploy"
	"github.com/belay/belay/internal/config"
)

// The users that nats.conf defines.
const (
	Owner = "owner"
	Edge  = "edge"
	Sys   = "sys"
)

// Cluster is a folder with all that its nodes need. Its fields may be changed
// between starts.
type Cluster struct {
	Dir   string
	Nodes []Node
	// Shards, if set, is nats.shards in every configuration.
	Shards int
	// Store is the account's limit in bytes, counting every copy.
	Store int64
	// Passwords is keyed by user.
	Passwords map[string]string
}

// Node is one server's name and addresses.
type Node struct {
	Name                   string
	Client, Route, Monitor string
	// Advertise is the route address that it tells other nodes; the default is Route.
	Advertise string
	// Peers are the route addresses that it dials.
	Peers []string
}

// New writes nats.conf and certificates into dir, and picks ports and passwords for so many nodes.
func New(dir string, nodes int) (*Cluster, error) {
	c := &Cluster{Dir: dir, Nodes: make([]Node, nodes), Store: 6 << 30, Passwords: map[string]string{}}
	for _, user := range []string{Owner, Edge, Sys} {
		c.Passwords[user] = rand.Text()
	}
	for i := range c.Nodes {
		n := &c.Nodes[i]
		n.Name = fmt.Sprint("n", i+1)
		for _, addr := range []*string{&n.Client, &n.Route, &n.Monitor} {
			var err error
			*addr, err = FreeAddress()
			if err != nil {
				return nil, err
			}
		}
	}
	for i := range c.Nodes {
		for step := 1; step < nodes; step++ {
			c.Nodes[i].Peers = append(c.Nodes[i].Peers, c.Nodes[(i+step)%nodes].Route)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return c, errors.Join(os.WriteFile(c.path("nats.conf"), deploy.NATSConf, 0o600), WriteCertificates(dir, "127.0.0.1"))
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// StoreDir is where node i keeps its data.
func (c *Cluster) StoreDir(i int) string { return c.path(c.Nodes[i].Name) }

// Command prepares to run node i with the nats-server at program.
func (c *Cluster) Command(program string, i int) *exec.Cmd {
	n := c.Nodes[i]
	cmd := exec.Command(program, "-c", c.path("nats.conf"))
	// NATS reads each value as it would a value in the file, so text is quoted.
	for name, text := range map[string]string{
		"NAME": n.Name, "LISTEN": n.Client, "MONITOR": n.Monitor, "STORE": c.StoreDir(i),
		"ROUTE_LISTEN": n.Route, "ROUTE_ADVERTISE": cmp.Or(n.Advertise, n.Route),
		"TLS_CA": c.path(caFile), "TLS_CERT": c.path(certFile), "TLS_KEY": c.path(keyFile),
		"OWNER_PASSWORD": c.Passwords[Owner], "EDGE_PASSWORD": c.Passwords[Edge], "SYS_PASSWORD": c.Passwords[Sys],
	} {
		cmd.Env = append(cmd.Env, fmt.Sprintf("NATS_%s=%q", name, text))
	}
	cmd.Env = append(cmd.Env,
		`NATS_ROUTES=["nats://`+strings.Join(n.Peers, `", "nats://`)+`"]`,
		fmt.Sprint("NATS_ACCOUNT_STORE=", c.Store), fmt.Sprint("NATS_NODE_STORE=", 2*c.Store))
	return cmd
}

// TOML is the [nats] section for a user, who reaches the nodes at addrs or,
// if there are none, directly.
func (c *Cluster) TOML(user string, addrs ...string) string {
	if len(addrs) == 0 {
		for _, n := range c.Nodes {
			addrs = append(addrs, n.Client)
		}
	}
	toml := fmt.Sprintf("[nats]\nurl = %q\nreplicas = 3\nuser = %q\npassword = %q\ntls_ca = %q\n",
		"tls://"+strings.Join(addrs, ",tls://"), user, c.Passwords[user], c.path(caFile))
	if c.Shards > 0 {
		toml += fmt.Sprintf("shards = %d\n", c.Shards)
	}
	return toml
}

// WriteConfig writes name.toml into the cluster's folder, and loads it.
func (c *Cluster) WriteConfig(name, toml string) (*config.Config, error) {
	path := c.path(name + ".toml")
	if err := os.WriteFile(path, []byte(toml), 0o600); err != nil {
		return nil, err
	}
	return config.Load(path)
}
