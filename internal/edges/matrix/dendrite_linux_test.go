//go:build interop

package matrix_test

import (
	"testing"

	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/dendrite"
)

func TestConformanceOnDendrite(t *testing.T) {
	if !realagents.Isolate(t) {
		return
	}
	server := dendrite.Start(t)
	chattest.Run(t, func(t *testing.T) chattest.Service { return server.NewService(t) })
}
