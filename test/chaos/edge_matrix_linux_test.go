//go:build interop

package chaos

import (
	"testing"

	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/dendrite"
)

// TestChatThreadsOnDendrite is [TestChatThreads] on a real Matrix homeserver.
func TestChatThreadsOnDendrite(t *testing.T) {
	if !realagents.Isolate(t) {
		return
	}
	server := dendrite.Start(t)
	killChatEdges(t, 6, 6, func(t testing.TB) []chatService {
		return []chatService{{fakeService: server.NewService(t), name: "matrix"}}
	})
}
