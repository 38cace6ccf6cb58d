//go:build interop

package realagents

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// Agent is one agent, ready to run.
type Agent struct {
	// Env is a whole environment for an owner that is to find the agent as a
	// preset. Its PATH has none of the other agents. Every variable in it is one
	// that the preset passes on.
	Env map[string]string
}

// Environ is Env in the form that [exec.Cmd] takes.
func (a Agent) Environ() []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		list = append(list, name+"="+a.Env[name])
	}
	return list
}

// Setup readies the agent of a preset to use the model server at modelURL.
func Setup(t testing.TB, preset, modelURL string) Agent {
	t.Helper()
	r, ok := recipes[preset]
	if !ok {
		t.Fatalf("there is no recipe for %q", preset)
	}
	prefix := os.Getenv("BELAY_TEST_AGENTS")
	if prefix == "" {
		t.Skip("BELAY_TEST_AGENTS is not set")
	}
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	program, err := filepath.Abs(filepath.Join(prefix, "node_modules", strings.ReplaceAll(r.program, "{arch}", arch)))
	harness.Must(t, err)
	if _, err := os.Stat(program); err != nil {
		t.Skipf("%s is not installed: %v", preset, err)
	}
	checkIsolated(t)

	home, bin := t.TempDir(), t.TempDir()
	harness.Must(t, os.Symlink(program, filepath.Join(bin, filepath.Base(program))))
	for _, tool := range r.needs {
		path, err := exec.LookPath(tool)
		harness.Must(t, err)
		harness.Must(t, os.Symlink(path, filepath.Join(bin, tool)))
	}
	fill := strings.NewReplacer("{url}", modelURL).Replace
	for name, content := range r.files {
		path := filepath.Join(home, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, []byte(fill(content)), 0o600))
	}
	env := map[string]string{"HOME": home, "TMPDIR": t.TempDir(), "PATH": bin + ":/usr/bin:/bin", "SHELL": "/bin/bash"}
	for variable := range strings.FieldsSeq(fill(r.env)) {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return Agent{Env: env}
}
