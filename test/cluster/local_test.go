package cluster

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// testLocal follows what `go run ./deploy/local` tells its user to do.
func testLocal(t *testing.T) {
	var bin string
	for _, pkg := range []string{"./cmd/owner", "./cmd/edge", "./cmd/belay", "github.com/nats-io/nats-server/v2"} {
		bin = filepath.Dir(harness.Program(t, pkg))
	}
	dir := t.TempDir()
	start := func(program string, args ...string) *harness.Process {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=/usr/bin:/bin"}
		return harness.Start(t, cmd)
	}
	local := start(harness.Program(t, "./deploy/local"), "-bin", bin)
	defer local.Stop() // kill -9 would leave its processes running
	local.WaitFor("Ctrl-C stops them all.")
	alias := regexp.MustCompile(`alias belay='"(.*)" --config "(.*)"'`).FindStringSubmatch(local.Stdout.String())
	if alias == nil {
		t.Fatal(local.Stdout.String())
	}
	start(alias[1], "--config", alias[2], "run", "--session", "demo", "--agent", "shell", "--yes", "echo $((6*7))").Result().Want(0, "42")
	harness.Eventually(t, "both owners to be listed", func() bool {
		listing := start(alias[1], "--config", alias[2], "cluster").Result().Want(0, "Pool default.").Stdout
		return len(regexp.MustCompile(`working +[01]/10000`).FindAllString(listing, -1)) == 2
	})
	if status := local.Stop(); status != 0 {
		t.Errorf("it exited with %d", status)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "belay-cluster*")); len(left) > 0 {
		t.Errorf("it left %s", left)
	}
}
