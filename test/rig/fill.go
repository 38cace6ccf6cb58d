package rig

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

// Fill lets write put data in a folder whose Belay is not running. It goes
// through a server that does not sync each message, which would take minutes.
func Fill(t testing.TB, dataDir string, write func(*streams.Store)) {
	t.Helper()
	ns, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: dataDir, NoSigs: true})
	harness.Must(t, err)
	ns.Start()
	defer ns.WaitForShutdown()
	defer ns.Shutdown()
	nc, err := nats.Connect("", nats.InProcessServer(ns))
	harness.Must(t, err)
	defer nc.Close()
	store, err := streams.New(nc, 0)
	harness.Must(t, err)
	defer store.Close()
	harness.Must(t, store.Provision(t.Context(), 1))
	write(store)
}
