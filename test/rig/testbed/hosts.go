package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// subnet has the test itself at .1, and the hosts after it.
const subnet = "10.77.0."

// Network joins hosts by a bridge, in the namespace that [Enclose] made. Faults
// drop packets as they cross the bridge, so they never cut the test itself off.
type Network struct {
	t    testing.TB
	home namespaces

	mu     sync.Mutex
	hosts  []*Host
	tables int // how many nftables tables have been made
}

// Host has a network namespace, an address and a host name of its own. Owners on
// two hosts therefore cannot tell whether each other's runners are alive.
type Host struct {
	Name, IP string

	network *Network
	inside  namespaces
}

func newNetwork(t testing.TB) *Network {
	t.Helper()
	if os.Getenv(enclosedVariable) == "" {
		t.Fatal("a test must call Enclose before it makes hosts")
	}
	n := &Network{t: t, home: currentNamespaces(t)}
	n.run("link set lo up\nlink add name hub type bridge\naddr add "+subnet+"1/24 dev hub\nlink set hub up\n", "ip", "-batch", "-")
	return n
}

// run gives a program its input, and the test's own network namespace as descriptor 3.
func (n *Network) run(input, program string, args ...string) {
	n.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	cmd.ExtraFiles = []*os.File{n.home.net}
	if out, err := cmd.CombinedOutput(); err != nil {
		n.t.Fatalf("%s %q: %v\n%s%s", program, args, err, input, out)
	}
}

// NewHost adds a host. Without a network it returns nil, which stands for this machine.
func (n *Network) NewHost(name string) *Host {
	if n == nil {
		return nil
	}
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	h := &Host{Name: name, IP: fmt.Sprint(subnet, len(n.hosts)+2), network: n, inside: newNamespaces(n.t, n.home, name)}
	n.hosts = append(n.hosts, h)
	h.Do(func() {
		const setup = "link set lo up\nlink add name eth0 type veth peer name to-%s netns /proc/self/fd/3\n" +
			"addr add %s/24 dev eth0\nlink set eth0 up\n"
		n.run(fmt.Sprintf(setup, name, h.IP), "ip", "-batch", "-")
	})
	n.run("", "ip", "link", "set", "to-"+name, "master", "hub", "up")
	return h
}

// Others lists every host but those given.
func (n *Network) Others(but ...*Host) []*Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.hosts), func(h *Host) bool { return slices.Contains(but, h) })
}

// Drop loses a percentage of the packets that go from some hosts to others, and
// tells neither end. Those that go the other way still arrive. Drops may overlap.
func (n *Network) Drop(from, to []*Host, percent int) (heal func()) {
	n.t.Helper()
	n.mu.Lock()
	n.tables++
	table := fmt.Sprint("bridge fault", n.tables)
	n.mu.Unlock()
	const rules = "table %s {\nchain cross {\ntype filter hook forward priority 0\n" +
		"ip saddr { %s } ip daddr { %s } numgen random mod 100 <= %d drop\n}\n}\n"
	n.run(fmt.Sprintf(rules, table, addresses(from), addresses(to), percent-1), "nft", "-f", "-")
	return func() { n.run("delete table "+table+"\n", "nft", "-f", "-") }
}

func addresses(hosts []*Host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.IP)
	}
	return strings.Join(all, ", ")
}

// Do calls work on the host: the sockets that it opens and the processes that it
// starts belong there. Goroutines that it starts do not.
func (h *Host) Do(work func()) {
	if h != nil {
		defer h.inside.enter(h.network.t, h.network.home)()
	}
	work()
}

// Throttle lets traffic reach the host at no more than a rate, such as "1mbit".
func (h *Host) Throttle(rate string) (heal func()) {
	port := "to-" + h.Name
	h.network.run("", "tc", "qdisc", "add", "dev", port, "root", "tbf", "rate", rate, "burst", "16k", "latency", "200ms")
	return func() { h.network.run("", "tc", "qdisc", "del", "dev", port, "root") }
}

var loopbackAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// reachFakes lets the host reach the test's own servers that a configuration
// names, at the same loopback addresses.
func (h *Host) reachFakes(toml string) {
	t := h.network.t
	addrs := loopbackAddress.FindAllString(toml, -1)
	slices.Sort(addrs)
	for _, addr := range slices.Compact(addrs) {
		h.Do(func() {
			socket, err := net.Listen("tcp", addr)
			harness.Must(t, err)
			serveOn(t, socket, newLink(t).forwardTo(addr))
		})
	}
}
