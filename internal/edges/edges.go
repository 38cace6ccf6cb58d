// Package edges says what an edge is given to run with. Each kind of edge is a
// package below this one. An edge holds nothing that cannot be rebuilt, never
// runs a turn, and uses Belay only through package client.
package edges

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/index/protocol"
)

// Env is the process that an edge runs in.
type Env struct {
	// Client acts as the operator. An edge authenticates people, and then acts as them.
	Client  *client.Client
	Config  *config.Config
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// Index reaches this process's index, for what the client has no method for. It may be nil.
	Index protocol.Asker
	// Mux is served at URL once every edge has started.
	Mux *http.ServeMux
	URL string
	// Go runs work in the background. Its context ends when the process stops,
	// which then waits for it to return.
	Go func(work func(ctx context.Context))
	// Halt reports, once, that the edge has stopped and cannot start again by itself.
	Halt func(cause error)
}
