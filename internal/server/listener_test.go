package server

import (
	"log/slog"
	"net"
	"testing"

	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/test/rig/harness"
)

// That is what `belay up` does when its usual port is taken.
func TestAnotherAddressCanBeTriedWhileProfiling(t *testing.T) {
	profiles, err := localcluster.FreeAddress()
	harness.Must(t, err)
	t.Setenv("BELAY_PPROF", profiles)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer taken.Close()
	if _, err := listen(taken.Addr().String(), handover{}, slog.Default()); err == nil {
		t.Fatal("it listens on an address that is taken")
	}
	l, err := listen("127.0.0.1:0", handover{}, slog.Default())
	harness.Must(t, err)
	defer l.close()
	conn, err := net.Dial("tcp", profiles)
	harness.Must(t, err)
	conn.Close()
}
