package connect_test

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/test/rig/harness"
)

// folderOf is the data folder of an `up` whose store is to be at the listener's address.
func folderOf(t *testing.T, pid int) (string, net.Listener) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	dir := t.TempDir()
	harness.Must(t, connect.Info{NATSURL: "nats://" + listener.Addr().String(), NATSToken: "token", PID: pid}.Write(dir))
	return dir, listener
}

func hangUpOnAll(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = conn.Close()
	}
}

func TestACommandWaitsForTheStoreToRestart(t *testing.T) {
	t.Parallel()
	dir, stopping := folderOf(t, os.Getpid())
	result := make(chan error, 1)
	go func() {
		nc, _, err := connect.Local(dir)
		if err == nil {
			nc.Close()
		}
		result <- err
	}()
	first, err := stopping.Accept()
	harness.Must(t, err)
	harness.Must(t, first.Close())
	go hangUpOnAll(stopping)

	ns, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: "token", NoSigs: true})
	harness.Must(t, err)
	ns.Start()
	defer ns.Shutdown()
	if !ns.ReadyForConnections(harness.Patience) {
		t.Fatal("the server did not start")
	}
	harness.Must(t, connect.Info{NATSURL: ns.ClientURL(), NATSToken: "token", PID: os.Getpid()}.Write(dir))
	harness.Must(t, <-result)
}

func TestOnlyADeadUpIsSaidNotToBeRunning(t *testing.T) {
	t.Parallel()
	dead := exec.Command(os.Args[0], "-test.list=none")
	harness.Must(t, dead.Run())
	for pid, want := range map[int]string{dead.Process.Pid: "is not running", os.Getpid(): "does not answer"} {
		dir, listener := folderOf(t, pid)
		go hangUpOnAll(listener)
		_, _, err := connect.Local(dir)
		if !errors.Is(err, events.ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, and want %q", err, want)
		}
	}
}
