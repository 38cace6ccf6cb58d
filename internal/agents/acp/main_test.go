package acp

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/fakeagent"
)

// TestMain lets the test program be its own agents.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "fakeagent":
		fakeagent.Main()
	case "recording":
		playRecording()
	case "tapped":
		tapInput()
		fakeagent.Main()
	}
	os.Exit(m.Run())
}

// self runs the test program in a role. The race detector would otherwise delay its exit.
func self(t testing.TB, role string) agents.Program {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return agents.Program{Command: []string{path, role}, Env: map[string]string{"GORACE": "atexit_sleep_ms=0"}}
}

func fake(t testing.TB, quirks string) Config {
	program, dir := self(t, "fakeagent"), t.TempDir()
	program.Env["FAKEAGENT_QUIRKS"] = quirks
	program.Env["FAKEAGENT_STATE"] = dir
	program.Env["FAKEAGENT_JOURNAL"] = filepath.Join(dir, "journal")
	return Config{Name: "fake", Program: program, Mode: "default", Login: "Run fake login."}
}

func journal(t testing.TB, config Config) []fakeagent.Entry {
	entries, err := fakeagent.ReadJournal(config.Program.Env["FAKEAGENT_JOURNAL"])
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

// bench is a session with an agent.
type bench struct {
	*agenttest.Host
	t      testing.TB
	config Config
	launch agents.Launch
	agent  agents.Agent
}

func start(t testing.TB, config Config) *bench { return startWith(t, config, agents.Launch{}) }

func startWith(t testing.TB, config Config, launch agents.Launch) *bench {
	t.Helper()
	launch.Workspace = t.TempDir()
	b := &bench{Host: agenttest.NewHost(t), t: t, config: config, launch: launch}
	b.agent = b.Start(New(config), launch)
	return b
}

func (b *bench) restart() {
	b.t.Helper()
	if err := b.agent.Close(); err != nil {
		b.t.Fatal(err)
	}
	b.launch.Handle = b.Handle()
	b.agent = b.Start(New(b.config), b.launch)
}

func (b *bench) say(text string) *agenttest.Running { return b.Prompt(b.agent, text) }

func (b *bench) expect(prompt, reply string) {
	b.t.Helper()
	equal(b.t, b.say(prompt).Complete().Reply(), reply)
}

// startError is the error of an agent that must not start.
func startError(t *testing.T, config Config) error {
	t.Helper()
	agent, err := New(config).Start(context.Background(), agents.Launch{Workspace: t.TempDir(), Host: agenttest.NewHost(t)})
	if err == nil {
		agent.Close()
		t.Fatal("the agent started")
	}
	return err
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%.2000s", diff)
	}
}

func TestConformance(t *testing.T) {
	for name, quirks := range map[string]string{"current": "", "legacy": "legacy,load-only,auto-mode,cancel-on-reject"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := fake(t, quirks)
			agenttest.Run(t, agenttest.Subject{
				Driver:  New(config),
				Stream:  agenttest.Probe{Prompt: "[chunks 300] marker", Want: fakeagent.Chunks(300)},
				Effect:  agenttest.Probe{Prompt: "[run] echo made > made.txt", Want: "made.txt"},
				Hang:    "[hang]",
				Fail:    agenttest.Probe{Prompt: "[fail] out of cheese", Want: "out of cheese"},
				Flood:   agenttest.Probe{Prompt: "[flood done]", Want: "done"},
				Spawn:   agenttest.Probe{Prompt: "[spawn pid]", Want: "pid"},
				Recall:  agenttest.Probe{Prompt: "[recall]", Want: "marker"},
				Resumes: true, Compresses: true,
				Heard: func() (heard string) {
					for _, e := range journal(t, config) {
						heard += e.Text
					}
					return heard
				},
			})
		})
	}
}
