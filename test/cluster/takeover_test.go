package cluster

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

var takeover = flag.Int("takeover", 0, "run TestTakeover with this many `sessions`, on a quiet machine")

// TestTakeover kills an owner whose sessions each have a turn waiting at its
// gate and two prompts queued, and times the one other owner's adoptions. Every
// setting is the default.
func TestTakeover(t *testing.T) {
	if *takeover == 0 {
		t.Skip("runs with -takeover 1000")
	}
	const target = 10 * time.Second
	p := newPool(t, testbed.Start(t, 4<<30), "default")
	victim, sessions := p.owner(""), make([]*client.Session, *takeover)
	each := func(do func(i int)) {
		const workers = 16
		var wg sync.WaitGroup
		for first := range workers {
			wg.Go(func() {
				for i := first; i < len(sessions); i += workers {
					do(i)
				}
			})
		}
		if wg.Wait(); t.Failed() {
			t.FailNow()
		}
	}
	each(func(i int) {
		sessions[i] = p.sessionOf("shell")
		p.ask(sessions[i], "echo 0")
		for n := range 2 {
			p.submit(sessions[i], fmt.Sprint("echo ", n+1))
		}
	})
	heir, started := p.owner(""), time.Now()
	// An owner judges others' silence only once it has itself been well for the grace period.
	harness.Eventually(t, "the heir to settle in", func() bool { return time.Since(started) > 6*time.Second })
	if held := metric(victim, "belay_turns_running"); held != len(sessions) {
		t.Fatalf("the owner runs %d turns", held)
	}

	killed := time.Now()
	victim.Kill()
	// The counter rises when a runner has answered its new owner.
	harness.Eventually(t, "the first adoption", func() bool { return metric(heir, "belay_adoptions_total") > 0 })
	first := time.Since(killed)
	harness.Eventually(t, "every adoption", func() bool { return metric(heir, "belay_adoptions_total") == len(sessions) })
	last := time.Since(killed)
	t.Logf("%d sessions: the first turn was adopted %.2f s after kill -9, and the last after %.2f s", len(sessions), first.Seconds(), last.Seconds())
	if last > target {
		t.Errorf("the target is %s", target)
	}
	each(func(i int) {
		harness.Until(t, sessions[i], "the same gate and the whole queue", func(s *events.State) bool {
			_, open := s.Gate("g1-1")
			return s.Epoch == 2 && open && len(s.Queue) == 2
		})
		p.allow(sessions[i])
		p.wait(sessions[i], "echo 0", events.Completed)
	})
}
