// Package server wires Belay's parts into its three long-running programs:
// an owner, a set of edges, and `belay up`, which is both on embedded NATS.
package server

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/belay/belay/internal/config"
)

// Signals says when a program should end.
type Signals struct {
	// Stop ends with the first SIGINT or SIGTERM: finish what is running.
	Stop context.Context
	// Hurry ends with the second: cancel it. A third kills the process.
	Hurry context.Context
}

// Notify listens for signals for the rest of the process's life.
func Notify() Signals {
	stop, first := context.WithCancel(context.Background())
	hurry, second := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		first()
		<-signals
		second()
		signal.Stop(signals)
	}()
	return Signals{Stop: stop, Hurry: hurry}
}

// ignoreIfStopped is for the error of a start that a signal may have cut short.
func ignoreIfStopped(stop context.Context, err error) error {
	if stop.Err() != nil {
		return nil
	}
	return err
}

// NewLog returns the logger that cfg asks for.
func NewLog(w io.Writer, cfg config.Log) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cfg.Level)) // the configuration has checked it
	options := &slog.HandlerOptions{Level: level}
	if cfg.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
