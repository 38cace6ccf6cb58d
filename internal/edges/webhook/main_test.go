package webhook_test

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/edges/intake/intaketest"
	"github.com/belay/belay/internal/edges/webhook"
	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var route = webhooktest.Route

func load(t *testing.T, toml string) (*config.Config, error) {
	path := filepath.Join(t.TempDir(), "belay.toml")
	harness.Must(t, os.WriteFile(path, []byte(toml), 0o600))
	return config.Load(path)
}

// edge is a webhook edge in the test's process.
type edge struct {
	*rig.Rig
	t   *testing.T
	url string
}

func start(t *testing.T, r *rig.Rig, toml string) *edge {
	t.Helper()
	cfg, err := load(t, toml)
	harness.Must(t, err)
	var work sync.WaitGroup
	t.Cleanup(work.Wait)
	env := edges.Env{
		Client: r.Client, Config: cfg, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Metrics: prometheus.NewRegistry(), Mux: http.NewServeMux(),
		Go: func(f func(context.Context)) { work.Go(func() { f(t.Context()) }) },
	}
	harness.Must(t, webhook.Start(harness.Context(t), env))
	server := intaketest.NewServer(intake.New(int64(cfg.Limits.Bodies), nil), env.Mux)
	server.Start()
	t.Cleanup(server.Close)
	return &edge{r, t, server.URL + "/webhooks/"}
}

// post fails the test unless the answer has that status.
func (e *edge) post(status int, path, body string, headers ...string) webhooktest.Answer {
	e.t.Helper()
	if !strings.HasPrefix(path, "http") {
		path = e.url + path
	}
	a, err := webhooktest.Post(harness.Context(e.t), path, body, headers...)
	if err != nil || a.HTTP != status {
		e.t.Fatalf("%s with %.100q: got %d %.500s (%v), want %d", path, body, a.HTTP, a.Body, err, status)
	}
	return a
}

// ask waits for the ending.
func (e *edge) ask(name, body string, headers ...string) webhooktest.Answer {
	e.t.Helper()
	return e.post(http.StatusOK, name+"?wait=80s", body, headers...)
}

func (e *edge) session(a webhooktest.Answer) *client.Session {
	e.t.Helper()
	s, err := e.Client.Session(harness.Context(e.t), a.Session)
	harness.Must(e.t, err)
	return s
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%.500q lacks %q", text, want)
	}
}
