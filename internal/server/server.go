// Package server wires Belay's parts into its three long-running programs:
// an owner, a set of edges, and `belay up`, which is both on embedded NATS.
package server

import (
	"io"
	"log/slog"

	"github.com/belay/belay/internal/config"
)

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
