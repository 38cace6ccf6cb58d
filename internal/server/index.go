package server

import (
	"log/slog"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/index"
)

// ownerProgram's index answers only while no edge's does, since owners have turns to run.
const ownerProgram = "owner"

// startIndex names the file after the program, so that those on one machine can share
// a configuration. dataDir is empty for a program that has none.
func startIndex(nc *nats.Conn, cfg *config.Config, program, dataDir string, log *slog.Logger) (*index.Index, error) {
	options := index.Options{Spare: program == ownerProgram, Log: log}
	switch {
	case cfg.Index.Dir != "":
		options.Path = filepath.Join(cfg.Index.Dir, program+".db")
	case dataDir != "":
		options.Path = filepath.Join(dataDir, "index", program+".db")
	}
	return index.Start(nc, options)
}
