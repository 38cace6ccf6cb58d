//go:build unix

package files

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// project is a running Belay whose workspace is a git repository.
type project struct {
	*harness.Belay
	t *testing.T
}

// newProject commits the files that a script leaves. The scripted agent runs what it is told.
func newProject(t *testing.T, toml, script string) project {
	t.Helper()
	t.Parallel()
	p := project{harness.New(t, toml), t}
	harness.Repository(t, p.Workspace, script)
	p.Start()
	return p
}

// sh is the person, in the workspace.
func (p project) sh(script string) string {
	p.t.Helper()
	return harness.Sh(p.t, p.Workspace, script)
}

func (p project) expect(script, want string) {
	p.t.Helper()
	if got := p.sh(script); got != want {
		p.t.Fatalf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

// agent runs a line of shell as a turn.
func (p project) agent(session, script string, flags ...string) harness.Result {
	p.t.Helper()
	return p.Run(append([]string{"run", "-s", session, "--yes", "[run] " + script}, flags...)...).Want(0)
}

func (p project) state(session string) *events.State {
	p.t.Helper()
	state, err := p.Session(session).State(harness.Context(p.t))
	harness.Must(p.t, err)
	return state
}

// await waits for the agent to make a file, given from the folder that holds the workspace.
func (p project) await(name string) {
	p.t.Helper()
	harness.Eventually(p.t, name, func() bool {
		_, err := os.Stat(filepath.Join(p.Dir, name))
		return err == nil
	})
}

// pause is shell that tells the test how far it has come, and waits for the file NAME-go.
func (p project) pause(name string) string {
	return "touch " + p.Dir + "/" + name + "; until [ -e " + p.Dir + "/" + name + "-go ]; do sleep 0.02; done"
}

func (p project) resume(name string) {
	p.t.Helper()
	harness.Must(p.t, os.WriteFile(filepath.Join(p.Dir, name+"-go"), nil, 0o600))
}

// patch keeps the output of belay diff in a file, and returns its path.
func (p project) patch(args ...string) string {
	p.t.Helper()
	path := filepath.Join(p.Dir, "patch")
	harness.Must(p.t, os.WriteFile(path, []byte(p.Run(append([]string{"diff"}, args...)...).Want(0).Stdout), 0o600))
	return path
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}
