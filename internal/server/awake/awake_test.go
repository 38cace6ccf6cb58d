//go:build unix

package awake_test

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/server/awake"
	"github.com/belay/belay/internal/server/awake/awaketest"
	"github.com/belay/belay/test/rig/harness"
)

// machine is a running guard and the work that it watches.
type machine struct {
	*awake.Guard
	busy  atomic.Bool
	asked atomic.Int64
	log   harness.Buffer
	stop  func()
}

func start(t *testing.T, program string, linger time.Duration) *machine {
	m := &machine{}
	m.Guard = awake.New(program, linger, harness.Logger(&m.log))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { m.Run(ctx, func() bool { m.asked.Add(1); return m.busy.Load() }) })
	m.stop = func() { cancel(); running.Wait() }
	t.Cleanup(m.stop)
	return m
}

func (m *machine) begin() {
	m.busy.Store(true)
	m.Poke()
}

func (m *machine) outlastLinger(t *testing.T) {
	asked := m.asked.Load()
	harness.Eventually(t, "three reviews", func() bool { return m.asked.Load() >= asked+3 })
}

func TestHoldsForAsLongAsThereIsWork(t *testing.T) {
	fake := awaketest.New(t)
	m := start(t, fake.Path, time.Millisecond)
	for round := 1; round <= 2; round++ {
		m.begin()
		pid := fake.Await(round)
		if m.outlastLinger(t); !harness.Alive(pid) {
			t.Fatal("it let go during the work")
		}
		m.busy.Store(false) // with no poke, as when a session is taken over
		harness.Eventually(t, "the release", func() bool { return !harness.Alive(pid) })
	}
	if n := len(fake.Started()); n != 2 || m.log.String() != "" {
		t.Errorf("%d processes, and the log has %q", n, m.log.String())
	}
}

func TestShortTurnsShareOneProcess(t *testing.T) {
	fake := awaketest.New(t)
	m := start(t, fake.Path, time.Hour)
	m.Poke()
	pid := fake.Await(1)
	for range 100_000 {
		m.Poke()
	}
	if !harness.Alive(pid) {
		t.Error("it did not linger")
	}
	m.stop()
	if pids := fake.Started(); len(pids) != 1 || harness.Alive(pid) {
		t.Errorf("it started %v; the first outlived it: %t", pids, harness.Alive(pid))
	}
}

func TestReplacesAProcessThatDies(t *testing.T) {
	fake := awaketest.New(t)
	m := start(t, fake.Path, time.Millisecond)
	m.begin()
	harness.Must(t, syscall.Kill(fake.Await(1), syscall.SIGKILL))
	if !harness.Alive(fake.Await(2)) || !strings.Contains(m.log.String(), "may sleep") {
		t.Errorf("the second is dead, or the log is silent: %q", m.log.String())
	}
}

func TestWarnsOnceOfAMissingProgram(t *testing.T) {
	m := start(t, filepath.Join(t.TempDir(), "absent"), time.Millisecond)
	m.begin()
	if m.outlastLinger(t); strings.Count(m.log.String(), "may sleep") != 1 {
		t.Errorf("the log has %q", m.log.String())
	}
}
