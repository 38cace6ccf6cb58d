package index_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/rig/harness"
)

// reader words each item as "reset", "NAME STATUS" or "gone ID".
type reader struct {
	t      *testing.T
	next   func() (client.FeedItem, error, bool)
	stop   func()
	cursor string
}

func (w *world) read(c *client.Client, cursor string) *reader {
	r := &reader{t: w.t}
	r.next, r.stop = iter.Pull2(c.Feed(w.ctx, cursor))
	w.t.Cleanup(r.stop)
	return r
}

// until returns the items before the one that is wanted.
func (r *reader) until(want string) (before []string) {
	r.t.Helper()
	for {
		item, err, _ := r.next()
		if err != nil {
			r.t.Fatalf("waiting for %q after %q: %v", want, before, err)
		}
		r.cursor = item.Cursor
		got := "gone " + item.SessionID
		if item.Reset {
			got = "reset"
		} else if item.Session != nil {
			got = fmt.Sprint(item.Session.Name, " ", item.Session.Activity)
		}
		if got == want {
			return before
		}
		before = append(before, got)
	}
}

// overBoth runs a test with lee's client over NATS, and over HTTP.
func overBoth(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("nats", func(t *testing.T) { test(t, newWorld(t, actors.Config{})) })
	t.Run("http", func(t *testing.T) {
		w := newWorld(t, actors.Config{})
		w.lee = webtest.Start(t, w.Client, web.Start).Client("lee")
		test(t, w)
	})
}

func TestTheFeedHasOnlyWhatMayBeSeen(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		feed := w.read(w.lee, "")
		feed.until("reset")
		secret := w.open(w.kim, "secret", "ask")
		own := w.open(w.lee, "own", "ask")
		told := feed.until("own waiting")
		if slices.ContainsFunc(told, func(item string) bool { return item[:3] != "own" }) {
			t.Errorf("lee is told of %q", told)
		}

		w.must(secret.Configure(w.ctx, events.Change{Share: []string{"lee"}}))
		feed.until("secret waiting")
		w.must(secret.Configure(w.ctx, events.Change{Unshare: []string{"lee"}}))
		feed.until("gone " + secret.ID())
		w.must(secret.Answer(w.ctx, events.Answer{Verdict: events.Allow}))
		w.must(own.Answer(w.ctx, events.Answer{Verdict: events.Allow}))
		if told := feed.until("own idle"); slices.Contains(told, "secret idle") {
			t.Errorf("lee is still told of %q", told)
		}
		w.delete(own)
		feed.until("gone " + own.ID())

		harness.Must(t, w.Client.RemoveUser(w.ctx, "lee"))
		w.must(secret.Configure(w.ctx, events.Change{Share: []string{events.Everyone}}))
		item, err, _ := feed.next()
		if !errors.Is(err, events.ErrForbidden) && !errors.Is(err, events.ErrUnauthenticated) {
			t.Errorf("a removed user gets %+v, %v", item, err)
		}
	})
}

func TestTheFeedResumes(t *testing.T) {
	overBoth(t, func(t *testing.T, w *world) {
		feed := w.read(w.lee, "")
		feed.until("reset")
		doomed := w.open(w.lee, "doomed")
		w.open(w.lee, "told")
		feed.until("told idle")
		feed.stop()

		w.stop()
		w.delete(doomed)
		w.open(w.lee, "missed", "ask")
		w.start()
		w.wantList(w.lee, client.Query{}, "missed", "told")
		w.open(w.lee, "last")
		told := w.read(w.lee, feed.cursor).until("last idle")
		slices.Sort(told)
		if want := []string{"gone " + doomed.ID(), "missed waiting"}; !slices.Equal(told, want) {
			t.Errorf("the same index tells of %q; want %q", told, want)
		}

		// A new index cannot know what has gone.
		w.stop()
		indextest.Start(t, w.Connect(), "")
		elsewhere := w.read(w.lee, feed.cursor)
		elsewhere.until("reset")
		elsewhere.until("missed waiting")

		if _, err, _ := w.read(w.lee, "x.y").next(); !errors.Is(err, events.ErrInvalid) {
			t.Errorf("a bad cursor gets %v", err)
		}
	})
}

func TestTheFeedNarrowsWithARole(t *testing.T) {
	w := newWorld(t, actors.Config{})
	feed := w.read(w.User("ada", events.Admin), "")
	feed.until("reset")
	w.open(w.kim, "seen")
	feed.until("seen idle")

	harness.Must(t, w.Client.SetRole(w.ctx, "ada", events.Viewer))
	w.open(w.kim, "unseen")
	told := feed.until("reset")
	w.must(w.open(w.kim, "later").Configure(w.ctx, events.Change{Share: []string{"ada"}}))
	if told = append(told, feed.until("later idle")...); slices.Contains(told, "unseen idle") {
		t.Errorf("a former admin is told of %q", told)
	}
}
