package access

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config/setting"
	"github.com/belay/belay/test/rig/harness"
)

func TestLocalFindsConfiguredNATS(t *testing.T) {
	const password = "correct-horse"
	t.Setenv("NATS_PASSWORD", password)
	file := filepath.Join(t.TempDir(), "password")
	harness.Must(t, os.WriteFile(file, []byte(password+"\r\n"), 0o600))

	for name, source := range map[string]string{"literal": password, "env": "env:NATS_PASSWORD", "file": "file:" + file} {
		t.Run(name, func(t *testing.T) {
			nats, err := server.NewServer(&server.Options{
				Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(),
				Username: "belay", Password: password, NoSigs: true,
			})
			harness.Must(t, err)
			nats.Start()
			t.Cleanup(nats.Shutdown)
			harness.Eventually(t, "NATS to listen", func() bool { return nats.Addr() != nil })

			b := harness.New(t, fmt.Sprintf("[nats]\nurl = %q\nuser = \"belay\"\npassword = %q\n", nats.ClientURL(), source))
			b.Env = append(b.Env, "NATS_PASSWORD="+password)
			b.Start()
			r, err := b.Session("s").Run(harness.Context(t), client.Input{Text: "hello"})
			if err != nil || r.Outcome != events.Completed {
				t.Fatalf("got %+v, %v", r, err)
			}

			path := filepath.Join(b.Data, "connection.json")
			data, err := os.ReadFile(path)
			harness.Must(t, err)
			if source != password && strings.Contains(string(data), password) {
				t.Errorf("the password was copied to disk: %s", data)
			}
			stat, err := os.Stat(path)
			harness.Must(t, err)
			if stat.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
				t.Errorf("connection.json has the mode %v", stat.Mode())
			}

			// The last release's `up` wrote only where its configuration is.
			older := b.Info()
			older.Servers = setting.Servers{}
			harness.Must(t, older.Write(b.Data))
			b.Run("sessions").Want(0, "hello")
			b.Run("verify").Want(0, "")
			if _, err := client.Local(b.Data, client.Options{}); !errors.Is(err, events.ErrUnsupported) {
				t.Errorf("got %v", err)
			}
		})
	}
}
