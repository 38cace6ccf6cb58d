package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// startedBy is in the environment of each program that a test starts, and so in
// that of its runners, which outlive it.
const startedBy = "BELAY_TEST_STARTED_BY"

// Runners lists the live runners that the process has started: each one's id as
// a process, and its session. It finds none except on Linux.
func (p *Process) Runners() map[int]string { return Runners(p) }

// Runners is [Process.Runners] for several processes.
func Runners(of ...*Process) map[int]string {
	runners := map[int]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		session, isRunner := strings.CutPrefix(string(arguments), "belay-runner\x00")
		if !isRunner {
			continue
		}
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if slices.ContainsFunc(of, func(p *Process) bool { return bytes.Contains(env, []byte(p.mark+"\x00")) }) {
			runners[pid] = strings.TrimSuffix(session, "\x00")
		}
	}
	return runners
}

// Runner waits for the process to have a runner for a session, and returns its id as a process.
func (p *Process) Runner(session string) (pid int) {
	p.t.Helper()
	Eventually(p.t, "a runner of session "+session, func() bool {
		for found, its := range p.Runners() {
			if its == session {
				pid = found
			}
		}
		return pid != 0
	})
	return pid
}

// KillRunners is kill -9 of each, as if their machine had gone. Their keepers end the agents.
func (p *Process) KillRunners() {
	for pid := range p.Runners() {
		SignalPID(pid, syscall.SIGKILL)
	}
}

// endRunners kills the runners, and gives their keepers time to end the agents,
// which would otherwise go on writing in folders that the test is removing.
func (p *Process) endRunners() {
	var keepers []int
	for runner := range p.Runners() {
		keepers = append(keepers, children(runner)...)
		SignalPID(runner, syscall.SIGKILL)
	}
	for began := time.Now(); slices.ContainsFunc(keepers, Alive) && time.Since(began) < 5*time.Second; {
		<-time.After(5 * time.Millisecond)
	}
}

func children(pid int) (all []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, path := range lists {
		list, _ := os.ReadFile(path)
		for field := range strings.FieldsSeq(string(list)) {
			child, _ := strconv.Atoi(field)
			all = append(all, child)
		}
	}
	return all
}

// SignalPID sends a signal to a process that a program of the test's has started.
func SignalPID(pid int, s os.Signal) {
	if p, err := os.FindProcess(pid); err == nil {
		_ = p.Signal(s)
		_ = p.Release()
	}
}
