package proc

import (
	"os"
	"os/exec"
	"runtime"
	"time"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"
)

// Linking nats-server starts a timer, in an init function, that reads this file
// every second for as long as it can. The package has no switch for it.
//
//go:linkname natsStatFile github.com/nats-io/nats-server/v2/server/pse.procStatFile
var natsStatFile string

// Background fits this program to be one of its helper processes, of which a
// machine may have thousands: it takes the helper's name, which top would
// otherwise show as "exe", and stops waking while idle.
//
//go:norace
func Background(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
	natsStatFile = ""
}

const (
	// helperSlack is how late the kernel may end a helper's sleeps. The Go runtime has a
	// thread that polls every 20 µs for as long as its process is awake, also while that
	// only waits for a core. On a busy machine this took a quarter of a runner's time.
	helperSlack = time.Millisecond
	// usualSlack is the kernel's default.
	usualSlack = 50 * time.Microsecond
)

// StartHelper starts this program as a helper process.
func StartHelper(cmd *exec.Cmd) error { return startWithSlack(cmd, helperSlack) }

// startWithSlack sets the slack on this thread, since a child inherits it, and one
// thread cannot set another's.
func startWithSlack(cmd *exec.Cmd, slack time.Duration) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if own, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil {
		setSlack(slack)
		defer setSlack(time.Duration(own))
	}
	return cmd.Start()
}

func setSlack(slack time.Duration) {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) // it only saves time
}
