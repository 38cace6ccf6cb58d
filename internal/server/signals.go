package server

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/belay/belay/events"
)

// Why a program is told to stop.
var (
	// errTerminated is SIGTERM, as from a service manager, which may start it again.
	errTerminated = errors.New("terminated")
	// errInterrupted is Ctrl-C or `belay down`: a person wants it all stopped.
	errInterrupted = errors.New("interrupted")
)

// Signals says when a program should end.
type Signals struct {
	// Stop ends with the first SIGINT or SIGTERM, and its cause says which.
	Stop context.Context
	// Hurry ends with the second: wait for nothing more. A third kills the process.
	Hurry context.Context

	// down is a SIGINT and a second one.
	down    func()
	reloads chan reloadRequest
}

// Notify listens for signals for the rest of the process's life, and sets how a crash ends it.
func Notify() Signals {
	abortOnCrash()
	stop, first := context.WithCancelCause(context.Background())
	hurry, second := context.WithCancel(context.Background())
	s := Signals{Stop: stop, Hurry: hurry, reloads: make(chan reloadRequest, 1)}
	s.down = func() {
		first(errInterrupted)
		second()
	}

	stops := make(chan os.Signal, 2)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	go func() {
		if <-stops == os.Interrupt {
			first(errInterrupted)
		}
		first(errTerminated)
		<-stops
		second()
		signal.Stop(stops)
	}()

	// A terminal that closes sends SIGHUP too, and takes the output with it. Neither ends the program.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			s.reloads <- func(error) {}
		}
	}()
	return s
}

// ignoreIfStopped is for the error of a start that a signal may have cut short.
func ignoreIfStopped(stop context.Context, err error) error {
	if cause := context.Cause(stop); errors.Is(cause, events.ErrCorrupt) {
		return cause // no signal stopped it
	}
	if stop.Err() != nil {
		return nil
	}
	return err
}
