//go:build unix

package runners

import (
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/internal/agents/antigravity"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) {
	if process.IsRunner() {
		os.Exit(server.RunRunner())
	}
	harness.Main(m)
}

// driverCase returns a subject, and its driver's settings for a runner's process.
type driverCase func(*testing.T) (agenttest.Subject, any)

var drivers = map[string]driverCase{
	"acp": func(t *testing.T) (agenttest.Subject, any) {
		config := acp.Config{Name: "fake", Program: agents.Program{
			Command: []string{harness.FakeAgent(t)}, Env: map[string]string{"FAKEAGENT_STATE": t.TempDir()},
		}}
		return agenttest.Subject{
			Driver:  acp.New(config),
			Stream:  agenttest.Probe{Prompt: "[chunks 300] marker", Want: fakeagent.Chunks(300)},
			Effect:  agenttest.Probe{Prompt: "[run] echo made > made.txt", Want: "made.txt"},
			Hang:    "[hang]",
			Fail:    agenttest.Probe{Prompt: "[fail] out of cheese", Want: "out of cheese"},
			Flood:   agenttest.Probe{Prompt: "[flood done]", Want: "done"},
			Spawn:   agenttest.Probe{Prompt: "[spawn pid]", Want: "pid"},
			Recall:  agenttest.Probe{Prompt: "[recall]", Want: "marker"},
			Resumes: true, Compresses: true,
		}, map[string]any{"ACP": config}
	},
	"shell": func(*testing.T) (agenttest.Subject, any) {
		return agenttest.Subject{
			Driver: shell.New(agents.Program{}),
			Stream: agenttest.Probe{Prompt: "printf 'one '; printf 二", Want: "one 二"},
			Effect: agenttest.Probe{Prompt: "touch made", Want: "made"},
			Hang:   "echo hanging; sleep 300",
			Fail:   agenttest.Probe{Prompt: "exit 3", Want: "exit status 3"},
			Flood:  agenttest.Probe{Prompt: "yes 0123456789abcde | head -c 4194304; touch done", Want: "done"},
			Spawn:  agenttest.Probe{Prompt: "sleep 300 & echo $! > pid; wait", Want: "pid"},
		}, map[string]any{"Shell": agents.Program{}}
	},
	"antigravity": func(t *testing.T) (agenttest.Subject, any) {
		config := antigravity.Config{Program: agents.Program{
			Command: []string{harness.Program(t, "./test/fake/fakeagy/cmd/fakeagy")}, Env: map[string]string{"FAKEAGY_STATE": t.TempDir()},
		}}
		driver, err := antigravity.New(config)
		harness.Must(t, err)
		return agenttest.Subject{
			Driver:  driver,
			Stream:  agenttest.Probe{Prompt: "say one 二 three", Want: "one 二 three"},
			Effect:  agenttest.Probe{Prompt: "run touch made", Want: "made"},
			Hang:    "hang",
			Fail:    agenttest.Probe{Prompt: "fail out of quota", Want: "out of quota"},
			Spawn:   agenttest.Probe{Prompt: "run echo $$ > pid; exec sleep 300", Want: "pid"},
			Recall:  agenttest.Probe{Prompt: "recall", Want: "one 二 three"},
			Resumes: true,
		}, map[string]any{"Antigravity": config}
	},
}

// lossy drops one packet in twelve, apart from the last that a runner ever sends.
// An owner learns of that one's loss from the system, or by waiting.
type lossy struct {
	runner.Channel
	mu     sync.Mutex
	random *rand.Rand
}

func (l *lossy) Send(address string, packet []byte) {
	l.mu.Lock()
	drop := l.random.IntN(12) == 0 && packet[0] != 'c'
	l.mu.Unlock()
	if !drop {
		l.Channel.Send(address, packet)
	}
}

func inProcess(t *testing.T, network runner.Network, driver agents.Driver) agents.Driver {
	dialer, err := runner.NewDialer(network, client.NewID())
	harness.Must(t, err)
	return bridge{dialer, func() (string, error) {
		id := runner.NewID(runner.InProcess)
		_, err := runner.New(runner.Config{ID: id, Session: "test", Driver: driver, Network: network})
		return id, err
	}}
}

var transports = map[string]func(t *testing.T, driver agents.Driver, settings any) agents.Driver{
	"a channel": func(t *testing.T, driver agents.Driver, _ any) agents.Driver {
		return inProcess(t, new(runner.Channel), driver)
	},
	"a lossy channel": func(t *testing.T, driver agents.Driver, _ any) agents.Driver {
		return inProcess(t, &lossy{random: rand.New(rand.NewPCG(1, 2))}, driver)
	},
	"a process on NATS": func(t *testing.T, _ agents.Driver, settings any) agents.Driver {
		r := rig.New(t)
		owner := client.NewID()
		dialer, err := runner.NewDialer(r.Store.RunnerNetwork(), owner)
		harness.Must(t, err)
		spawner := process.NewSpawner(map[string]json.RawMessage{"a": plain.JSON(settings)},
			process.NATS{URL: r.Server.URL, Token: r.Server.Token}, "", slog.New(slog.NewTextHandler(os.Stderr, nil)))
		return bridge{dialer, func() (string, error) {
			return spawner.Start(t.Context(), owner, streams.Address{Pool: "default", Session: "test"}, "a", func() {})
		}}
	},
}

// The cases mostly wait, and t.Parallel would allow only one for each core.
func TestConformance(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for driverName, newSubject := range drivers {
		for transportName, through := range transports {
			all.Go(func() {
				t.Run(driverName+" over "+transportName, func(t *testing.T) {
					subject, settings := newSubject(t)
					subject.Driver = through(t, subject.Driver, settings)
					agenttest.Run(t, subject)
				})
			})
		}
	}
	all.Wait()
}
