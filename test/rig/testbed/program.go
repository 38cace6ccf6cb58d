package testbed

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
)

// Program is a NATS node, an owner or an edge, across its restarts.
type Program struct {
	Name string
	// URL is its HTTP side, and stays the same.
	URL string
	// Links are all that connects it to the NATS nodes, or to the other two.
	Links []*Link
	// Host is where it runs, if the cluster has hosts. It then has no links.
	Host *Host

	t       testing.TB
	log     string
	ready   string // the route that says so
	command func() *exec.Cmd
	process atomic.Pointer[harness.Process]
	// path, if set, replaces the command's program.
	path string

	mu   sync.Mutex
	runs []*harness.Process
}

var routine = regexp.MustCompile(`level=INFO|\[INF\]`)

func (c *Cluster) program(name, addr, ready string, command func() *exec.Cmd) *Program {
	p := &Program{Name: name, URL: "http://" + addr, t: c.t, log: filepath.Join(c.Dir, name+".log"), ready: ready, command: command}
	c.t.Cleanup(func() {
		log := p.Log()
		if strings.Contains(log, "WARNING: DATA RACE") {
			c.t.Errorf("%s has a data race", name)
		}
		if c.t.Failed() {
			lines := slices.DeleteFunc(strings.Split(log, "\n"), routine.MatchString)
			c.t.Logf("%s wrote, routine lines aside:\n%s", name, strings.Join(lines[max(len(lines)-12, 0):], "\n"))
		}
	})
	return p
}

// Start starts the program, and does not wait for it.
func (p *Program) Start() {
	p.t.Helper()
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	harness.Must(p.t, err)
	defer log.Close()
	cmd := p.command()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithTest(cmd)
	if p.path != "" {
		cmd.Path, cmd.Args[0] = p.path, p.path
	}
	var run *harness.Process
	p.Host.Do(func() { run = harness.Start(p.t, cmd) })
	p.process.Store(run)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = append(p.runs, run)
}

// Install makes another build the one that Start starts.
func (p *Program) Install(path string) { p.path = path }

// Runners lists the live runners that any of the program's runs has started, as [harness.Process.Runners] does.
func (p *Program) Runners() map[int]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return harness.Runners(p.runs...)
}

// FreezePID is SIGSTOP or SIGCONT for a runner.
func FreezePID(pid int, frozen bool) {
	if p, err := os.FindProcess(pid); err == nil {
		_ = freeze(p, frozen) // it may have ended by itself
	}
}

// Process is the latest run.
func (p *Program) Process() *harness.Process { return p.process.Load() }

// Ready waits until the program says that it can work.
func (p *Program) Ready() {
	p.t.Helper()
	harness.Eventually(p.t, p.Name+" to be ready", func() bool {
		if p.Process().Exited() {
			p.t.Fatalf("%s has exited", p.Name)
		}
		status, _ := p.Get(p.ready)
		return status == http.StatusOK
	})
}

// Kill is kill -9.
func (p *Program) Kill() { p.running().Kill() }

// Stop is SIGTERM, and returns the exit status.
func (p *Program) Stop() int { return p.running().Stop() }

func (p *Program) running() *harness.Process {
	if p.Process().Exited() {
		p.t.Errorf("%s has exited by itself", p.Name)
	}
	return p.Process()
}

// Freeze is SIGSTOP.
func (p *Program) Freeze() { harness.Must(p.t, freeze(p.Process().Cmd.Process, true)) }

// Thaw is SIGCONT.
func (p *Program) Thaw() { harness.Must(p.t, freeze(p.Process().Cmd.Process, false)) }

// Log is all that the program has written.
func (p *Program) Log() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

// Get requests a route. The status is zero if there was no answer.
func (p *Program) Get(path string) (status int, body string) {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(p.URL + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}
