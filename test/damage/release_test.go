//go:build interop

package damage

import (
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// The release keeps no ledger, and knows nothing of the one that it finds.
func TestASpellUnderTheReleaseIsNoDamage(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	release := *b
	release.Program = testbed.BuildRelease(t).Belay
	startReleased := func() {
		release.Start()
		b.Up = release.Up
	}

	startReleased()
	release.Run("run", "--session", "old", "first").Want(0)
	b.Up.Kill()
	for _, crash := range []bool{true, false} {
		stop := func() {
			if crash {
				b.Up.Kill()
			} else {
				b.Up.Stop()
			}
		}
		b.Start()
		c := b.Client()
		large := open(t, c, "large")
		complete(t, large, "whole blocks", client.File{Name: "f", Data: noise(20 << 20)})
		complete(t, open(t, c, "old"), client.NewID(), attachment)
		awaitLedger(t, b)
		stop()

		startReleased()
		control(t, large, events.Command{Kind: events.KindDelete})
		harness.Eventually(t, "the erasure", func() bool {
			page, err := c.List(t.Context(), client.Query{})
			return err == nil && len(page.Sessions) == 1
		})
		release.Run("run", "--session", "old", "again").Want(0)
		stop()
		b.Run("verify").Want(0, "0 faults")
	}

	// A repaired store can be rolled back too.
	flipIn(t, logBlock(t, b), "echo: first")
	b.Run("repair").Want(0, "is repaired")
	startReleased()
	release.Run("run", "--session", "old", "last").Want(0, "echo: last")
	b.Crash()
	b.Run("verify").Want(0, "0 faults")
}
