//go:build interop

package main

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

// The package goes into a root of the test's own. Its programs are built with
// this machine's settings, since a release's would compile everything again.
func TestDebianPackageInstallsAndRunsATurn(t *testing.T) {
	need(t, "dpkg")
	r, host, bin, root := newRelease(t), target{runtime.GOOS, runtime.GOARCH}, t.TempDir(), t.TempDir()
	_, err := output(t.Context(), harness.Root(), nil, "go", "build", "-buildvcs=false", linkerFlags(r.version), "-o", bin, "./cmd/belay")
	harness.Must(t, err)
	for _, pkg := range []string{"./cmd/owner", "./cmd/edge", natsServer} {
		path := harness.Program(t, pkg)
		harness.Must(t, os.Symlink(path, filepath.Join(bin, filepath.Base(path))))
	}
	notices, err := host.notices(t.Context(), harness.Root())
	harness.Must(t, err)
	from := sources{repo: os.DirFS(harness.Root()), bin: os.DirFS(bin), notices: notices}
	harness.Must(t, r.writeDebian(t.Context(), host.arch, from))
	deb := filepath.Join(r.out, "belay_1.2.3~rc.1_"+host.arch+".deb")

	home := t.TempDir()
	start := func(t *testing.T, args ...string) *harness.Process {
		cmd := exec.Command("env", args...) // which looks in the PATH below
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + root + "/usr/bin:/usr/bin:/bin:/usr/sbin:/sbin"}
		return harness.Start(t, cmd)
	}
	dpkg := func(args ...string) harness.Result {
		return start(t, append([]string{"dpkg", "--root=" + root, "--log=" + os.DevNull, "--force-not-root"}, args...)...).Result()
	}
	harness.Must(t, os.MkdirAll(root+"/var/lib/dpkg", 0o755))
	dpkg("--install", deb).Want(0)
	dpkg("--status", "belay").Want(0, "install ok installed", "Version: 1.2.3~rc.1")
	if changed := dpkg("--verify", "belay").Want(0).Stdout; changed != "" {
		t.Errorf("dpkg --verify: %s", changed)
	}
	for _, want := range []string{"==== Go: LICENSE", "==== " + natsServer + " v2.", "==== github.com/spf13/cobra "} {
		if n := strings.Count(string(notices), want); n != 1 {
			t.Errorf("the notices have %q %d times", want, n)
		}
	}

	start(t, "belay", "--version").Result().Want(0, "belay version v1.2.3-rc.1 (go")
	up := start(t, "belay", "up", "--listen", "127.0.0.1:0")
	up.WaitFor("Belay is up.")
	start(t, "belay", "run", "--agent", "shell", "--yes", "echo $((6 * 7))").Result().Want(0, "42\n")
	if status := up.Stop(); status != 0 {
		t.Errorf("up ended with %d", status)
	}

	for shell, path := range map[string]string{"bash": "bash-completion/completions/belay", "zsh": "zsh/vendor-completions/_belay", "fish": "fish/vendor_completions.d/belay.fish"} {
		if start(t, "belay", "completion", shell).Result().Want(0).Stdout != string(read(t, os.DirFS(root), "usr/share/"+path)) {
			t.Errorf("%s is not what `belay completion %s` prints", path, shell)
		}
	}
	start(t, "bash", "-c", `. "$0" && complete -p belay`, root+"/usr/share/bash-completion/completions/belay").Result().Want(0, "__start_belay")

	dpkg("--purge", "belay").Want(0)
	if _, err := os.Stat(root + "/usr"); !os.IsNotExist(err) {
		t.Errorf("the purge left /usr: %v", err)
	}
}

func TestDebianPackageRepeatsAndHasNoScript(t *testing.T) {
	need(t, "dpkg")
	const name = "belay_1.2.3~rc.1_arm64.deb"
	first, second := newRelease(t), newRelease(t)
	harness.Must(t, first.writeDebian(t.Context(), "arm64", sketch()))
	defer syscall.Umask(syscall.Umask(0o077))
	harness.Must(t, second.writeDebian(t.Context(), "arm64", sketch()))
	if first.sums[name] == nil || !bytes.Equal(first.sums[name], second.sums[name]) {
		t.Errorf("two builds gave %x and %x", first.sums[name], second.sums[name])
	}

	_, err := output(t.Context(), first.out, nil, "dpkg", "--control", name, "control")
	harness.Must(t, err)
	control := os.DirFS(filepath.Join(first.out, "control"))
	if scripts, _ := fs.Glob(control, "p*"); len(scripts) > 0 {
		t.Errorf("it has the scripts %q", scripts)
	}
	if fields := string(read(t, control, "control")); !strings.Contains(fields, "Architecture: arm64\n") {
		t.Errorf("its fields are\n%s", fields)
	}
}

func TestDebianVersionsSortAsGosDo(t *testing.T) {
	need(t, "dpkg")
	const commit = "20260102030405-0123456789ab"
	rising := []string{"v0.0.0-" + commit, "v1.2.3-rc.1", "v1.2.3-rc.1.0." + commit, "v1.2.3-rc.2", "v1.2.3", "v1.2.4-0." + commit, "v1.2.4-rc.1", "v1.10.0"}
	for i, later := range rising[1:] {
		if _, err := output(t.Context(), "", nil, "dpkg", "--compare-versions", debianVersion(rising[i]), "lt", debianVersion(later)); err != nil {
			t.Errorf("%s is not before %s: %v", rising[i], later, err)
		}
	}
}
