// Package harness runs Belay's built programs for black-box tests: real
// processes, on a real embedded NATS, with a scripted agent.
package harness

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Root is the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

var built sync.Map // package → func() (string, error)

// Program builds a main package, such as "./cmd/belay", and returns the path
// of the result. Every test package shares the one in .cache/bin, or in
// $BELAY_TEST_BIN, which is built again only if a source has changed.
// With $BELAY_TEST_RACE set, it is built with the race detector.
func Program(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := built.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(pkg string) (string, error) {
	dir, args := os.Getenv("BELAY_TEST_BIN"), []string{"build", "-buildvcs=false", "-ldflags=-s -w"}
	if dir == "" {
		dir = filepath.Join(Root(), ".cache", "bin")
	}
	if os.Getenv("BELAY_TEST_RACE") != "" && !strings.HasPrefix(pkg, "./test/") {
		dir, args = filepath.Join(dir, "race"), append(args, "-race")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(strings.TrimSuffix(pkg, "/v2")))
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	// The go command takes a second to find that a program is up to date, in each test package.
	toolchain, _ := debug.ReadBuildInfo() // a test always has it
	stamp := fmt.Appendln(nil, sourceStamp(), toolchain.GoVersion, toolchain.Settings)
	if last, _ := os.ReadFile(path + ".stamp"); bytes.Equal(last, stamp) && exists(path) {
		return path, nil
	}
	cmd := exec.Command("go", append(args, "-o", path, pkg)...)
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build %s: %w\n%s", pkg, err, out)
	}
	return path, os.WriteFile(path+".stamp", stamp, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// DependOnSources voids the test's cached result when any source changes. A test
// that runs the go command needs it, since Go's test cache knows only the files
// that the test itself opens. [Program] does the same.
func DependOnSources() { sourceStamp() }

// sourceStamp changes with any file that a program could be built from.
var sourceStamp = sync.OnceValue(func() string {
	sum := sha256.New()
	_ = filepath.WalkDir(Root(), func(path string, d os.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil // a file that has gone is no source
		case d.IsDir() && strings.HasPrefix(d.Name(), ".") && path != Root():
			return filepath.SkipDir
		case d.IsDir(), strings.HasSuffix(path, "_test.go"), strings.HasPrefix(path, filepath.Join(Root(), "docs")):
			return nil
		}
		if info, err := os.Stat(path); err == nil { // not d.Info, which the test cache does not see
			fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return hex.EncodeToString(sum.Sum(nil))
})

// FakeAgent is the path of the scripted ACP agent.
func FakeAgent(t testing.TB) string { return Program(t, "./test/fake/fakeagent/cmd/fakeagent") }
