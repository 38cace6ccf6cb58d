package chatio_test

import (
	"sync"
	"testing"

	"github.com/belay/belay/chat/chattest"
)

// The suites mostly wait, so they all run at once, whatever -parallel is.
func TestConformance(t *testing.T) {
	t.Parallel()
	var suites sync.WaitGroup
	for name, start := range services {
		suites.Go(func() {
			t.Run(name, func(t *testing.T) { chattest.Run(t, func(t *testing.T) chattest.Service { return start(t) }) })
		})
	}
	suites.Wait()
}
