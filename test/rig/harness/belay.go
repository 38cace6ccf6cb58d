package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/test/fake/fakeagent"
)

// Belay is a `belay up` with folders of its own.
type Belay struct {
	// Dir holds the others, and is the programs' HOME.
	Dir, Data, Workspace, Config string
	// Env is the whole environment of the programs.
	Env []string
	// Up is the running `belay up`.
	Up *Process
	// Program, if set, is run in place of the `belay` that is built from this tree.
	Program string

	t testing.TB
}

// New prepares a Belay and does not start it. Its configuration is an agent
// named fake, which is the default, and then the given TOML.
func New(t testing.TB, toml string) *Belay {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	b := &Belay{
		Dir: dir, Data: filepath.Join(dir, "data"), Workspace: filepath.Join(dir, "work"), Config: filepath.Join(dir, "belay.toml"), t: t,
	}
	b.Env = []string{"HOME=" + dir, "PATH=/usr/bin:/bin", "BELAY_DATA=" + b.Data}
	Must(t, os.Mkdir(b.Workspace, 0o755))
	b.Configure(toml)
	return b
}

// Up is [New] and then [Belay.Start].
func Up(t testing.TB, toml string) *Belay {
	t.Helper()
	b := New(t, toml)
	b.Start()
	return b
}

// Configure rewrites the configuration, for the next start.
func (b *Belay) Configure(toml string) {
	b.t.Helper()
	fake := fmt.Sprintf("[agents.fake]\ndriver = \"acp\"\ncommand = [%q]\nguarded_models = [\"large\"]\nenv = { FAKEAGENT_JOURNAL = %q, FAKEAGENT_STATE = %q }\n",
		FakeAgent(b.t), filepath.Join(b.Dir, "journal"), filepath.Join(b.Dir, "agent-state"))
	Must(b.t, os.WriteFile(b.Config, []byte(fake+toml), 0o600))
}

// Start runs `belay up` and returns once it is ready.
func (b *Belay) Start(args ...string) {
	b.t.Helper()
	b.Up = b.Spawn(append([]string{"up", "--config", b.Config, "--listen", "127.0.0.1:0"}, args...)...)
	b.Up.WaitFor("Belay is up.")
}

// Crash is kill -9 and a new start.
func (b *Belay) Crash() {
	b.t.Helper()
	b.Up.Kill()
	b.Start()
}

// Reboot is [Belay.Crash] in which the agents die too, so running turns are lost.
func (b *Belay) Reboot() {
	b.t.Helper()
	b.Up.Kill()
	b.StopAgents()
	b.Start()
}

// StopAgents ends the runners that an `up` has left.
func (b *Belay) StopAgents() {
	b.t.Helper()
	b.Run("down").Want(0)
}

// Info reads connection.json.
func (b *Belay) Info() connect.Info {
	b.t.Helper()
	info, err := connect.ReadInfo(b.Data)
	Must(b.t, err)
	return info
}

// Command prepares a `belay` command, to be run in the workspace.
func (b *Belay) Command(args ...string) *exec.Cmd {
	program := b.Program
	if program == "" {
		program = Program(b.t, "./cmd/belay")
	}
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir = b.Env, b.Workspace
	return cmd
}

// Spawn starts a `belay` command.
func (b *Belay) Spawn(args ...string) *Process {
	b.t.Helper()
	return Start(b.t, b.Command(args...))
}

// Run runs a `belay` command to its end.
func (b *Belay) Run(args ...string) Result {
	b.t.Helper()
	return b.Spawn(args...).Result()
}

// Client connects as the operator. It finds `up` again after a restart.
func (b *Belay) Client() *client.Client {
	b.t.Helper()
	c, err := client.Local(b.Data, client.Options{Patience: Patience})
	Must(b.t, err)
	b.t.Cleanup(c.Close)
	return c
}

// Session finds or creates a session through a new client.
func (b *Belay) Session(name string) *client.Session {
	b.t.Helper()
	s, err := b.Client().Open(Context(b.t), events.Spec{Name: name})
	Must(b.t, err)
	return s
}

// Journal is all that the fake agent has been told.
func (b *Belay) Journal() []fakeagent.Entry {
	b.t.Helper()
	entries, err := fakeagent.ReadJournal(filepath.Join(b.Dir, "journal"))
	Must(b.t, err)
	return entries
}

// Prompts is the text of each prompt that the fake agent has been given.
func (b *Belay) Prompts() []string {
	b.t.Helper()
	return fakeagent.Prompts(b.Journal())
}
