//go:build unix

package proc

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// poll is how often to look for processes whose death gives no sign.
const poll = 10 * time.Millisecond

// watchdog ends the process group $1 when its standard input does, which is when
// the program that started it has died. $2 is the grace, in seconds.
const watchdog = `read -r _; kill -TERM "-$1"; sleep "$2"; kill -KILL "-$1"`

// group holds the descendants that stay in the agent's process group.
type group struct {
	cmd      *exec.Cmd
	watchdog *exec.Cmd
	lifeline io.Closer
}

func launchGroup(c command, stdio []*os.File) (tree, error) {
	g := group{cmd: c.exec(stdio)}
	g.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := g.cmd.Start(); err != nil {
		return nil, err
	}
	g.watchdog = exec.Command("/bin/sh", "-c", watchdog, "belay-keeper", fmt.Sprint(g.pid()), fmt.Sprint(grace.Seconds()))
	g.watchdog.Env = []string{"PATH=/usr/bin:/bin"}
	g.watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var err error
	g.lifeline, err = g.watchdog.StdinPipe()
	if err == nil {
		err = g.watchdog.Start()
	}
	if err != nil {
		_ = syscall.Kill(-g.pid(), syscall.SIGKILL)
		_ = g.wait()
		return nil, fmt.Errorf("starting its keeper: %w", err)
	}
	return g, nil
}

func (g group) pid() int    { return g.cmd.Process.Pid }
func (g group) wait() error { return g.cmd.Wait() }

func (g group) end() {
	// The watchdog must not outlast the group, whose id could come round again.
	defer func() {
		_ = g.watchdog.Process.Kill()
		_ = g.watchdog.Wait()
	}()
	// Members that nobody reaps stay in the group, so both waits are bounded.
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		err := syscall.Kill(-g.pid(), sig)
		for limit := time.Now().Add(grace); err == nil && time.Now().Before(limit); {
			time.Sleep(poll)
			err = syscall.Kill(-g.pid(), 0)
		}
		if err != nil {
			return
		}
	}
}

// readBuffered reads what a pipe holds now, whatever its deadline.
func readBuffered(f *os.File, b []byte) (n int, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	// The pipe does not block, so the only failure is that it is empty.
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
