package chaos

import (
	"context"
	"fmt"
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

	mu      sync.Mutex
	process *harness.Process
}

func startRemote(r *Run) Sender {
	ctx := harness.Context(r.T)
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(r.T, err)
	link := testbed.Reach(r.T, socket, r.Edge("relay", "", "web"))
	m := &remoteRunner{Run: r, url: "http://" + socket.Addr().String(), file: filepath.Join(r.Cluster.Dir, "runner.toml")}
	_, m.token, err = r.Operator.CreateToken(ctx, client.Token{User: "remotekim", Runner: "laptop"})
	harness.Must(r.T, err)
	const file = "[owner]\nworkspaces = [%q]\nmax_agents = 64\n[agents.fake]\ndriver = \"acp\"\ncommand = [%q]\n" +
		"env = { FAKEAGENT_JOURNAL = %q, FAKEAGENT_STATE = %q }\n"
	toml := fmt.Sprintf(file, r.T.TempDir(), harness.FakeAgent(r.T), filepath.Join(r.Cluster.Dir, "journal"), r.T.TempDir())
	harness.Must(r.T, os.WriteFile(m.file, []byte(toml), 0o600))
	m.start()
	m.process.WaitFor("is online")

	kim, err := r.Operator.AsUser(ctx, "remotekim")
	harness.Must(r.T, err)
	for lane := range 2 * r.plan.lanes {
		s, err := kim.Open(ctx, events.Spec{Name: fmt.Sprint("remote-", lane), Runner: "laptop"})
		harness.Must(r.T, err)
		m.sessions = append(m.sessions, s)
		r.Go(func(ctx context.Context) { m.approve(ctx, s) })
	}

	r.Offer("cut a remote runner's link", func() {
		link.Cut()
		defer link.Heal()
		pause(r.T.Context(), pastGrace)
	})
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

func (m *remoteRunner) start() {
	cmd := exec.Command(harness.Program(m.T, "./cmd/belay"), "runner", "--url", m.url, "--config", m.file)
	cmd.Env = append([]string{"BELAY_TOKEN=" + m.token}, m.Cluster.Env...)
	m.process = harness.Start(m.T, cmd)
}

func (m *remoteRunner) restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process.Exited() {
		m.Violation(outlivesOwner, "the remote runner ended by itself: %s", m.process.Stderr.String())
	}
	for _, s := range m.sessions {
		m.mayLoseTurn(s.ID())
	}
	m.process.Kill()
	m.start()
}

func (m *remoteRunner) send(ctx context.Context, in Input) error {
	s := m.sessions[in.Lane]
	return Retry(ctx, func() error {
		receipt, err := s.Run(ctx, client.Input{ID: in.Tag, Text: in.Text})
		if receipt.Status != "" {
			m.Told(in, receipt)
		}
		if err == nil && receipt.Blocked {
			return events.ErrLostTurn
		}
		return err
	})
}

// approve reads every event of a session, and allows each request.
func (m *remoteRunner) approve(ctx context.Context, s *client.Session) {
	viewer := m.Viewer("remote stream", s.ID())
	var seen uint64
	_ = Retry(ctx, func() error {
		for e, err := range s.Stream(ctx, seen) {
			if err != nil {
				return err
			}
			viewer.Saw(e)
			seen = e.Seq
			if opened, ok := e.Body.(events.GateOpened); ok {
				m.Answering(Input{Tag: opened.Gate.Tool.Command}, "remotekim", events.Allow)
				answer := &events.Answer{Gate: opened.Gate.ID, Verdict: events.Allow}
				_ = Retry(ctx, func() error {
					_, err := s.Post(ctx, events.Command{Kind: events.KindAnswer, InputID: answer.Gate, Answer: answer})
					return err
				})
			}
		}
		return nil
	})
}
