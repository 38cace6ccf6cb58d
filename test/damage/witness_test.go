//go:build interop

package damage

import (
	"bytes"
	"context"
	"os"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/test/rig/harness"
)

// witness is what one session's sender was told, and its viewer shown.
type witness struct {
	session  *client.Session
	accepted []string // input ids
	shown    string   // the hash of the last commit, which covers all before it
}

// send stores commands that need no agent, so that many sessions are cheap.
func (w *witness) send(ctx context.Context, accepted *atomic.Int64) {
	for ctx.Err() == nil {
		id := client.NewID()
		if _, err := w.session.Post(ctx, events.Command{Kind: events.KindOpen, InputID: id}); err == nil {
			w.accepted = append(w.accepted, id)
			accepted.Add(1)
			_, _ = w.session.Wait(ctx, id) // which only sets the pace
		}
	}
}

func (w *witness) watch(ctx context.Context) {
	f, err := w.session.Follow(ctx)
	if err != nil {
		return // the power has gone already
	}
	defer f.Close()
	for ; err == nil; _, err = f.Next(ctx) {
		w.shown = f.State().Head
	}
}

func checkWitnesses(t *testing.T, c *client.Client, witnesses []*witness) {
	ctx := harness.Context(t)
	for _, w := range witnesses {
		if n := len(w.accepted); n > 0 {
			if _, err := w.session.Wait(ctx, w.accepted[n-1]); err != nil {
				t.Fatalf("the last input that %s accepted: %v", w.session.ID(), err)
			}
		}
	}
	stored := map[string]bool{"": true} // hashes and input ids
	for data, err := range c.Commits(ctx, "", nil) {
		harness.Must(t, err)
		commit, err := events.DecodeCommit(data)
		harness.Must(t, err)
		stored[commit.Hash] = true
		for _, e := range commit.Events {
			if ending, ok := e.Ending(); ok {
				stored[ending.InputID] = true
			}
		}
	}
	for _, w := range witnesses {
		for _, told := range append(w.accepted, w.shown) {
			if !stored[told] {
				t.Fatalf("session %s has lost %s", w.session.ID(), told)
			}
		}
	}
}

func countBatched(t *testing.T, folder blocks.Folder) (count int) {
	all, err := folder.Blocks()
	harness.Must(t, err)
	for _, block := range all {
		data, err := os.ReadFile(block.Path)
		harness.Must(t, err)
		count += bytes.Count(data, []byte("Nats-Batch-Id"))
	}
	return count
}
