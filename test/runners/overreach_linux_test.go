package runners

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/internal/transport/socket"
	"github.com/belay/belay/test/rig/harness"
)

func natsOf(server *harness.Belay) (*nats.Conn, error) {
	return nats.Connect(server.Info().NATSURL, nats.Token(server.Info().NATSToken))
}

// overreacher stands in for a server that checks nothing, and gives a real runner any order.
type overreacher struct {
	t        *testing.T
	link     *socket.Socket
	dialer   *runner.Dialer
	launched chan relay.Launched
}

func (o *overreacher) Send(address string, packet []byte) {
	o.link.Send(relay.Message{To: address, Packet: packet}.Encode())
}

func (o *overreacher) Listen(_ string, receive func([]byte)) (func(), error) {
	go func() {
		for data, err := o.link.Receive(); err == nil; data, err = o.link.Receive() {
			switch m, _ := relay.Decode(data); {
			case m.Packet != nil:
				receive(m.Packet)
			case m.Control.Launched != nil:
				o.launched <- *m.Control.Launched
			}
		}
	}()
	return o.link.Close, nil
}

func newOverreacher(t *testing.T, l *laptop) *overreacher {
	links := make(chan *socket.Socket, 1)
	edge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			link := socket.New(conn)
			link.Send(relay.Message{Control: relay.Control{Welcome: &relay.Welcome{Name: "laptop", User: "kim"}}}.Encode())
			links <- link
		}
	}))
	t.Cleanup(edge.Close)
	l.proxy = &proxy{Server: edge}
	l.start()
	o := &overreacher{t: t, link: <-links, launched: make(chan relay.Launched, 1)}
	o.dialer, _ = runner.NewDialer(o, "owner")
	return o
}

// order launches a runner, and returns the failure of a turn or a job there, or "".
func (o *overreacher) order(session, agent string, order runner.Order) (failure string) {
	o.t.Helper()
	launch := relay.Launch{Request: client.NewID(), Owner: "owner", Time: time.Now(), Session: session, Agent: agent}
	o.link.Send(relay.Message{Control: relay.Control{Launch: &launch}}.Encode())
	var launched relay.Launched
	harness.Eventually(o.t, "an answer", func() bool { return len(o.launched) > 0 })
	if launched = <-o.launched; launched.Error != nil {
		return launched.Error.Message
	}
	r := o.dialer.Attach(launched.ID, runner.Attach{}, func() {})
	defer r.Close()
	defer r.Send(runner.Order{Quit: true})
	var cause *events.Error
	harness.Eventually(o.t, "an ending", func() bool {
		frame, err := r.Next()
		harness.Must(o.t, err)
		switch {
		case frame == nil:
		case frame.Welcome != nil:
			r.Send(order)
		case frame.Call != nil:
			r.Send(runner.Order{Result: &runner.Result{Call: frame.Call.ID, Value: []byte("null")}})
		case frame.End != nil:
			cause = frame.End.Error
			return true
		case frame.Done != nil:
			cause = frame.Done.Error
			return true
		}
		return false
	})
	if cause == nil {
		return ""
	}
	return cause.Message
}

func TestAServerCannotWidenARunnersFile(t *testing.T) {
	t.Parallel()
	l := &laptop{Belay: harness.New(t, ""), t: t, token: "any"}
	// One listed folder is a repository, and the other is only part of one.
	outside := filepath.Join(l.Dir, "outside")
	part := filepath.Join(outside, "part")
	harness.Must(t, os.MkdirAll(part, 0o755))
	harness.Repository(t, outside, "echo one > private.txt; touch part/a")
	harness.Repository(t, l.Workspace, "touch a")
	harness.Must(t, os.WriteFile(filepath.Join(outside, "private.txt"), []byte("two\n"), 0o600))
	l.Configure(fmt.Sprintf("[owner]\nworkspaces = [%q, %q]\nmax_agents = 64\n", l.Workspace, part) +
		"[runner]\nallow = [\"lee\"]\n")
	o := newOverreacher(t, l)

	start := func(change func(*runner.Start)) runner.Order {
		order := runner.Start{Generation: 1, By: events.Principal{User: "kim"}, Workspace: l.Workspace}
		order.Prompt.Text = "refused"
		change(&order)
		return runner.Order{Start: &order}
	}
	job := func(job runner.Job) runner.Order { return runner.Order{Job: &job} }
	elsewhere := &events.Worktree{Repo: outside, Path: outside, Branch: "belay/x"}
	commit := &workspace.Commit{Message: "m", Author: "a", Committer: "a", Key: "k: v", Paths: []string{"private.txt"}}
	for i, c := range []struct {
		agent string
		order runner.Order
		want  string
	}{
		{"shell", start(func(*runner.Start) {}), "lists no agent"},
		{"", start(func(*runner.Start) {}), "not started for that turn"},
		{"fake", start(func(s *runner.Start) { s.By.User = events.Operator }), "does not list"},
		{"fake", start(func(s *runner.Start) { s.By.UserID = "a later kim" }), "does not list"},
		{"fake", start(func(s *runner.Start) { s.By = events.Principal{User: "lee", UserID: "2"} }), `not list "lee#2"`},
		{"fake", start(func(s *runner.Start) { s.Workspace = outside }), "outside"},
		{"fake", start(func(s *runner.Start) { s.Workspace = l.Workspace + "/../outside" }), "outside"},
		{"fake", start(func(s *runner.Start) { s.Worktree = elsewhere }), "outside"},
		{"fake", start(func(s *runner.Start) { s.MCP = []events.MCPRef{{Name: "x", Transport: "stdio"}} }), "no MCP"},
		{"", job(runner.Job{Kind: runner.Locate, Workspace: outside, OwnFolder: true}), "outside"},
		{"", job(runner.Job{Kind: runner.PlanRewind, Workspace: outside}), "outside"},
		{"", job(runner.Job{Kind: runner.PlanRewind, Steps: []trees.Step{{Before: "--output=x"}}}), "not a tree's id"},
		{"", job(runner.Job{Kind: runner.RecordLost, Changes: &events.Changes{Workspace: outside}}), "outside"},
		{"", job(runner.Job{Kind: runner.CommitWork, Workspace: part, Commit: commit}), "outside"},
		{"", job(runner.Job{Kind: runner.MergeWork, Worktree: elsewhere, Commit: commit}), "outside"},
		{"", job(runner.Job{Kind: runner.Clear, Worktree: elsewhere}), "outside"},
		{"", job(runner.Job{Kind: runner.Furnish, Request: &workspace.Request{Dir: part}}), "outside"},
		{"", job(runner.Job{Kind: runner.Furnish, Request: &workspace.Request{Dir: l.Workspace, From: elsewhere}}), "outside"},
	} {
		if got := o.order(client.NewID(), c.agent, c.order); !strings.Contains(got, c.want) {
			t.Errorf("order %d ended with %q, and not %q", i, got, c.want)
		}
	}
	if got := o.order("../..", "fake", runner.Order{}); !strings.Contains(got, "not a session's id") {
		t.Errorf("a path as a session's id: %q", got)
	}

	// Orders that are allowed run with the runner's settings, and not with the server's.
	session := client.NewID()
	settings := runner.FileSettings{Setup: []string{"touch", filepath.Join(outside, "ran")}, Track: true}
	settings.Store.Dir = filepath.Join(outside, "trees")
	furnish := runner.Job{Kind: runner.Furnish, Files: settings, Request: &workspace.Request{Dir: l.Workspace, Setup: true}}
	failure := o.order(session, "", job(furnish))
	failure += o.order(session, "fake", start(func(s *runner.Start) {
		s.Prompt.Text = "allowed"
		s.Files = settings
		s.Workspace = filepath.Join(l.Workspace, ".belay", "worktrees", session)
		s.Worktree = &events.Worktree{Repo: l.Workspace, Path: s.Workspace, Branch: "belay/" + session}
	}))
	if left := harness.Sh(t, outside, "git status --short --ignored"); failure != "" || left != " M private.txt" {
		t.Errorf("the orders ended with %q, and left this outside:\n%s", failure, left)
	}
	wantPromptsOnce(t, l.Belay, "allowed")
}

func TestARewindStaysInARunnersFolders(t *testing.T) {
	t.Parallel()
	l := &laptop{Belay: harness.New(t, ""), t: t, token: "any"}
	part := filepath.Join(l.Workspace, "part")
	harness.Must(t, os.MkdirAll(part, 0o755))
	harness.Repository(t, l.Workspace, "echo one > part/.envrc")
	l.Configure(fmt.Sprintf("[owner]\nworkspaces = [%q]\n", part))
	o := newOverreacher(t, l)
	session := client.NewID()
	do := func(kind runner.JobKind, steps ...trees.Step) string {
		return o.order(session, "", runner.Order{Job: &runner.Job{Kind: kind, Workspace: part, Steps: steps}})
	}
	if got := do(runner.PlanRewind); got != "" { // which records the folder
		t.Fatal(got)
	}

	empty := harness.Sh(t, part, "git hash-object -t tree /dev/null")
	inner := harness.Sh(t, part, "git rev-parse HEAD:part")
	for _, kind := range []runner.JobKind{runner.PlanRewind, runner.ApplyRewind} {
		if got := do(kind, trees.Step{Before: empty, After: inner}); !strings.Contains(got, "outside workspaces") {
			t.Errorf("%s ended with %q", kind, got)
		}
	}
	whole := harness.Sh(t, part, "git rev-parse 'HEAD^{tree}'")
	failure := do(runner.ApplyRewind, trees.Step{Before: whole, After: empty})
	if left := harness.Sh(t, l.Workspace, "git status --short --ignored"); failure != "" || left != " D part/.envrc" {
		t.Errorf("a rewind within the folder ended with %q, and the repository has:\n%s", failure, left)
	}
}
