package web

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// certificate writes the one that Go's test servers use, which names 127.0.0.1.
func certificate(t *testing.T) (cert, key string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	pair, dir := server.TLS.Certificates[0], t.TempDir()
	private, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	harness.Must(t, err)
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	harness.Must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	harness.Must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return cert, key
}

func TestALaptopWorksWithAURLAndAToken(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE is read only on Linux")
	}
	cert, key := certificate(t)
	server := harness.Up(t, fmt.Sprintf("[web]\ntls_cert = %q\ntls_key = %q\n[users.kim]\nrole = \"approver\"\n", cert, key))
	first := server.Info()
	token := strings.TrimSpace(server.Run("token", "create", "kim", "--name", "laptop").Want(0).Stdout)
	if listed := server.Run("token", "list", "kim").Want(0, "laptop"); strings.Contains(listed.Stdout, token) {
		t.Error("the list shows the secret")
	}
	server.Run("token", "create", "nobody").Want(1, "no user")
	server.Run("token", "link").Want(0, "https://127.0.0.1:", "/login?code=")

	laptop := harness.New(t, "")
	laptop.Run("sessions", "--url", first.URL).Want(2, "BELAY_TOKEN")
	laptop.Env = append(laptop.Env, "BELAY_TOKEN="+token)
	laptop.Run("sessions", "--url", first.URL).Want(2, "certificate")
	laptop.Env = append(laptop.Env, "SSL_CERT_FILE="+cert)
	laptop.Run("run", "--url", first.URL, "--session", "s", "--yes", "[ask] ls").Want(0, "allowed")
	laptop.Run("replay", "s", "--json", "--url", first.URL).Want(0, `"user":"kim"`, `"via":"cli"`)
	watch := laptop.Spawn("watch", "s", "--url", first.URL)
	watch.WaitFor("Watching") // so that the revocation meets an open stream
	server.Run("token", "revoke", token).Want(0)
	watch.Result().Want(1, "revoked")

	server.Crash()
	if now := server.Info(); now.Token != first.Token || now.Token == "" {
		t.Error("the operator's token did not survive a crash")
	}
	laptop.Env = append(laptop.Env, "BELAY_TOKEN="+first.Token)
	laptop.Run("sessions", "--url", server.Info().URL).Want(0, "[ask] ls")
}
