//go:build interop

package editors

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

// stack is a `belay up` with real codex-acp, for a real client.
type stack struct {
	*harness.Belay
	t                  *testing.T
	prefix, node, home string
	// edge runs `belay acp`, and keeps both directions of each connection in taps.
	edge, taps string
}

func startReal(t *testing.T) *stack {
	t.Helper()
	prefix := os.Getenv("BELAY_TEST_EDITORS")
	if prefix == "" {
		t.Skip("BELAY_TEST_EDITORS is not set")
	}
	if !realagents.Isolate(t) {
		return nil
	}
	r := &stack{Belay: harness.New(t, ""), t: t, taps: t.TempDir(), edge: filepath.Join(t.TempDir(), "edge")}
	var err error
	r.prefix, err = filepath.Abs(prefix)
	harness.Must(t, err)
	r.node, err = exec.LookPath("node")
	harness.Must(t, err)
	model := httptest.NewServer(mockmodel.New(mockmodel.Options{Workspace: r.Workspace}))
	t.Cleanup(model.Close)
	codex := realagents.Setup(t, "codex", model.URL)
	r.home = codex.Env["HOME"]
	r.Env = append(codex.Environ(), "BELAY_DATA="+r.Data, "NO_UPDATE_NOTIFIER=1")
	r.Start()
	script := fmt.Sprintf("#!/bin/sh\ntee '%[1]s'/$$.in | '%[2]s' acp --agent codex | tee '%[1]s'/$$.out\n", r.taps, harness.Program(t, "./cmd/belay"))
	harness.Must(t, os.WriteFile(r.edge, []byte(script), 0o700))
	return r
}

func (r *stack) run(args ...string) *harness.Process {
	cmd := exec.Command(r.node, args...)
	cmd.Env, cmd.Dir = r.Env, r.Workspace
	return harness.Start(r.t, cmd)
}

func (r *stack) made(name string) bool {
	_, err := os.Stat(filepath.Join(r.Workspace, name))
	return err == nil
}

// checkTaps validates every frame, and returns all that the client sent.
func (r *stack) checkTaps() (requests string) {
	inputs, err := filepath.Glob(filepath.Join(r.taps, "*.in"))
	harness.Must(r.t, err)
	frames := 0
	for _, path := range inputs {
		in, err := os.ReadFile(path)
		harness.Must(r.t, err)
		out, err := os.ReadFile(strings.TrimSuffix(path, ".in") + ".out")
		harness.Must(r.t, err)
		wire := NewWire()
		for line := range bytes.Lines(in) {
			wire.FromEditor(line)
		}
		for line := range bytes.Lines(out) {
			if err := wire.FromEdge(line); err != nil {
				r.t.Errorf("the edge sent %.1000s%v", line, err)
			}
			frames++
		}
		requests += string(in)
	}
	r.t.Logf("checked %d frames on %d connections", frames, len(inputs))
	equal(r.t, len(inputs) >= 2 && frames > 0, true)
	return requests
}

func TestTypeScriptSDK(t *testing.T) {
	r := startReal(t)
	if r == nil {
		return
	}
	script := filepath.Join(harness.Root(), "test", "editors", "testdata", "client.mjs")
	seen := gjson.Parse(r.run(script, r.prefix, r.edge).Result().Want(0).Stdout)
	has(t, seen.Get("prompt").String(), "end_turn: ", "Hello from the mock.")
	has(t, seen.Get("permission").String(), "end_turn: ", "Command finished.")
	has(t, seen.Get("cancel").String(), "cancelled: ", "Waiting.")
	has(t, seen.Get("replay").String(), "Hello from the mock.", "Command finished.", "Waiting.")
	has(t, seen.Get("card").String(), "touch second.txt")
	has(t, seen.Get("recall").String(), "Model saw: ", "default", "hang")
	equal(t, r.made("first.txt") && r.made("second.txt"), true)
	r.checkTaps()
}

func TestAcpx(t *testing.T) {
	r := startReal(t)
	if r == nil {
		return
	}
	// acpx fails a command that meets its daemon as that expires, so the daemon lives until it is stopped.
	t.Cleanup(r.stopAcpx)
	acpx := func(args ...string) *harness.Process {
		return r.run(append([]string{filepath.Join(r.prefix, "node_modules", ".bin", "acpx"), "--agent", r.edge, "--ttl", "900"}, args...)...)
	}
	acpx("--version").Result().Want(0, "0.19.1")
	acpx("sessions", "new", "--name", "demo").Result().Want(0)
	acpx("prompt", "-s", "demo", "Say hello [mock:default]").Result().Want(0, "Hello from the mock.")
	acpx("--deny-all", "prompt", "-s", "demo", "Run it [mock:shell touch denied.txt]").Result().Want(5)
	acpx("--approve-all", "prompt", "-s", "demo", "Run it [mock:shell touch allowed.txt]").Result().Want(0, "Command finished.")
	equal(t, []bool{r.made("denied.txt"), r.made("allowed.txt")}, []bool{false, true})

	waiting := acpx("--format", "json", "prompt", "-s", "demo", "Wait [mock:hang]")
	waiting.WaitFor("Waiting.")
	acpx("cancel", "-s", "demo").Result().Want(0)
	waiting.Result().Want(0, `"stopReason":"cancelled"`)

	// The daemon takes its agent with it, and the next prompt starts another.
	r.stopAcpx()
	s := r.only()
	idle := func() bool { watched, err := s.Watched(harness.Context(t)); return err == nil && !watched }
	harness.Eventually(t, "acpx to disconnect", idle)
	acpx("prompt", "-s", "demo", "What did I say? [mock:recall]").Result().Want(0, "Model saw: ", "default", "hang")
	acpx("sessions", "close", "demo").Result().Want(0)
	harness.Eventually(t, "acpx to disconnect", idle)

	history, err := r.only().History(harness.Context(t), "", 10)
	harness.Must(t, err)
	equal(t, len(history.Turns), 5)
	equal(t, history.Turns[3].Outcome, events.Cancelled)
	has(t, r.checkTaps(), "session/resume", "session/cancel")
}

// The daemon outlives the command, with its --approve-all and its user's role.
func TestAcpxsIdleDaemonApprovesNothing(t *testing.T) {
	r := startReal(t)
	if r == nil {
		return
	}
	t.Cleanup(r.stopAcpx)
	acpx := []string{filepath.Join(r.prefix, "node_modules", ".bin", "acpx"), "--agent", r.edge, "--ttl", "900"}
	r.run(append(acpx, "sessions", "new")...).Result().Want(0)
	r.run(append(acpx, "--approve-all", "prompt", "Run it [mock:shell touch hello.txt]")...).Result().Want(0)

	s := r.only()
	submit(t, s, "Run it [mock:shell rm hello.txt]")
	harness.Eventually(t, "the daemon to be told of the gate", func() bool {
		taps, _ := filepath.Glob(filepath.Join(r.taps, "*.out"))
		return slices.ContainsFunc(taps, func(path string) bool {
			sent, _ := os.ReadFile(path)
			return strings.Contains(string(sent), "this editor is not asked")
		})
	})
	answer(t, s, events.Deny)
	equal(t, r.made("hello.txt"), true)
}

// stopAcpx ends acpx's daemon, if there is one. Giving up its lock is the last thing that it does.
func (r *stack) stopAcpx() {
	locks := func() []string {
		found, err := filepath.Glob(filepath.Join(r.home, ".acpx", "queues", "*.lock"))
		harness.Must(r.t, err)
		return found
	}
	for _, path := range locks() {
		lock, _ := os.ReadFile(path)
		if pid := gjson.GetBytes(lock, "pid").Int(); pid > 0 {
			_ = syscall.Kill(int(pid), syscall.SIGTERM)
		}
	}
	harness.Eventually(r.t, "acpx's daemon to end", func() bool { return len(locks()) == 0 })
}

func (r *stack) only() *client.Session {
	c := r.Client()
	page, err := c.List(harness.Context(r.t), client.Query{})
	harness.Must(r.t, err)
	equal(r.t, len(page.Sessions), 1)
	s, err := c.Session(harness.Context(r.t), page.Sessions[0].ID)
	harness.Must(r.t, err)
	return s
}
