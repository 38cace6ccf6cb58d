package connect

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/belay/belay/events"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folderOf is the data folder of an `up` whose store is to be at the listener's address.
func folderOf(t *testing.T, pid int) (string, net.Listener) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	dir := t.TempDir()
	must(t, Info{NATSURL: "nats://" + listener.Addr().String(), NATSToken: "token", PID: pid}.Write(dir))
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
		nc, _, err := Local(dir)
		if err == nil {
			nc.Close()
		}
		result <- err
	}()
	first, err := stopping.Accept()
	must(t, err)
	must(t, first.Close())
	go hangUpOnAll(stopping)

	ns, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: "token", NoSigs: true})
	must(t, err)
	ns.Start()
	defer ns.Shutdown()
	if !ns.ReadyForConnections(reloadWithin) {
		t.Fatal("the server did not start")
	}
	must(t, Info{NATSURL: ns.ClientURL(), NATSToken: "token", PID: os.Getpid()}.Write(dir))
	must(t, <-result)
}

func TestOnlyADeadUpIsSaidNotToBeRunning(t *testing.T) {
	t.Parallel()
	dead := exec.Command(os.Args[0], "-test.list=none")
	must(t, dead.Run())
	for pid, want := range map[int]string{dead.Process.Pid: "is not running", os.Getpid(): "does not answer"} {
		dir, listener := folderOf(t, pid)
		go hangUpOnAll(listener)
		_, _, err := Local(dir)
		if !errors.Is(err, events.ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, and want %q", err, want)
		}
	}
}
