package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/belay/belay/test/rig/harness"
)

// Released is the commit that this version must stay compatible with.
const Released = "02e51c8"

// Release is an earlier Belay, built from the repository's history.
type Release struct {
	// Source is its tree. The others are its programs.
	Source, Belay, Owner, Edge string
	NATSConf                   []byte
}

// BuildRelease builds [Released] once, in the repository's .cache. It needs git and tar.
func BuildRelease(t testing.TB) *Release {
	t.Helper()
	dir := filepath.Join(harness.Root(), ".cache", "release-"+Released)
	bin := filepath.Join(dir, "bin")
	harness.Must(t, os.MkdirAll(dir, 0o755))
	lock := flock.New(dir + ".lock")
	harness.Must(t, lock.Lock())
	defer lock.Close()

	if _, err := os.Stat(filepath.Join(bin, "built")); err != nil {
		const script = `git archive "$1" | tar -x -C "$2" && cd "$2" &&
			go build -buildvcs=false -ldflags='-s -w' -o bin/ ./cmd/... && touch bin/built`
		build := exec.Command("sh", "-c", script, "sh", Released, dir)
		build.Dir = harness.Root()
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building %s: %v\n%s", Released, err, out)
		}
	}
	conf, err := os.ReadFile(filepath.Join(dir, "deploy", "nats.conf"))
	harness.Must(t, err)
	return &Release{
		Source: dir, NATSConf: conf,
		Belay: filepath.Join(bin, "belay"), Owner: filepath.Join(bin, "owner"), Edge: filepath.Join(bin, "edge"),
	}
}
