package index_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestAListHasWhatWasJustDone(t *testing.T) {
	w := newWorld(t, actors.Config{})
	a := w.open(w.kim, "a", "hello")
	b := w.open(w.kim, "b", "hello")
	w.open(w.lee, "c")
	byOnes := client.Query{Limit: 1}
	w.wantList(w.kim, byOnes, "b", "a")
	w.wantList(w.Client, byOnes, "c", "b", "a")

	// The catalogue hears of none of this for seconds.
	w.open(w.kim, "a", "ask")
	w.wantList(w.kim, byOnes, "a", "b")
	w.wantList(w.kim, client.Query{Waiting: true}, "a")
	w.wantList(w.lee, client.Query{Waiting: true})
	w.must(a.Configure(w.ctx, events.Change{Title: "Über 100%", Share: []string{"lee"}}))
	w.wantList(w.lee, client.Query{Waiting: true, Search: "üBER 100%"}, "a")
	w.must(a.Answer(w.ctx, events.Answer{Verdict: events.Allow}))
	w.wantList(w.kim, client.Query{Waiting: true})
	w.must(a.Configure(w.ctx, events.Change{Unshare: []string{"lee"}}))
	w.wantList(w.lee, byOnes, "c")

	w.must(b.Configure(w.ctx, events.Change{Archived: new(true)}))
	w.wantList(w.kim, byOnes, "a")
	w.wantList(w.kim, client.Query{OnlyArchived: true}, "b")
	w.wantList(w.kim, client.Query{Search: strings.ToLower(a.ID())}, "a")
	w.wantList(w.kim, client.Query{Search: b.ID()[18:], Archived: true}, "b")
	w.wantList(w.kim, client.Query{Search: "_"})
}

func TestBookkeepingMovesNoSession(t *testing.T) {
	w := newWorld(t, actors.Config{ReleaseAfter: 50 * time.Millisecond, AgentIdle: 50 * time.Millisecond})
	old := w.open(w.kim, "old", "hello")
	before := w.sessions(w.kim, client.Query{})[0]
	released := func(s *events.State) bool { return s.Holder == "" }
	harness.Until(t, old, "the release", released)
	w.open(w.kim, "new", "hello")

	// A claim, a receipt and another release.
	w.must(old.Control(w.ctx, events.Command{Kind: events.KindOpen}))
	harness.Until(t, old, "the release", released)
	w.wantList(w.kim, client.Query{Limit: 1}, "new", "old")
	if after := w.sessions(w.kim, client.Query{})[1]; !after.Updated.Equal(before.Updated) || after.Seq <= before.Seq {
		t.Errorf("the session has gone from %+v to %+v", before, after)
	}
}

func TestAListGoesOnWhenItsIndexComesOrGoes(t *testing.T) {
	w := newWorld(t, actors.Config{})
	for _, name := range []string{"d", "c", "b", "a"} {
		w.open(w.kim, name)
	}
	first, err := w.kim.List(w.ctx, client.Query{Limit: 1})
	harness.Must(t, err)
	w.stop()
	w.wantList(w.kim, client.Query{Limit: 1, Cursor: first.Next}, "b", "c", "d")

	first, err = w.kim.List(w.ctx, client.Query{Limit: 2})
	harness.Must(t, err)
	w.start()
	w.wantList(w.kim, client.Query{Limit: 1, Cursor: first.Next}, "c", "d")

	w.stop()
	w.open(w.kim, "c", "ask")
	w.wantList(w.kim, client.Query{Waiting: true}, "c")
	if stalled, err := w.Client.Stalled(w.ctx); err != nil || len(stalled) != 1 {
		t.Errorf("with no index, %v wait: %v", stalled, err)
	}
}
