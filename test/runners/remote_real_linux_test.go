//go:build interop

package runners

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

var cut = flag.Duration("cut", 5*time.Second, "the least time for which a remote runner's link is cut")

// cutVariable carries the flag into the test's own network namespace.
const cutVariable = "BELAY_TEST_CUT"

// namespace is a thread in a new network namespace, which has only loopback.
// Sockets and processes that are made on it belong there.
type namespace chan func()

func newNamespace(t *testing.T) namespace {
	ns := make(namespace)
	t.Cleanup(func() { close(ns) })
	go func() {
		runtime.LockOSThread() // and never unlocked, so the thread ends with the goroutine
		for do := range ns {
			do()
		}
	}()
	ns.run(t, func() error { return unix.Unshare(unix.CLONE_NEWNET) })
	ns.run(t, realagents.RaiseLoopback)
	return ns
}

func (ns namespace) run(t *testing.T, do func() error) {
	t.Helper()
	result := make(chan error)
	ns <- func() {
		err := os.ErrClosed // if do ends the goroutine
		defer func() { result <- err }()
		err = do()
	}
	harness.Must(t, <-result)
}

func (ns namespace) listen(t *testing.T) (socket net.Listener) {
	ns.run(t, func() (err error) {
		socket, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	})
	t.Cleanup(func() { socket.Close() })
	return socket
}

func TestRealClaudeOnARemoteRunner(t *testing.T) {
	if os.Getenv(cutVariable) == "" {
		t.Setenv(cutVariable, cut.String())
	}
	if !realagents.Isolate(t) {
		return
	}
	length, err := time.ParseDuration(os.Getenv(cutVariable))
	harness.Must(t, err)

	// The runner's namespace has its model, and one port that leads to the web edge.
	ns := newNamespace(t)
	model := mockmodel.New(mockmodel.Options{})
	modelSocket := ns.listen(t)
	go func() { _ = http.Serve(modelSocket, model) }()
	agent := realagents.Setup(t, "claude", "http://"+modelSocket.Addr().String())

	cluster := testbed.Start(t, 64<<20)
	const impatient = "takeover_grace = \"2s\"\nadopt_within = \"2s\"\n[users.kim]\nrole = \"approver\"\n"
	owners := []*testbed.Program{cluster.Owner("owner1", impatient), cluster.Owner("owner2", impatient)}
	edge := cluster.Edge("edge", "", "web")
	for _, p := range append(owners, edge) {
		p.Ready()
	}
	door := ns.listen(t)
	link := testbed.Reach(t, door, edge)
	ns.run(t, func() error {
		if conn, err := net.Dial("tcp", cluster.Nodes[0].Client); err == nil {
			conn.Close()
			t.Error("NATS can be reached from the runner's namespace")
		}
		return nil
	})

	operator := cluster.Client()
	_, token, err := operator.CreateToken(t.Context(), client.Token{User: "kim", Runner: "laptop"})
	harness.Must(t, err)
	folder := t.TempDir()
	harness.Repository(t, folder, "touch a")
	file := filepath.Join(t.TempDir(), "runner.toml")
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, "[owner]\nworkspaces = [%q]\n[agents.claude]\n", folder), 0o600))
	cmd := exec.Command(harness.Program(t, "./cmd/belay"), "runner", "--url", "http://"+door.Addr().String(), "--config", file)
	cmd.Env = append(agent.Environ(), "BELAY_TOKEN="+token)
	var laptop *harness.Process
	var itsNamespace string
	ns.run(t, func() (err error) {
		laptop = harness.Start(t, cmd)
		itsNamespace, err = os.Readlink("/proc/thread-self/ns/net")
		return err
	})
	laptop.WaitFor("is online")

	var ticks []string
	for i := range 40 {
		ticks = append(ticks, fmt.Sprint("tick", i, " "))
	}
	model.Register("work", func(r mockmodel.Request) mockmodel.Reply {
		call := r.Shell("readlink /proc/self/ns/net >> trace")
		first := mockmodel.Reply{Text: ticks, Gap: 100 * time.Millisecond, Calls: []mockmodel.Call{call}}
		return mockmodel.Steps(first, mockmodel.Say("Finished."))(r)
	})
	kim, err := operator.AsUser(t.Context(), "kim")
	harness.Must(t, err)
	s, err := kim.Open(t.Context(), events.Spec{Runner: "laptop"})
	harness.Must(t, err)
	_, err = s.Submit(t.Context(), client.Input{ID: "work", Text: "Do it [mock:work]"})
	harness.Must(t, err)

	// whileCut restarts programs by kill -9, and heals the link once people have been told and the time is up.
	whileCut := func(meanwhile func(), victims ...*testbed.Program) {
		link.Cut()
		over := time.After(length)
		for _, p := range victims {
			p.Kill()
			p.Start()
		}
		meanwhile()
		awaitOffline(t, s)
		<-over
		link.Heal()
	}
	awaitText(t, s, "tick1 ")
	whileCut(func() {}, owners...)
	gate := harness.Gates(t, s, 1)[0]
	whileCut(func() {
		answer := &events.Answer{Gate: gate.ID, Verdict: events.Allow}
		_, err := s.Control(harness.Context(t), events.Command{Kind: events.KindAnswer, InputID: "allow", Answer: answer})
		harness.Must(t, err)
	}, edge, cluster.Leader("BELAY_LOG"))

	wantReply(t, s, "work", strings.Join(ticks, "")+"\n\nFinished.")
	own, _ := os.Readlink("/proc/thread-self/ns/net")
	if trace := readFile(t, folder, "trace"); trace != itsNamespace+"\n" || itsNamespace == own {
		t.Errorf("the command left %q; the runner is in %s, and the servers are in %s", trace, itsNamespace, own)
	}
	turn := harness.Turn(t, s, 1)
	if turn.Changed() == nil || turn.Changes.Files[0].Path != "trace" {
		t.Errorf("the turn's changes are %+v", turn.Changes)
	}
	started := harness.Logged[events.TurnStarted](t, s)
	claims := harness.Logged[events.SessionClaimed](t, s)
	if len(started) != 1 || len(claims) < 2 || len(harness.Logged[events.TurnLost](t, s)) > 0 || laptop.Exited() {
		t.Errorf("%d turns were started, under %d claims; the runner has exited: %t", len(started), len(claims), laptop.Exited())
	}
}

func TestTheReleaseMistakesNothingOfARunners(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, team)
	l := newLaptop(t, server, "").start()
	l.kim("run", "--runner", "laptop", "-s", "old", "first").Want(0)
	server.Up.Stop()
	server.Program = testbed.BuildRelease(t).Belay
	server.Start()

	cmd := server.Command("--url", server.Info().URL, "sessions")
	cmd.Env = append(slices.Clone(cmd.Env), "BELAY_TOKEN="+l.token)
	if r := harness.Start(t, cmd).Result(); r.Status == 0 || !strings.Contains(r.Stderr, "unknown, expired or revoked") {
		t.Errorf("the release took a runner's token: %+v", r)
	}
	l.process.WaitFor("a release that has no runners")
	r, err := l.submit("new", "new", "never").Wait(harness.Context(t), "new")
	if err != nil || r.Outcome != events.Refused || !strings.Contains(r.Reason, "needs a newer owner") {
		t.Errorf("a new session's prompt ended as %+v: %v", r, err)
	}
	s := l.submit("old", "second", "second")
	server.Up.WaitFor("needs writer version 3")
	wantPromptsOnce(t, server)

	server.Up.Stop()
	server.Program = ""
	server.Start()
	wantReply(t, s, "second", "echo: second")
}
