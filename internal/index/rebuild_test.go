package index_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

// answers is what each user is told.
func (w *world) answers() map[string]any {
	all := map[string]any{}
	for _, c := range []*client.Client{w.Client, w.kim, w.lee} {
		user := c.Principal().User
		for _, text := range []string{"it", "stressed", "alpha omega", "deploy", "rate limit"} {
			all[user+" finds "+text] = w.hits(c, text)
		}
		for _, q := range []client.Query{{Limit: 2}, {Waiting: true}, {OnlyArchived: true}, {Search: "it"}} {
			all[fmt.Sprint(user, " lists ", q)] = w.sessions(c, q)
		}
		spending, err := c.Spending(w.ctx, client.SpendingQuery{})
		harness.Must(w.t, err)
		all[user+" spends"] = spending
	}
	return all
}

func TestLosingTheIndexChangesNoAnswer(t *testing.T) {
	w := newWorld(t, actors.Config{})
	// The first index reads each log a little at a time, as it grows.
	for i, text := range []string{"say desserts", "edit it", "use 7", "long alpha it", "edit it", "ask for it"} {
		s := w.open([]*client.Client{w.kim, w.lee}[i%2], fmt.Sprint("s", i%4), text)
		w.must(s.Configure(w.ctx, events.Change{Share: []string{"lee"}, Archived: new(i == 2)}))
		w.hits(w.Client, "it")
	}
	w.delete(w.open(w.kim, "gone", "edit it"))
	want := w.answers()
	for _, s := range w.sessions(w.Client, client.Query{Archived: true}) {
		state, err := w.Session(s.Name).State(w.ctx)
		harness.Must(t, err)
		if diff := cmp.Diff(state.Summary(), s); diff != "" {
			t.Errorf("the summary is not the log's:\n%s", diff)
		}
	}

	for name, lose := range map[string]func(){
		"a restart": w.stop,
		"deleting it": func() {
			w.stop()
			harness.Must(t, os.RemoveAll(filepath.Dir(w.path)))
		},
		"spoiling it": func() {
			w.stop()
			harness.Must(t, os.WriteFile(w.path, bytes.Repeat([]byte("junk"), 4096), 0o600))
		},
	} {
		lose()
		w.start()
		if diff := cmp.Diff(want, w.answers()); diff != "" {
			t.Errorf("after %s:\n%s", name, diff)
		}
	}
}

func TestAFileThatIsInUseIsLeftAlone(t *testing.T) {
	w := newWorld(t, actors.Config{})
	w.open(w.kim, "a", "hello")
	w.wantHits(w.kim, "hello", "a/1")

	// A client on the connection of an index asks that one.
	nc := w.Connect()
	indextest.Start(t, nc, w.path)
	second, err := client.New(nc, client.Options{})
	harness.Must(t, err)
	defer second.Close()
	w.wantHits(second, "hello", "a/1")
	if !w.holds("hello") {
		t.Error("the second index has removed the first one's file")
	}
}

// holds reports whether any file of the index has some bytes.
func (w *world) holds(text string) bool {
	entries, err := os.ReadDir(filepath.Dir(w.path))
	harness.Must(w.t, err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(filepath.Dir(w.path), entry.Name()))
		harness.Must(w.t, err)
		if bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

func TestADeletedSessionLeavesNoBytes(t *testing.T) {
	w := newWorld(t, actors.Config{})
	// Each marker begins with its own letter, since FTS5 leaves out what a term shares with the one before.
	marker := func(i int) string { return fmt.Sprintf("%cqzjxkvw%c", 'a'+i, 'a'+i) }
	var doomed []*client.Session
	for i := range 12 {
		w.open(w.kim, fmt.Sprint("kept", i), "edit it")
		doomed = append(doomed, w.open(w.kim, marker(i), "note "+marker(i), "hello "+marker(i)))
		w.hits(w.kim, marker(i))
	}
	w.open(w.kim, marker(0), "long "+marker(0))
	w.hits(w.kim, "omega")

	deleteAndCheck := func(from, to int, then func()) {
		t.Helper()
		for i := from; i < to; i++ {
			if !w.holds(marker(i)) {
				t.Fatalf("the index never had %s", marker(i))
			}
			w.delete(doomed[i])
		}
		then()
		for i := from; i < to; i++ {
			harness.Eventually(t, "the bytes to go", func() bool { return !w.holds(marker(i)[1:]) })
			w.wantHits(w.Client, marker(i))
		}
	}
	deleteAndCheck(0, 6, func() {})
	// An index that was not running finds out by itself, with no question asked.
	w.stop()
	deleteAndCheck(6, 12, w.start)
	if w.holds("filler") || len(w.hits(w.kim, "ratelimit")) != 12 {
		t.Error("it has kept a deleted reply, or lost a turn of another session")
	}
}

func TestASessionThatCouldNotBeCreatedLeavesTheIndex(t *testing.T) {
	w := newWorld(t, actors.Config{})
	s, err := w.kim.Open(w.ctx, events.Spec{Name: "stillborn", Agent: "absent"})
	harness.Must(t, err)
	w.wantList(w.kim, client.Query{}, "stillborn")
	w.stop()
	w.must(s.Run(w.ctx, client.Input{Text: "hello"}))
	harness.Eventually(t, "its entry to go", func() bool {
		_, found, err := w.Store.Entry(w.ctx, s.ID())
		return err == nil && !found
	})
	w.start()
	harness.Eventually(t, "the bytes to go", func() bool { return !w.holds("stillborn") })
}

func TestARepairBeginsTheIndexAgain(t *testing.T) {
	w := newWorld(t, actors.Config{})
	s := w.open(w.kim, "a", "hello")
	w.wantHits(w.kim, "hello", "a/1")
	feed := w.read(w.kim, "")
	feed.until("reset")

	// A repair keeps the streams, rewrites what it must, and ends by noting its time.
	w.must(streams.NewBucket[time.Time](w.Store, "restores").Put(w.ctx, "last", 0, time.Now()))
	feed.until("reset")
	w.must(s.Run(w.ctx, client.Input{Text: "hello again"}))
	w.wantHits(w.kim, "hello", "a/2", "a/1")
}

func TestAnIndexOfAnotherStoreIsNotBelieved(t *testing.T) {
	w := newWorld(t, actors.Config{})
	w.open(w.kim, "a", "hello")
	w.wantHits(w.kim, "hello", "a/1")
	w.stop()

	other := newStore(t, actors.Config{})
	other.open(other.kim, "b", "hello", "hello")
	indextest.Start(t, other.Connect(), w.path)
	other.wantHits(other.Client, "hello", "b/2", "b/1")
	other.wantList(other.Client, client.Query{}, "b")
}
