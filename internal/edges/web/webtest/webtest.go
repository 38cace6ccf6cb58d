// Package webtest runs a web edge inside a test's process.
package webtest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/edges/intake/intaketest"
	"github.com/belay/belay/test/rig/harness"
)

// Edge is a running edge. It stops when the test ends.
type Edge struct {
	*httptest.Server
	Config *config.Config
	Mux    *http.ServeMux

	t        testing.TB
	operator *client.Client
	metrics  *prometheus.Registry
}

// Start runs start, which is web.Start, with the default configuration.
func Start(t testing.TB, operator *client.Client, start func(context.Context, edges.Env) error) *Edge {
	t.Helper()
	cfg, err := config.Load("")
	harness.Must(t, err)
	mux := http.NewServeMux()
	e := &Edge{Config: cfg, Mux: mux, t: t, operator: operator, metrics: prometheus.NewRegistry()}
	e.Server = intaketest.NewServer(intake.New(int64(cfg.Limits.Bodies), e.metrics), mux)
	var background sync.WaitGroup
	t.Cleanup(background.Wait)
	harness.Must(t, start(t.Context(), edges.Env{
		Client:  operator,
		Config:  cfg,
		Log:     slog.New(slog.NewTextHandler(t.Output(), nil)),
		Metrics: e.metrics,
		Mux:     mux,
		Go:      func(work func(context.Context)) { background.Go(func() { work(t.Context()) }) },
	}))
	e.Start()
	t.Cleanup(func() {
		e.Listener.Close()
		e.CloseClientConnections()
		e.Close()
	})
	return e
}

// Token makes a token for a user, and returns its secret.
func (e *Edge) Token(user string) string {
	e.t.Helper()
	_, secret, err := e.operator.CreateToken(harness.Context(e.t), client.Token{User: user})
	harness.Must(e.t, err)
	return secret
}

// Client connects over HTTP as a user.
func (e *Edge) Client(user string) *client.Client {
	e.t.Helper()
	c, err := client.Remote(harness.Context(e.t), e.URL, e.Token(user), client.Options{Patience: harness.Patience})
	harness.Must(e.t, err)
	e.t.Cleanup(c.Close)
	return c
}

// Crowd takes all the room for large bodies, with uploads that send nothing, until free is called.
func (e *Edge) Crowd(session *client.Session) (free func()) {
	e.t.Helper()
	const uploads, size = 5, 25 << 20
	token := e.Token(events.Operator)
	var conns []net.Conn
	for range uploads {
		c, err := net.Dial("tcp", e.Listener.Addr().String())
		harness.Must(e.t, err)
		conns = append(conns, c)
		fmt.Fprintf(c, "POST /v1/sessions/%s/attachments HTTP/1.1\r\nHost: localhost\r\n", session.ID())
		fmt.Fprintf(c, "Authorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", token, size)
	}
	harness.Eventually(e.t, "the room to be taken", func() bool {
		return e.Metric("belay_http_body_bytes") == uploads*size
	})
	return func() {
		for _, c := range conns {
			c.Close()
		}
	}
}

// Metric reads a gauge or a counter that has no labels.
func (e *Edge) Metric(name string) float64 {
	e.t.Helper()
	families, err := e.metrics.Gather()
	harness.Must(e.t, err)
	for _, f := range families {
		if f.GetName() == name {
			return cmp.Or(f.Metric[0].GetGauge().GetValue(), f.Metric[0].GetCounter().GetValue())
		}
	}
	e.t.Fatalf("there is no metric %s", name)
	return 0
}
