//go:build interop

package damage

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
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

func TestTheReleaseOpensAStoreThatWasKilledAmongBatches(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	c := b.Client()
	var witnesses []*witness
	for i := range 100 {
		witnesses = append(witnesses, &witness{session: open(t, c, fmt.Sprint("s", i))})
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var load sync.WaitGroup
	var accepted atomic.Int64
	for _, w := range witnesses {
		load.Go(func() { w.send(ctx, &accepted) })
	}
	harness.Eventually(t, "batches", func() bool {
		return countBatched(t, blocks.FolderOf(b.Data, "BELAY_LOG")) > 0 &&
			countBatched(t, blocks.FolderOf(b.Data, "BELAY_INBOX")) > 0
	})
	b.Up.Kill()
	cancel()
	load.Wait()

	release := *b
	release.Program = testbed.BuildRelease(t).Belay
	release.Start()
	checkWitnesses(t, c, witnesses)
	release.Run("run", "--session", "s0", "hello").Want(0, "echo: hello")
	release.Run("verify").Want(0, "0 faults")
	release.Up.Stop()
	b.Run("verify").Want(0, "0 faults")
}
