package layout

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// TestClientLinksLittle keeps parsers and servers out of every program that uses Belay's API.
func TestClientLinksLittle(t *testing.T) {
	harness.DependOnSources()
	cmd := exec.Command("go", "list", "-deps", "./client")
	cmd.Dir = harness.Root()
	out, err := cmd.Output()
	harness.Must(t, err)
	heavy := []string{"github.com/pelletier", "mvdan.cc", "github.com/nats-io/nats-server", module + "internal/runner"}
	heavy = append(heavy, "modernc.org", "go.opentelemetry.io", "google.golang.org")
	for _, pkg := range strings.Fields(string(out)) {
		if within(pkg, heavy...) || pkg == module+"internal/config" {
			t.Errorf("client links %s", pkg)
		}
	}
}
