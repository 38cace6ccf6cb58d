package actors_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// sweepLog is who has reported each sweep of each of two shards.
type sweepLog struct {
	mu      sync.Mutex
	byShard [2][]string
}

func (l *sweepLog) hear(s streams.Sweep) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byShard[s.Shard] = append(l.byShard[s.Shard], s.Owner)
}

// sole returns the owner that has made a shard's last three sweeps, if one has.
func (l *sweepLog) sole(shard int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.byShard[shard]
	if len(all) < 3 || len(slices.Compact(slices.Clone(all[len(all)-3:]))) > 1 {
		return ""
	}
	return all[len(all)-1]
}

func TestOneOwnerSweepsEachShardForAll(t *testing.T) {
	t.Parallel()
	r := rig.NewSharded(t, 2)
	js := jetStream(t, r)
	for shard := range 2 {
		inbox, err := js.Stream(t.Context(), fmt.Sprint("BELAY_INBOX_", shard))
		harness.Must(t, err)
		silent := inbox.CachedInfo().Config
		silent.RePublish = nil
		_, err = js.UpdateStream(t.Context(), silent)
		harness.Must(t, err)
	}
	// sendUnrung leaves it to the sweep to find a command for each session, and waits for them.
	sendUnrung := func(id string, sessions []*client.Session) {
		c := events.Command{Kind: events.KindOpen, InputID: id, By: r.Client.Principal(), Sent: time.Now()}
		c.Hash = c.ContentHash()
		for _, s := range sessions {
			data, err := json.Marshal(c)
			log, logErr := r.Store.LogOf(t.Context(), s.ID())
			harness.Must(t, errors.Join(err, logErr))
			_, err = js.Publish(t.Context(), "belay.in."+log.Name[len("BELAY_LOG_"):]+".default."+s.ID(), data)
			harness.Must(t, err)
		}
		for _, s := range sessions {
			_, err := s.Wait(harness.Context(t), id)
			harness.Must(t, err)
		}
	}

	var sweeps sweepLog
	_, err := r.Store.OnSweep("default", sweeps.hear)
	harness.Must(t, err)
	owners := map[string]*actors.Owner{}
	for range 3 {
		owner := r.Owner(actors.Config{TakeoverGrace: 2 * time.Second})
		owners[owner.ID()] = owner
	}
	harness.Eventually(t, "one sweeper for each shard", func() bool {
		return sweeps.sole(0) != "" && sweeps.sole(1) != ""
	})

	var sessions []*client.Session
	for i := range 18 {
		sessions = append(sessions, r.Session(fmt.Sprint("s", i)))
	}
	sendUnrung("with no holder", sessions)
	sendUnrung("with a holder", sessions)

	var sweeper string
	harness.Eventually(t, "the sweeper", func() bool {
		sweeper = sweeps.sole(0)
		return sweeper != ""
	})
	owners[sweeper].Kill()
	sendUnrung("after the sweeper has died", sessions)
}
