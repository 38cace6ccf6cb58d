package testbed

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/test/rig/harness"
)

const enclosedVariable = "BELAY_TEST_ENCLOSED"

// Enclose reports whether a top-level test has a network, mounts and process ids of its own.
// If not, it runs the test again with them and takes on its outcome, and the caller returns.
// However that run ends, the kernel then removes its hosts, rules, disks and processes.
func Enclose(t *testing.T) bool {
	t.Helper()
	if os.Getenv(enclosedVariable) != "" {
		return true
	}
	if os.Geteuid() != 0 {
		t.Skip("making hosts needs root")
	}
	self, err := os.Executable()
	harness.Must(t, err)
	// The shell stays as process 1, to reap the runners that outlive their owners.
	cmd := exec.CommandContext(t.Context(), "unshare", "--net", "--pid", "--mount-proc", "--kill-child",
		"sh", "-c", `"$@"; exit $?`, "sh", self, "-test.v", "-test.run=^"+t.Name()+"$")
	if deadline, ok := t.Deadline(); ok {
		cmd.Args = append(cmd.Args, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			cmd.Args = append(cmd.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd.Env = append(os.Environ(), enclosedVariable+"=1")
	cmd.Stdout = t.Output()
	cmd.Stderr = cmd.Stdout
	dieWithTest(cmd)
	harness.Must(t, cmd.Run())
	return false
}

// namespaces are those that make a host: its network, and its name.
type namespaces struct{ net, uts *os.File }

func currentNamespaces(t testing.TB) namespaces {
	open := func(kind string) *os.File {
		file, err := os.Open("/proc/thread-self/ns/" + kind)
		harness.Must(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	return namespaces{net: open("net"), uts: open("uts")}
}

func newNamespaces(t testing.TB, home namespaces, hostname string) namespaces {
	defer home.enter(t, home)()
	harness.Must(t, unix.Unshare(unix.CLONE_NEWNET|unix.CLONE_NEWUTS))
	harness.Must(t, unix.Sethostname([]byte(hostname)))
	return currentNamespaces(t)
}

// enter moves the calling goroutine into the namespaces, until leave takes it home.
func (ns namespaces) enter(t testing.TB, home namespaces) (leave func()) {
	runtime.LockOSThread()
	harness.Must(t, ns.join())
	return func() {
		harness.Must(t, home.join())
		runtime.UnlockOSThread()
	}
}

func (ns namespaces) join() error {
	return errors.Join(unix.Setns(int(ns.net.Fd()), unix.CLONE_NEWNET), unix.Setns(int(ns.uts.Fd()), unix.CLONE_NEWUTS))
}

// mountDisk gives a node a file system of its own, in memory.
func (c *Cluster) mountDisk(node int) {
	dir := c.StoreDir(node)
	harness.Must(c.t, os.Mkdir(dir, 0o700))
	harness.Must(c.t, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", 2*c.Store)))
	c.t.Cleanup(func() { harness.Must(c.t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

// FillDisk leaves no byte free on the file system of a node that is on a host.
func (c *Cluster) FillDisk(node int) (free func()) {
	c.t.Helper()
	dir := c.StoreDir(node)
	resize := func(size int64) error {
		return unix.Mount("", dir, "", unix.MS_REMOUNT, fmt.Sprint("size=", size))
	}
	// Shrinking it first saves writing gigabytes. That fails if the node has outgrown the size meanwhile.
	harness.Eventually(c.t, "a disk to shrink", func() bool {
		var fs unix.Statfs_t
		harness.Must(c.t, unix.Statfs(dir, &fs))
		return resize(int64((fs.Blocks-fs.Bfree)*uint64(fs.Bsize))+1<<20) == nil
	})
	filler, err := os.Create(filepath.Join(dir, "filler"))
	harness.Must(c.t, err)
	defer filler.Close()
	for err == nil {
		_, err = filler.Write(make([]byte, 64<<10))
	}
	if !errors.Is(err, unix.ENOSPC) {
		c.t.Fatal(err)
	}
	return func() { harness.Must(c.t, errors.Join(os.Remove(filler.Name()), resize(2*c.Store))) }
}
