package cluster

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// load keeps turns running on a cluster of its own. Its two owners have
// the default grace, and every turn must run once and complete.
type load struct {
	*pool
	programs []*testbed.Program // the owners
	turns    atomic.Int64
}

// underLoad calls disturb once turns are ending, and checks that they still end after it.
func underLoad(t *testing.T, disturb func(*load)) {
	l := &load{pool: newPool(t, testbed.Start(t, 1<<30), "default")}
	l.programs = []*testbed.Program{l.owner(""), l.owner("")}

	var senders sync.WaitGroup
	var stop atomic.Bool
	defer senders.Wait()
	defer stop.Store(true)
	for i := range 4 {
		s := l.session()
		senders.Go(func() {
			for n := 0; !stop.Load(); n++ {
				text := fmt.Sprintf("[slow 3 200] %d.%d", i, n)
				if l.run(s, text); len(l.prompts(text)) != 1 {
					t.Errorf("%q ran %d times", text, len(l.prompts(text)))
				}
				l.turns.Add(1)
			}
		})
	}
	l.atWork()
	disturb(l)
	l.atWork()
}

// atWork waits for five more turns to end.
func (l *load) atWork() {
	l.Helper()
	goal := l.turns.Load() + 5
	harness.Eventually(l, "turns to end", func() bool { return l.turns.Load() >= goal || l.Failed() })
}

// lasting opens two turns that must last, with no change of owner, until finish is called.
func (l *load) lasting() (finish func()) {
	sessions := []*client.Session{l.session(), l.session()}
	for _, s := range sessions {
		l.ask(s, "[ask] lasting")
	}
	return func() {
		for _, s := range sessions {
			l.allow(s)
			if r := l.wait(s, "[ask] lasting", events.Completed); r.Epoch != 1 {
				l.Errorf("got %+v", r)
			}
		}
	}
}

func testRollingRestart(l *load) {
	for _, owner := range l.programs {
		if status := owner.Stop(); status != 0 {
			l.Errorf("%s exited with %d", owner.Name, status)
		}
		owner.Start()
		owner.Ready()
	}
	finish := l.lasting()
	for _, node := range l.c.Servers {
		node.Stop()
		node.Start()
		node.Ready()
	}
	finish()
}

func testKilledNodes(l *load) {
	finish := l.lasting()
	for i, node := range l.c.Servers {
		node.Kill()
		l.atWork()
		if i == 0 {
			// Its disk is replaced too. The later kills leave it one of only two copies.
			harness.Must(l, os.RemoveAll(l.c.StoreDir(i)))
		}
		node.Start()
		node.Ready()
	}
	finish()
}
