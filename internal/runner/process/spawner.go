// Package process runs a [runner.Runner] as a process of its own, which outlives
// the owner that started it.
//
// The process is this same program under the name belay-runner, in a session of
// its own, so that neither the owner's terminal nor its process group takes it
// along. It reads its settings from standard input, where no other process can
// see them, writes one line to say that it listens, and from then on speaks only
// over NATS. Standard input stays open, and its end says that the owner has died.
//
// Each agent runs below a keeper (package proc), which ends it and all its
// descendants if the runner dies in its turn.
package process

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/config/setting"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/streams"
)

// name is the argv[0] that makes this program a runner.
const name = "belay-runner"

// startWithin bounds the start of a runner.
const startWithin = time.Minute

// NATS says how a runner reaches its owners.
type NATS struct {
	Servers setting.Servers
	// URL and Token are an embedded server's, in place of Servers. It has new ones
	// after each restart, which the runner reads from the data folder.
	URL, Token string
}

// settings is what a runner reads from its standard input.
type settings struct {
	Owner       string
	At          streams.Address
	NATS        NATS
	DataDir     string
	Fingerprint string
	Driver      json.RawMessage
}

// ready is the line that a runner writes.
type ready struct{ ID, Failure string }

// Spawner starts runners on this machine. It implements actors.Processes.
type Spawner struct {
	nats NATS
	// dataDir is that of `belay up`, and empty for an owner.
	dataDir      string
	drivers      map[string]json.RawMessage
	fingerprints map[string]string
	log          *slog.Logger

	mu       sync.Mutex
	children map[int]*os.Process
}

// NewSpawner takes, for each agent that is to have runner processes, the settings
// that [Main] makes its driver from.
func NewSpawner(drivers map[string]json.RawMessage, nats NATS, dataDir string, log *slog.Logger) *Spawner {
	s := &Spawner{
		nats:         nats,
		dataDir:      dataDir,
		drivers:      drivers,
		fingerprints: map[string]string{},
		log:          log,
		children:     map[int]*os.Process{},
	}
	program := programStamp(self())
	for agent, driver := range drivers {
		if Supported {
			s.fingerprints[agent] = events.Digest(append([]byte(program), driver...))
		}
	}
	return s
}

// Fingerprint implements actors.Processes.
func (s *Spawner) Fingerprint(agent string) string { return s.fingerprints[agent] }

// Start implements actors.Processes.
func (s *Spawner) Start(
	ctx context.Context, owner string, at streams.Address, agent string, exited func(),
) (string, error) {
	cmd := &exec.Cmd{
		Path: self(),
		Args: []string{name, at.Session},
		Dir:  workingDir(),
		// The agent's own environment is chosen from this one, and has neither of these.
		Env:         append(os.Environ(), "GOMAXPROCS=1", "GOGC=50"),
		SysProcAttr: detached(),
	}
	input, output, err := startPiped(cmd)
	if err != nil {
		return "", fmt.Errorf("cannot start a runner: %w", err)
	}
	s.mu.Lock()
	s.children[cmd.Process.Pid] = cmd.Process
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, startWithin)
	defer cancel()
	spare := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
	defer spare()
	lines := bufio.NewReaderSize(output, 256)
	id, err := handshake(input, lines, settings{
		Owner:       owner,
		At:          at,
		NATS:        s.nats,
		DataDir:     s.dataDir,
		Fingerprint: s.fingerprints[agent],
		Driver:      s.drivers[agent],
	})
	go func() {
		s.wait(cmd, lines, at)
		exited()
	}()
	if err != nil {
		_ = cmd.Process.Kill()
		return "", fmt.Errorf("cannot start a runner: %w", err)
	}
	return id, nil
}

// workingDir is the owner's, where an agent's relative command starts, unless that has been removed.
func workingDir() string {
	if dir, err := os.Getwd(); err == nil {
		return dir
	}
	return "/"
}

func startPiped(cmd *exec.Cmd) (input io.Writer, output io.Reader, err error) {
	if input, err = cmd.StdinPipe(); err != nil {
		return nil, nil, err
	}
	if output, err = cmd.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	cmd.Stderr = cmd.Stdout
	return input, output, proc.StartHelper(cmd)
}

func handshake(input io.Writer, output *bufio.Reader, s settings) (id string, err error) {
	if _, err := input.Write(plain.JSON(s)); err != nil {
		return "", err
	}
	r, err := readReady(output)
	if err != nil {
		return "", err
	}
	if r.Failure != "" {
		return "", errors.New(r.Failure)
	}
	return r.ID, nil
}

// readReady passes over other lines. Standard error shares the pipe, and Go prints
// there when GODEBUG tells it to.
func readReady(output *bufio.Reader) (ready, error) {
	var said string
	for {
		line, err := output.ReadBytes('\n')
		var r ready
		if json.Unmarshal(line, &r) == nil && r != (ready{}) {
			return r, nil
		}
		said = events.Cut(said+string(line), 200)
		if err != nil {
			return ready{}, fmt.Errorf("it said %q: %w", said, err)
		}
	}
}

// wait returns when a runner has ended, and logs what it wrote, such as a crash's report.
func (s *Spawner) wait(cmd *exec.Cmd, output io.Reader, at streams.Address) {
	report, _ := io.ReadAll(io.LimitReader(output, 16<<10))
	_, _ = io.Copy(io.Discard, output)
	if err := cmd.Wait(); err != nil {
		s.log.Warn("a runner ended badly", "session", at.Session, "error", err, "output", string(report))
	} else if len(report) > 0 {
		s.log.Warn("a runner left output", "session", at.Session, "output", string(report))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.children, cmd.Process.Pid)
}

// Dead implements actors.Processes.
func (s *Spawner) Dead(id string) bool {
	if pid := localPID(id); pid != 0 {
		return !isRunner(pid)
	}
	// Every runner of an embedded server is on its machine, so this one is from
	// before that was started again.
	return s.nats.URL != "" && !slices.Contains(Registered(s.dataDir), id)
}

// Kill implements actors.Processes. The runner's keeper ends the agent.
func (s *Spawner) Kill(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if child := s.children[localPID(id)]; child != nil {
		_ = child.Kill()
	}
}

// Children lists the processes that a program which replaces this one must reap.
func (s *Spawner) Children() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	var pids []int
	for pid := range s.children {
		pids = append(pids, pid)
	}
	return pids
}
