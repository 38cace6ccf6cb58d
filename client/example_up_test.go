package client_test

import (
	"context"
	"io"
	"log/slog"
	"os"
	"testing"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/test/rig/harness"
)

// belayUp runs `belay up` inside the examples' own process.
func belayUp() (dataDir string, stop func()) {
	dataDir, err := os.MkdirTemp("", "belay-example")
	check(err)
	cfg, err := config.Load("")
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	greeting, out := io.Pipe()
	up := server.Up{Config: cfg, DataDir: dataDir, Workspace: os.TempDir(), Listen: "127.0.0.1:0", Out: out, Log: slog.New(slog.DiscardHandler)}
	go func() { out.CloseWithError(up.Run(server.Signals{Stop: ctx, Hurry: ctx})) }()
	_, err = greeting.Read(make([]byte, 1))
	check(err)
	ended := make(chan error)
	go func() { _, err := io.Copy(io.Discard, greeting); ended <- err }()
	return dataDir, func() {
		cancel()
		check(<-ended)
		check(os.RemoveAll(dataDir))
	}
}

// TestMain lets this program be the runner that belayUp starts for each agent.
func TestMain(m *testing.M) {
	if process.IsRunner() {
		os.Exit(server.RunRunner())
	}
	harness.Main(m)
}
