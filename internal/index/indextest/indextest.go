// Package indextest runs an index inside a test's process.
package indextest

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/index"
	"github.com/belay/belay/test/rig/harness"
)

// Start keeps an index at path, or in a temporary file if that is empty, until stop
// is called or the test ends.
func Start(t testing.TB, nc *nats.Conn, path string) (stop func()) {
	t.Helper()
	ix, err := index.Start(nc, index.Options{Path: path, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	harness.Must(t, err)
	harness.Must(t, nc.Flush())
	stop = sync.OnceFunc(ix.Close)
	t.Cleanup(stop)
	return stop
}
