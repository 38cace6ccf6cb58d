package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestVersionComesFromGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir := t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("SOURCE_DATE_EPOCH", "")
	git := func(args ...string) string {
		out, err := output(t.Context(), dir, []string{"GIT_COMMITTER_DATE=2026-01-02T04:04:05+01:00"},
			"git", append([]string{"-c", "user.name=n", "-c", "user.email=n@example.com"}, args...)...)
		harness.Must(t, err)
		return out
	}
	commit := func() string {
		git("commit", "--allow-empty", "-m", "m")
		return "20260102030405-" + git("rev-parse", "HEAD")[:12]
	}
	want := func(version string) {
		t.Helper()
		s, err := newStamp(t.Context(), dir, "")
		if err != nil || s.version != version || s.time.Unix() != 1767323045 {
			t.Errorf("got %v, %v; want %s", s, err, version)
		}
	}
	git("init")
	want("v0.0.0-" + commit())
	git("tag", "v1.2.3-rc.1")
	want("v1.2.3-rc.1")
	want("v1.2.3-rc.1.0." + commit())
	git("tag", "v1.2.3")
	want("v1.2.3")
	next := "v1.2.4-0." + commit()
	want(next)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "new.go"), nil, 0o644))
	want(next + "+dirty")
}

func TestVersionWithoutGit(t *testing.T) {
	t.Setenv("PATH", "")
	t.Setenv("SOURCE_DATE_EPOCH", "1000")
	for version, complaint := range map[string]string{"": "give -version", "1.2.3": "like v1.2.3", "v1.2.3 -X a=b": "like v1.2.3", "v1.2.3-../x": "like v1.2.3"} {
		if _, err := newStamp(t.Context(), t.TempDir(), version); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%q: %v", version, err)
		}
	}
	if s, err := newStamp(t.Context(), t.TempDir(), "v1.2.3"); err != nil || s.version != "v1.2.3" || s.time.Unix() != 1000 {
		t.Errorf("got %v, %v", s, err)
	}
}
