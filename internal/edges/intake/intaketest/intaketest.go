// Package intaketest serves a test's handler as Belay's programs would.
package intaketest

import (
	"net/http"
	"net/http/httptest"

	"github.com/belay/belay/internal/edges/intake"
)

// NewServer returns a server behind a guard. It is not yet started.
func NewServer(guard *intake.Guard, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Listener = intake.Listener(server.Listener)
	guard.Protect(server.Config)
	return server
}
