// Package layout holds the repository to the import directions that
// docs/architecture.md describes.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

const module = "github.com/belay/belay/"

func within(pkg string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") })
}

func TestImportDirections(t *testing.T) {
	impure := []string{"os", "net", "io/fs", "sync", "context", "log", "math/rand", "crypto/rand", "github.com/nats-io"}
	rules := []struct {
		why      string
		packages []string
		// never applies to any import; only, if set, lists all that may be imported from this module.
		never, only []string
	}{
		{"the vocabulary does no I/O", []string{"events", "internal/plain"}, impure, []string{"internal/plain"}},
		{"decisions are pure", []string{"actors/internal/decide", "internal/approval/policy", "internal/approval/answers", "internal/approval/access", "internal/spending"}, impure,
			[]string{"events", "internal/approval/policy", "internal/approval/answers", "internal/approval/access", "internal/spending", "internal/plain", "internal/lazy"}},
		{"streams knows only the vocabulary", []string{"streams"}, nil, []string{"events", "internal/retry", "internal/plain"}},
		{"recovery only reads streams", []string{"recovery"}, []string{"github.com/nats-io"}, []string{"events", "streams", "internal/retry"}},
		{"actors reach NATS only through streams", []string{"actors"}, []string{"github.com/nats-io", "client", "internal/edges", "chat"}, nil},
		{"a client needs no owner and no server", []string{"client"}, []string{"actors", "internal/agents", "internal/edges", "internal/server", "github.com/nats-io/nats-server"}, nil},
		{"drivers hold no policy and store nothing", []string{"internal/agents"}, []string{"streams", "recovery", "client", "actors", "internal/approval/policy", "github.com/nats-io"}, nil},
		{"edges use Belay only through client", []string{"internal/edges", "chat", "internal/surface/commands"},
			[]string{"actors", "recovery", "streams", "internal/agents", "internal/identity/directory", "github.com/nats-io"}, nil},
		{"programs are wiring only", []string{"cmd"}, nil, []string{"internal/cli"}},
	}

	harness.DependOnSources()
	cmd := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	cmd.Dir = harness.Root()
	out, err := cmd.Output()
	harness.Must(t, err)
	checked := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		pkg := strings.TrimPrefix(words[0], module)
		if strings.HasSuffix(pkg, "test") {
			continue // a conformance suite runs the whole system
		}
		for _, path := range words[1:] {
			name, ours := strings.CutPrefix(path, module)
			if ours && within(name, "test") && !within(pkg, "test", "deploy") {
				t.Errorf("%s imports %s, which is for tests", pkg, name)
			}
			for _, rule := range rules {
				if !within(pkg, rule.packages...) {
					continue
				}
				checked[rule.why] = true
				if within(name, rule.never...) || ours && rule.only != nil && !within(name, rule.only...) {
					t.Errorf("%s imports %s, but %s", pkg, name, rule.why)
				}
			}
		}
	}
	if len(checked) != len(rules) {
		t.Errorf("only these rules matched a package: %v", checked)
	}
}
