package harness

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Edit replaces the one occurrence of some text in a source file.
type Edit struct{ File, From, To string }

// Mutant builds a main package with edits, laid over the source and never written to it.
func Mutant(t testing.TB, pkg string, edits ...Edit) (program string) {
	t.Helper()
	dir := t.TempDir()
	replaced := map[string]string{}
	for i, edit := range edits {
		path := filepath.Join(Root(), edit.File)
		source, err := os.ReadFile(cmp.Or(replaced[path], path))
		Must(t, err)
		if n := strings.Count(string(source), edit.From); n != 1 {
			t.Fatalf("%s has %q %d times; make the mutant fit the code", edit.File, edit.From, n)
		}
		replaced[path] = filepath.Join(dir, strconv.Itoa(i)+".go")
		Must(t, os.WriteFile(replaced[path], []byte(strings.Replace(string(source), edit.From, edit.To, 1)), 0o600))
	}
	spec, err := json.Marshal(map[string]any{"Replace": replaced})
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
