package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// Sessions on a `belay runner`, which reaches only a web edge, over a link of its own.
// They are prompted as the API's are. Only killing that process may lose one of their turns.
func init() {
	Join(Edge{Name: "remote", Gates: true, Unreleased: true, Start: startRemote, OwnerTOML: remoteUser})
}

const remoteUser = "[users.remotekim]\nrole = \"approver\"\n"

type remoteRunner struct {
	*Run
	url, file, token string
	sessions         []*client.Session
	host             *testbed.Host

	mu      sync.Mutex
	process *harness.Process
}

func startRemote(r *Run) Sender {
	ctx := harness.Context(r.T)
	m := &remoteRunner{Run: r, file: filepath.Join(r.Cluster.Dir, "runner.toml")}
	m.reach(r.Edge("relay", "", "web"))
	var err error
	_, m.token, err = r.Operator.CreateToken(ctx, client.Token{User: "remotekim", Runner: "laptop"})
	harness.Must(r.T, err)
	toml := fmt.Sprintf("[owner]\nworkspaces = [%q]\nmax_agents = 64\n", r.T.TempDir())
	toml += r.Cluster.AgentTOML("fake", "laptop", "")
	harness.Must(r.T, os.WriteFile(m.file, []byte(toml), 0o600))
	m.start()
	m.process.WaitFor("is online")

	kim, err := r.Operator.AsUser(ctx, "remotekim")
	harness.Must(r.T, err)
	for lane := range 2 * r.plan.lanes {
		s, err := kim.Open(ctx, events.Spec{Name: fmt.Sprint("remote-", lane), Runner: "laptop"})
		harness.Must(r.T, err)
		m.sessions = append(m.sessions, s)
		r.Go(func(ctx context.Context) { m.approve(ctx, s, "remotekim") })
	}

	r.Offer("SIGSTOP a remote runner", func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		testbed.FreezePID(m.process.Cmd.Process.Pid, true)
		pause(r.T.Context(), time.Second)
		testbed.FreezePID(m.process.Cmd.Process.Pid, false)
	})
	r.Offer("kill -9 a remote runner", m.restart)
	return m.send
}

// reach gives the runner its way to the edge, and offers the faults of that way.
func (m *remoteRunner) reach(relay *testbed.Program) {
	network := m.Cluster.Network
	if network == nil {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		harness.Must(m.T, err)
		link := testbed.Reach(m.T, socket, relay)
		m.url = "http://" + socket.Addr().String()
		m.Offer("cut a remote runner's link", func() {
			link.Cut()
			defer link.Heal()
			pause(m.T.Context(), pastGrace)
		})
		return
	}
	m.url = relay.URL
	m.host = network.NewHost("laptop")
	network.Drop([]*testbed.Host{m.host}, network.Others(m.host, relay.Host), 100) // for good
	laptop := func(*Run, *rand.Rand) *testbed.Host { return m.host }
	m.offered = append(m.offered, networkFaults("a remote runner", laptop, pastGrace)...)
}

func (m *remoteRunner) start() {
	cmd := exec.Command(harness.Program(m.T, "./cmd/belay"), "runner", "--url", m.url, "--config", m.file)
	cmd.Env = append([]string{"BELAY_TOKEN=" + m.token}, m.Cluster.Env...)
	m.host.Do(func() { m.process = harness.Start(m.T, cmd) })
}

func (m *remoteRunner) restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process.Exited() {
		m.Violation(outlivesOwner, "the remote runner ended by itself: %s", m.process.Stderr.String())
	}
	began := time.Now()
	m.process.Kill()
	m.start()
	for _, s := range m.sessions {
		m.mayLoseTurn(s.ID(), began)
	}
}

func (m *remoteRunner) send(ctx context.Context, in Input) error {
	_, err := m.prompt(ctx, m.sessions[in.Lane], in)
	return err
}
