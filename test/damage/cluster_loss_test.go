//go:build interop

package damage

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/server/localcluster"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// whileNodesAreDown stops every node, and starts them all again afterwards.
func (m *team) whileNodesAreDown(do func()) {
	for _, node := range m.Servers {
		node.Kill()
	}
	do()
	for _, node := range m.Servers {
		node.Start()
	}
	for _, node := range m.Servers {
		node.Ready()
	}
}

// Every node loses the same writes, as after a power cut on disks that do not honour a sync.
func TestALossOnEveryNodeStopsOwnersAndEdges(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	edge := m.Edge("edge", "", "web")
	edge.Ready()
	token := m.createToken()
	m.work(0)
	old := t.TempDir()
	image := func(node int) string { return filepath.Join(old, fmt.Sprint(node)) }
	m.whileNodesAreDown(func() {
		for node := range m.Servers {
			harness.Must(t, os.CopyFS(image(node), os.DirFS(m.StoreDir(node))))
		}
	})
	m.owner.Ready()
	harness.Must(t, m.client.RevokeToken(harness.Context(t), token))
	m.work(1)
	m.awaitLedger()

	groups := map[string]string{}
	for _, name := range []string{"BELAY_LOG", "BELAY_KV"} {
		stream, err := m.JetStream.Stream(t.Context(), name)
		harness.Must(t, err)
		groups[name] = stream.CachedInfo().Cluster.RaftGroup
	}
	// The inbox keeps its commands, so an owner that went on would run them again.
	m.whileNodesAreDown(func() {
		for node := range m.Servers {
			for stream, group := range groups {
				raft := filepath.Join(m.StoreDir(node), "jetstream", "SYS", "_js_", group)
				for _, path := range []string{m.folder(node, stream).Path, raft} {
					harness.Must(t, os.RemoveAll(path))
					harness.Must(t, os.CopyFS(path, os.DirFS(image(node)+strings.TrimPrefix(path, m.StoreDir(node)))))
				}
			}
		}
	})
	for _, program := range []*testbed.Program{m.owner, edge} {
		if status := program.Process().Wait(); status != 1 || !strings.Contains(program.Log(), "the store is damaged") {
			t.Fatalf("%s exited with %d:\n%s", program.Name, status, program.Log())
		}
		program.Start()
	}
	harness.Eventually(t, "the owner to say what is missing", func() bool {
		status, body := m.owner.Get("/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, "BELAY_LOG") && strings.Contains(body, "BELAY_KV")
	})
	var tools []*harness.Process
	for _, command := range [][]string{{"verify"}, {"backup", "damaged.bak"}, {"doctor", "--no-prompt"}} {
		tools = append(tools, m.tools.Spawn(append([]string{"--config", m.Direct(localcluster.Edge).Path}, command...)...))
	}
	for _, tool := range tools {
		tool.Result().Want(1, "BELAY_LOG", "belay repair")
	}

	m.belay("repair").Want(0, "is repaired", "Every token")
	m.owner.Ready()
	edge.Ready()
	m.work(2)
	m.checkNothingTwice()
	m.belay("verify").Want(0, "0 faults")
}
