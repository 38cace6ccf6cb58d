// Package awake keeps a Mac from idle sleep while there is work. It runs the
// system's caffeinate, since asking IOKit directly needs cgo.
package awake

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// Caffeinate is where macOS keeps the program.
const Caffeinate = "/usr/bin/caffeinate"

// Guard holds at most one assertion against idle sleep.
type Guard struct {
	program string
	linger  time.Duration
	log     *slog.Logger
	pokes   chan struct{}

	// Run's goroutine alone uses these.
	held   *exec.Cmd
	exited chan error // nil unless held is set
	warned bool
}

// New returns a guard that lets go once there has been no work for linger, so
// that a burst of short turns costs one process.
func New(program string, linger time.Duration, log *slog.Logger) *Guard {
	return &Guard{program: program, linger: linger, log: log, pokes: make(chan struct{}, 1)}
}

// Poke says that work has begun or ended. It never blocks, and may come before Run.
func (g *Guard) Poke() {
	select {
	case g.pokes <- struct{}{}:
	default:
	}
}

// Run holds the assertion from a poke until busy is false and the pokes have
// stopped. It asks busy rather than counting pokes, since work may be lost
// with no word. It has let go by the time that it returns, when ctx ends.
func (g *Guard) Run(ctx context.Context, busy func() bool) {
	defer g.release()
	var review <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case err := <-g.exited:
			g.held = nil
			g.exited = nil
			g.warn(err)
			continue // the next poke or review starts another
		case <-review:
			if !busy() {
				g.release()
				continue
			}
		case <-g.pokes:
		}
		g.hold()
		review = time.After(g.linger)
	}
}

func (g *Guard) hold() {
	if g.held != nil {
		return
	}
	// With -w it ends with this process, even after kill -9.
	cmd := exec.Command(g.program, "-i", "-w", strconv.Itoa(os.Getpid()))
	if err := cmd.Start(); err != nil {
		g.warn(err)
		return
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	g.held = cmd
	g.exited = exited
}

func (g *Guard) release() {
	if g.held != nil {
		_ = g.held.Process.Kill() // it may have just ended
		<-g.exited                //nolint:errcheck // it says only that it was killed
		g.held = nil
		g.exited = nil
	}
}

func (g *Guard) warn(err error) {
	if !g.warned {
		g.warned = true
		g.log.Warn("caffeinate is not running, so this machine may sleep during a turn", "error", err)
	}
}
