//go:build interop

package logtools

import (
	"archive/zip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// released is the same Belay, reached with the release's program.
func released(t *testing.T, b *harness.Belay) *harness.Belay {
	old := *b
	old.Program = testbed.BuildRelease(t).Belay
	return &old
}

func TestAnExportOfTheReleaseVerifies(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("testdata/format1.zip")
	harness.Must(t, err)
	defer archive.Close()
	b := harness.New(t, "")
	harness.Must(t, os.CopyFS(b.Dir, archive))
	key, err := os.ReadFile(filepath.Join(b.Dir, "public-key"))
	harness.Must(t, err)
	for _, name := range fixtureSessions {
		file := filepath.Join(t.TempDir(), "export.jsonl")
		released(t, b).Run("export", name, "-o", file).Want(0)
		b.Run("verify", "--file", file, "--against", filepath.Join(b.Dir, "checkpoint"), "--public-key", string(key)).
			Want(0, "0 faults")
	}
}

func TestTheReleasesCommandLineWorksWithThisServer(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Env = append(b.Env, "BELAY_TOKEN="+strings.TrimSpace(b.Run("token", "create").Want(0).Stdout))
	old := released(t, b)
	for session, way := range map[string][]string{"local": nil, "remote": {"--url", b.Info().URL}} {
		run := func(args ...string) harness.Result { return old.Run(slices.Concat(way, args)...) }
		run("run", "--session", session, "--id", "a", "hello").Want(0, "echo: hello")
		run("run", "--session", session, "--id", "a", "other").Want(1, "admission_conflict")
		turn := old.Spawn(slices.Concat(way, []string{"run", "--session", session, "[ask] make"})...)
		harness.Gates(t, b.Session(session), 1)
		run("show", session).Want(0, "g2-1", "make")
		run("approve", session).Want(0)
		turn.Result().Want(0, "allowed")
		run("receipt", session, "a", "--json").Want(0, `"outcome":"completed"`)
		run("mode", session, "accept_edits").Want(0)
		run("fork", session, session+"-fork").Want(0)
		run("undo", session).Want(0)
		run("replay", session).Want(0, "echo: hello", "allowed by admin")
		run("sessions").Want(0, session+"-fork")
	}
	old.Run("audit", "--kind", "verdict").Want(0, "make")
	old.Run("verify").Want(0, "0 faults")
}

func TestEveryCommandAndFlagOfTheReleaseIsStillThere(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	old := released(t, b)
	flags := regexp.MustCompile(`(?m)^ +((?:-\w, )?--[\w-]+)`)
	commands := regexp.MustCompile(`(?m)^([a-z-]+)\t`)
	count := 0
	var check func(path ...string)
	check = func(path ...string) {
		count++
		help := append(slices.Clone(path), "--help")
		now := b.Run(help...).Want(0, strings.TrimSpace("belay "+strings.Join(path, " "))).Stdout
		then := old.Run(help...).Want(0).Stdout
		for _, flag := range flags.FindAllStringSubmatch(then, -1) {
			if !strings.Contains(now, flag[1]+" ") {
				t.Errorf("belay %s has lost %s", strings.Join(path, " "), flag[1])
			}
		}
		if !strings.Contains(then, "[command]") {
			return
		}
		listed := old.Run(slices.Concat([]string{"__complete"}, path, []string{""})...).Stdout
		for _, command := range commands.FindAllStringSubmatch(listed, -1) {
			if command[1] != "help" && command[1] != "completion" {
				check(append(slices.Clone(path), command[1])...)
			}
		}
	}
	check()
	if count < 50 {
		t.Errorf("only %d commands were found", count)
	}
}

func TestTheReleaseTakesNoScopedRuleForEveryones(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	for _, scope := range []string{"users", "routes", "schedules", "agents", "workspaces"} {
		b.Configure("[[approvals.rules]]\naction = \"allow\"\ntool = \"*\"\n" + scope + " = [\"x\"]\n")
		released(t, b).Run("up", "--config", b.Config, "--listen", "127.0.0.1:0").Want(2, scope+" is an unknown key")
	}
}
