package chats

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// The module names only Belay. A copy of its go.mod is given Belay's own
// requirements, so the two never drift apart, and Go needs nothing that Belay's
// build has not fetched.
func TestFourthPlatformInItsOwnModule(t *testing.T) {
	t.Parallel()
	module, scratch := filepath.Join(harness.Root(), "test", "tinychat"), t.TempDir()
	read := func(dir, name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		harness.Must(t, err)
		return data
	}
	belays := read(harness.Root(), "go.mod")
	requirements := belays[bytes.Index(belays, []byte("\nrequire")):]
	harness.Must(t, os.WriteFile(filepath.Join(scratch, "go.mod"), append(read(module, "go.mod"), requirements...), 0o600))
	harness.Must(t, os.WriteFile(filepath.Join(scratch, "go.sum"), read(harness.Root(), "go.sum"), 0o600))
	sources, _ := filepath.Glob(filepath.Join(module, "*.go"))
	for _, file := range sources {
		_, _ = os.Stat(file) // so that a change to it voids this test's cached result
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-mod=mod", "-modfile", filepath.Join(scratch, "go.mod"), "-vet=off", ".")
	cmd.Dir, cmd.Env = module, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
