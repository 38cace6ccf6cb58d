// Package dendrite runs Dendrite, a real Matrix homeserver, and plays people on it.
//
// $BELAY_TEST_DENDRITE is the folder of its programs dendrite, generate-config and
// generate-keys, which .ci/run builds. A test must first cut its route out, with realagents.Isolate.
package dendrite

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"maunium.net/go/mautrix"

	"github.com/belay/belay/test/rig/harness"
)

// Server is a homeserver named localhost, on which anyone may register.
type Server struct {
	URL      string
	t        testing.TB
	dir      string
	process  *harness.Process
	accounts atomic.Int64
}

// Start runs one until the test ends.
func Start(t testing.TB) *Server {
	if os.Getenv("BELAY_TEST_DENDRITE") == "" {
		t.Skip("set BELAY_TEST_DENDRITE to the folder of Dendrite's programs")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	s := &Server{URL: "http://" + free.Addr().String(), t: t, dir: t.TempDir()}
	harness.Must(t, free.Close())

	s.run("generate-keys", "--private-key", "matrix_key.pem").Result().Want(0)
	config := s.run("generate-config", "-ci", "-server", "localhost", "-dir", s.dir).Result().Want(0).Stdout
	config = strings.NewReplacer(
		"disable_federation: false", "disable_federation: true",
		// Without a write-ahead log, SQLite's readers and its writer time each other out on a busy machine.
		".db\n", ".db%3F_pragma=journal_mode(wal)&_pragma=synchronous(off)\n",
		"level: trace", "level: error",
		"search:\n    enabled: true", "search:\n    enabled: false",
	).Replace(config)
	harness.Must(t, os.WriteFile(filepath.Join(s.dir, "dendrite.yaml"), []byte(config), 0o600))
	s.serve()
	return s
}

func (s *Server) run(program string, args ...string) *harness.Process {
	cmd := exec.Command(filepath.Join(os.Getenv("BELAY_TEST_DENDRITE"), program), args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"HOME=" + s.dir}
	return harness.Start(s.t, cmd)
}

func (s *Server) serve() {
	address := strings.TrimPrefix(s.URL, "http://")
	s.process = s.run("dendrite", "-config", "dendrite.yaml", "-http-bind-address", address, "-really-enable-open-registration")
	anyone, err := mautrix.NewClient(s.URL, "", "")
	harness.Must(s.t, err)
	harness.Eventually(s.t, "Dendrite", func() bool {
		if s.process.Exited() {
			s.t.Fatal("Dendrite has stopped")
		}
		_, err := anyone.Versions(context.Background())
		return err == nil
	})
}

// Restart kills the server and starts it again. It forgets its transaction ids.
func (s *Server) Restart() {
	s.process.Kill()
	s.serve()
}

// register makes an account whose name begins as given, and signs in to it.
func (s *Server) register(ctx context.Context, name string) (*mautrix.Client, error) {
	c, err := mautrix.NewClient(s.URL, "", "")
	if err != nil {
		return nil, err
	}
	c.Client = &http.Client{Transport: neverHangUp{}}
	request := &mautrix.ReqRegister[any]{Username: fmt.Sprint(name, "-", s.accounts.Add(1)), Password: "a test password"}
	made, err := c.RegisterDummy(ctx, request)
	if err != nil {
		return c, err
	}
	c.UserID = made.UserID
	c.AccessToken = made.AccessToken
	return c, c.SetDisplayName(ctx, name)
}
