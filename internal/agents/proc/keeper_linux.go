package proc

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// keeperName is the argv[0] that makes this program a keeper.
const keeperName = "belay-keeper"

// A keeper never reaches main. Go initialises a package once its imports are
// ready, so the fewer this one has, the less of the program a keeper pays for.
func init() {
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		// Not os.Exit, whose hooks pause for a second under the race detector.
		syscall.Exit(keep())
	}
}

// keep is the whole life of a keeper.
func keep() (status int) {
	// The agent gets neither these pipes nor any file that the owner inherited.
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	var files []*os.File
	for fd := 3; fd < 8; fd++ {
		files = append(files, os.NewFile(uintptr(fd), "pipe"))
	}
	orders := files[0]
	reports := gob.NewEncoder(files[1])
	stdio := files[2:]
	Background(keeperName)

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	// A report fails only if the owner is dead, which the orders pipe says too.
	agent, err := spawn(orders, stdio)
	if err != nil {
		_ = reports.Encode(started{Failure: err.Error()})
		return 1
	}
	closeAll(stdio...)
	_ = reports.Encode(started{Pid: agent})

	go func() {
		_, _ = io.Copy(io.Discard, orders)
		stop <- syscall.SIGHUP
	}()
	agentExited := make(chan struct{})
	childless := make(chan struct{})
	go func() {
		defer close(childless)
		reap(agent, func(status syscall.WaitStatus) {
			_ = reports.Encode(exited{status})
			close(agentExited)
		})
	}()
	select {
	case <-stop:
	case <-agentExited:
	}
	sweep(agent, childless)
	return 0
}

func spawn(orders io.Reader, stdio []*os.File) (pid int, err error) {
	var c command
	if err := gob.NewDecoder(orders).Decode(&c); err != nil {
		return 0, err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("becoming a subreaper: %w", err)
	}
	cmd := c.exec(stdio)
	// Its own group keeps the agent's "kill 0" from the keeper. Pdeathsig follows
	// the thread that forks, and init runs on the main one.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := startWithSlack(cmd, usualSlack); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reap returns when no child is left. A subreaper with no child has no
// descendant, so that is proof that the tree is dead.
func reap(agent int, report func(syscall.WaitStatus)) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return
		case pid == agent:
			report(status)
			agent = 0 // The id may come round again.
		}
	}
}

// sweep signals descendants until there are none. One pass can miss a process
// that forks meanwhile, so it goes on for as long as it takes.
func sweep(group int, childless <-chan struct{}) {
	outlives := func(pause time.Duration) bool {
		select {
		case <-childless:
			return false
		case <-time.After(pause):
			return true
		}
	}
	// Most trees are all in the agent's group, and finding the others means
	// reading about every process on the machine.
	_ = syscall.Kill(-group, syscall.SIGTERM)
	if !outlives(grace / 10) {
		return
	}
	signalDescendants(syscall.SIGTERM, group)
	for pause, retry := grace, poll; outlives(pause); pause, retry = retry, min(2*retry, grace) {
		signalDescendants(syscall.SIGKILL, 0)
	}
}

// signalDescendants leaves out those in the process group spared.
func signalDescendants(sig syscall.Signal, spared int) {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := parentOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	ours := map[int]bool{os.Getpid(): true}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		if ours[pid] {
			continue
		}
		ours[pid] = true
		queue = append(queue, children[pid]...)
		// FindProcess pins the process, so looking again at its parent rules out
		// a stranger that has taken the id since the scan.
		if p, err := os.FindProcess(pid); err == nil {
			if group, _ := syscall.Getpgid(pid); group != spared && ours[parentOf(pid)] {
				_ = p.Signal(sig)
			}
			_ = p.Release()
		}
	}
}

// parentOf returns zero for a process that has gone.
func parentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The line is "pid (name) state parent …", and a name may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return parent
}
