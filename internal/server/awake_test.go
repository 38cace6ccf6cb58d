//go:build unix

package server

import (
	"log/slog"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/runner/process"
	"github.com/belay/belay/internal/server/awake"
	"github.com/belay/belay/internal/server/awake/awaketest"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/test/rig/harness"
)

func TestOnlyAMacIsKeptAwake(t *testing.T) {
	if guarded := sleepGuard(slog.Default()) != nil; guarded != (runtime.GOOS == "darwin") {
		t.Errorf("on %s, guarded is %t", runtime.GOOS, guarded)
	}
}

func TestMain(m *testing.M) {
	if process.IsRunner() {
		os.Exit(RunRunner())
	}
	os.Exit(m.Run())
}

func TestATurnKeepsTheMachineAwake(t *testing.T) {
	ctx, log, fake := harness.Context(t), slog.New(slog.DiscardHandler), awaketest.New(t)
	cfg, err := config.Load("")
	harness.Must(t, err)
	roster, err := NewRoster(cfg)
	harness.Must(t, err)
	store, err := embedded.Start(t.TempDir(), 0, log)
	harness.Must(t, err)
	defer store.Close()
	nc, err := store.Connect("test")
	harness.Must(t, err)
	defer nc.Close()
	guard, _ := newGuard(Signals{Stop: ctx}, failsOnDamage, log)
	defer guard.close()
	owner, err := startOwner(ctx, nc, ownerSetup{
		cfg: cfg, roster: roster, log: log, metrics: prometheus.NewRegistry(), workspace: t.TempDir(), embedded: process.NATS{URL: store.URL, Token: store.Token},
		awake: awake.New(fake.Path, time.Millisecond, log), guard: guard,
	})
	harness.Must(t, err)
	defer func() { harness.Must(t, owner.shutDown(Signals{Stop: ctx, Hurry: ctx})) }()
	c, err := client.New(nc, client.Options{Patience: harness.Patience})
	harness.Must(t, err)
	defer c.Close()
	session, err := c.Open(ctx, events.Spec{Agent: shellAgent})
	harness.Must(t, err)

	_, err = session.Submit(ctx, client.Input{ID: "a", Text: "true"})
	harness.Must(t, err)
	gate := harness.Gates(t, session, 1)[0]
	pid := fake.Await(1)
	if _, err := session.State(ctx); err != nil || !harness.Alive(pid) {
		t.Errorf("it let go while the turn waited at a gate (%v)", err)
	}
	_, err = session.Answer(ctx, events.Answer{Gate: gate.ID, Verdict: events.Allow})
	harness.Must(t, err)
	harness.Eventually(t, "the release", func() bool { return !harness.Alive(pid) })
}
