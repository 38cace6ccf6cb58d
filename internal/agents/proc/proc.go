// Package proc runs an agent's process, and sees to it that nothing the agent
// started outlives it.
//
// Agents run their tools in new process groups and sessions, where a group
// kill misses them, and an owner that dies by kill -9 cleans up nothing. So on
// Linux each agent is the child of a keeper: this same program, started again
// under another name, as a subreaper. Every orphan below the agent becomes the
// keeper's child, and the keeper ends them all when the agent exits or its pipe
// from the owner closes. Importing this package is all that a program needs to
// act as one. No library does this without privileges or a second binary.
//
// Other Unix systems get a process-group kill, and Windows a job object.
package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/sandbox"
)

const (
	// grace is how long processes have between SIGTERM and SIGKILL.
	grace = time.Second
	// patience is how long to wait for processes that SIGKILL does not end:
	// another user's, or ones stuck in the kernel.
	patience = 15 * time.Second
)

// Process is a running agent and its descendants.
type Process struct {
	Stdin io.WriteCloser
	// Stdout and Stderr must both be drained, or the agent blocks. After the
	// agent exits they yield what was written, then io.EOF.
	Stdout, Stderr io.Reader

	tree    tree
	stop    sync.Once
	killed  chan struct{} // closed by Kill
	done    chan struct{} // closed once err is set
	err     error
	gone    chan struct{} // closed once killErr is set
	killErr error
}

// tree is an operating system's hold on a process and its descendants.
type tree interface {
	pid() int
	// wait returns how the root ended, once it has.
	wait() error
	// end returns once all are dead. It is called once, before or after wait returns.
	end()
}

// Start runs program in workspace with a cleaned environment, adding args to
// its command.
func Start(program agents.Program, workspace string, args ...string) (*Process, error) {
	return start(program, workspace, args, false)
}

// StartCombined is like [Start], but the process has one pipe for both its
// outputs, so Stdout has them in the order written and Stderr is empty.
func StartCombined(program agents.Program, workspace string, args ...string) (*Process, error) {
	return start(program, workspace, args, true)
}

func start(program agents.Program, workspace string, args []string, combined bool) (*Process, error) {
	cmd, err := resolve(program, workspace, args)
	if err != nil {
		return nil, err
	}
	r, w, err := pipes(3)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", cmd.Args[0], err)
	}
	defer closeAll(r[0], w[1], w[2])
	stdio := []*os.File{r[0], w[1], w[2]}
	if combined {
		stdio[2] = w[1]
	}
	watch := sandbox.NewWatch(cmd.masks)
	t, err := launch(cmd, stdio)
	if err != nil {
		watch.Close()
		closeAll(w[0], r[1], r[2])
		return nil, fmt.Errorf("cannot run %s: %w", cmd.Args[0], err)
	}
	stdout := &output{file: r[1]}
	stderr := &output{file: r[2]}
	p := &Process{
		Stdin: w[0], Stdout: stdout, Stderr: stderr, tree: t,
		killed: make(chan struct{}), done: make(chan struct{}), gone: make(chan struct{}),
	}
	if combined {
		p.Stderr = &output{err: io.EOF}
		closeAll(r[2])
	}
	exposed := make(chan error, 1)
	go p.guard(watch, exposed)
	go func() {
		p.err = t.wait()
		if len(exposed) > 0 {
			p.err = <-exposed
		}
		close(p.done)
	}()
	go p.supervise(w[0], stdout, stderr)
	return p, nil
}

// guard ends a sandbox, with no grace, once a hidden file has come into its view.
func (p *Process) guard(watch *sandbox.Watch, exposed chan<- error) {
	defer watch.Close()
	cause := watch.Wait(p.done)
	if cause == nil {
		return
	}
	exposed <- cause
	if bwrap, err := os.FindProcess(p.Pid()); err == nil {
		_ = bwrap.Kill() // It may have ended. All that is in the sandbox dies with it.
		_ = bwrap.Release()
	}
}

// supervise ends the tree when the agent exits or is killed, and then frees
// whoever is blocked on a pipe that a survivor holds.
func (p *Process) supervise(stdin *os.File, outputs ...*output) {
	defer close(p.gone)
	select {
	case <-p.done:
	case <-p.killed:
	}
	ended := make(chan struct{})
	go func() {
		p.tree.end()
		<-p.done
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(patience):
		p.killErr = fmt.Errorf("process %d or a descendant could not be killed; it may belong to another user", p.Pid())
	}
	closeAll(stdin)
	for _, o := range outputs {
		o.expire()
	}
}

// Pid is the id of the agent's own process, or of its wrapper or sandbox.
func (p *Process) Pid() int { return p.tree.pid() }

// Done is closed when the agent's own process has exited, whatever became of
// its descendants. They are then killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err says how the agent ended: "exit status 3" or "signal: killed". It is nil
// until Done is closed, and after an exit with status 0.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Kill returns once the agent and every descendant are dead. They get SIGTERM
// and, a second later, SIGKILL. It may be called at any time and more than
// once, and fails only if something survives that.
func (p *Process) Kill() error {
	p.stop.Do(func() { close(p.killed) })
	<-p.gone
	return p.killErr
}

// output reads a pipe and closes it at its end. Once the pipe's deadline has
// passed, its end is wherever it is next empty.
type output struct {
	err error

	// Only the reader changes file, so it alone may read that without the lock.
	mu      sync.Mutex
	file    *os.File
	expired bool
}

func (o *output) expire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expired = true
	_ = o.file.SetReadDeadline(time.Now()) // It fails if the file is closed.
}

func (o *output) Read(b []byte) (n int, err error) {
	if o.err != nil {
		return 0, o.err
	}
	n, err = o.file.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		n, err = readBuffered(o.file, b)
	}
	o.err = err
	if err != nil {
		closeAll(o.file)
	}
	return n, err
}

// pipes makes n pipes, or none.
func pipes(n int) (readers, writers []*os.File, err error) {
	for range n {
		r, w, err := os.Pipe()
		if err != nil {
			closeAll(append(readers, writers...)...)
			return nil, nil, err
		}
		readers = append(readers, r)
		writers = append(writers, w)
	}
	return readers, writers, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
