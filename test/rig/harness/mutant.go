package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Mutant builds a main package with one edit, laid over the source and never written to it.
func Mutant(t testing.TB, pkg, file, from, to string) (program string) {
	t.Helper()
	path := filepath.Join(Root(), file)
	source, err := os.ReadFile(path)
	Must(t, err)
	if n := strings.Count(string(source), from); n != 1 {
		t.Fatalf("%s has %q %d times; make the mutant fit the code", file, from, n)
	}
	dir := t.TempDir()
	edited := filepath.Join(dir, "mutant.go")
	Must(t, os.WriteFile(edited, []byte(strings.Replace(string(source), from, to, 1)), 0o600))
	spec, err := json.Marshal(map[string]any{"Replace": map[string]string{path: edited}})
	Must(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	Must(t, os.WriteFile(overlay, spec, 0o600))
	program = filepath.Join(dir, filepath.Base(pkg))
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", program, pkg)
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}
