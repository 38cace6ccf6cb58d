package harness

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test has started. It is killed when the test ends,
// and so are its runners.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Buffer

	t    testing.TB
	mark string // the variable that its runners inherit
	done chan struct{}
}

// Start starts cmd, capturing whichever of its outputs is not already set.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, t: t, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Stderr
	}
	serves := slices.Contains(cmd.Args, "up") || strings.Contains(filepath.Base(cmd.Path), "owner")
	p.mark = startedBy + "=" + rand.Text()
	if serves {
		cmd.Env = append(cmd.Environ(), p.mark)
	}
	cmd.WaitDelay = time.Second
	Must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		close(p.done)
	}()
	t.Cleanup(func() {
		p.Kill()
		if serves {
			p.endRunners()
		}
		if strings.Contains(p.Stderr.String(), "WARNING: DATA RACE") {
			t.Error("a program has a data race")
		}
		if log := p.Stderr.String(); t.Failed() && log != "" {
			t.Logf("%.200q wrote:\n%s", cmd.Args[1:], log[max(len(log)-6000, 0):])
		}
	})
	return p
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit status, which is -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%.200q did not exit", p.Cmd.Args)
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(s os.Signal) { _ = p.Cmd.Process.Signal(s) }

// Kill is kill -9, and returns once the process is dead.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Stop is SIGTERM, and returns the exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// WaitFor returns once the process has written text to either output.
func (p *Process) WaitFor(text string) {
	p.t.Helper()
	Eventually(p.t, "a program to write "+text, func() bool {
		exited := p.Exited()
		found := strings.Contains(p.Stdout.String(), text) || strings.Contains(p.Stderr.String(), text)
		if exited && !found {
			p.t.Fatalf("%.200q exited without writing %q:\n%s%s", p.Cmd.Args, text, p.Stdout.String(), p.Stderr.String())
		}
		return found
	})
}
