package access

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

// finds checks what a name means to someone.
func (w *world) finds(c *client.Client, name string, want *client.Session) {
	w.t.Helper()
	if s, err := c.Session(w.ctx, name); err != nil || s.ID() != want.ID() {
		w.t.Errorf("to %s, %q is not the session of %s: %v", c.Principal().User, name, want.Summary().Creator.User, err)
	}
}

func TestEachUserHasTheirOwnNames(t *testing.T) {
	w := newWorld(t, events.Driver)
	w.add("lee", events.Driver)
	lee := w.web.Client("lee")
	ann := w.add("ann", events.Driver)
	_, before := lee.Session(w.ctx, "demo")
	kims := w.open(w.kim, "demo")
	if _, after := lee.Session(w.ctx, "demo"); after == nil || after.Error() != before.Error() {
		t.Errorf("kim's session changed lee's error from %q to %q", before, after)
	}
	w.want(events.ErrNotFound, errOf(lee.Session(w.ctx, "kim/demo")))
	w.want(events.ErrInvalid, errOf(lee.Open(w.ctx, events.Spec{Name: "kim/demo"})))
	w.finds(w.Client, "demo", kims)

	lees := w.open(lee, "demo")
	w.finds(w.kim, "demo", kims)
	w.finds(lee, "demo", lees)
	w.finds(w.Client, "lee/demo", lees)
	_, err := w.Client.Open(w.ctx, events.Spec{Name: "demo"})
	w.want(events.ErrAmbiguous, err)
	for _, choice := range []string{`"kim/demo" (` + kims.ID(), `"lee/demo" (` + lees.ID()} {
		if err == nil || !strings.Contains(err.Error(), choice) {
			t.Errorf("the refusal lacks %s: %v", choice, err)
		}
	}
	if status, _ := w.get("admin", "/v1/sessions/kim%2Fdemo"); status != 200 {
		t.Errorf("a full name in a path gave %d", status)
	}

	// One's own comes first, and a shared one does not keep one from having one's own.
	w.configure(kims, events.Change{Share: []string{events.Everyone}})
	w.finds(lee, "demo", lees)
	w.finds(lee, "kim/demo", kims)
	w.finds(ann, "demo", kims)
	anns := w.open(ann, "ann/demo")
	w.finds(ann, "demo", anns)
	w.finds(ann, "feature/demo", w.open(ann, "feature/demo"))

	// A fork's name is its maker's.
	w.want(events.ErrExists, errOf(lees.Fork(w.ctx, "", "demo")))
	fork, err := w.open(w.Client, "kim/demo").Fork(w.ctx, "", "demo")
	w.must(err)
	w.finds(w.Client, "demo", fork)

	// Deleting frees one user's name, and a name's next user starts with none.
	w.control(w.open(w.Client, "kim/demo"), events.Command{Kind: events.KindDelete})
	w.want(events.ErrNotFound, errOf(w.kim.Session(w.ctx, "demo")))
	w.finds(lee, "demo", lees)
	w.must(w.Client.RemoveUser(w.ctx, "lee"))
	second := w.add("lee", events.Driver)
	w.want(events.ErrNotFound, errOf(second.Session(w.ctx, "demo")))
	seconds := w.open(second, "demo")
	w.finds(second, "lee/demo", seconds)
	w.want(events.ErrAmbiguous, errOf(w.Client.Session(w.ctx, "lee/demo")))
}

func TestNamesakesAreRestored(t *testing.T) {
	t.Parallel()
	const users = "[users.kim]\nrole = \"driver\"\n[users.lee]\nrole = \"driver\"\n"
	b := harness.Up(t, users)
	for _, user := range []string{"kim", "lee"} {
		b.Run("run", "--as", user, "-s", "demo", "from "+user).Want(0)
	}
	archive := filepath.Join(b.Dir, "backup")
	b.Run("backup", archive).Want(0)
	restored := harness.New(t, users)
	restored.Run("restore", archive).Want(0)
	restored.Start()
	restored.Run("sessions").Want(0, "kim/demo", "lee/demo")
	restored.Run("show", "demo").Want(1, `"kim/demo"`, `"lee/demo"`)
	restored.Run("show", "kim/demo").Want(0, "from kim")
	restored.Run("show", "demo", "--as", "lee").Want(0, "from lee")
}

func TestCreationsThatRaceMakeOneSessionForEachUser(t *testing.T) {
	w := newWorld(t, events.Driver)
	users := []*client.Client{w.kim, w.add("lee", events.Driver)}
	opened := make([]*client.Session, 12)
	failures := make([]error, len(opened))
	var racing sync.WaitGroup
	for i := range opened {
		racing.Go(func() { opened[i], failures[i] = users[i%2].Open(w.ctx, events.Spec{Name: "demo"}) })
	}
	racing.Wait()
	for i, s := range opened {
		w.must(failures[i])
		w.finds(users[i%2], "demo", s)
	}
	page, err := w.Client.List(w.ctx, client.Query{})
	if err != nil || len(page.Sessions) != 2 {
		t.Errorf("there are %d sessions: %v", len(page.Sessions), err)
	}
}

func TestANameFromAnEarlierReleaseKeepsItsMeaning(t *testing.T) {
	w := newWorld(t, events.Driver)
	// That release kept each name under this key alone.
	names := streams.NewBucket[events.Summary](w.Store, "names")
	first := events.Summary{ID: client.NewID(), Spec: events.Spec{Name: "nightly", Pool: "default", Creator: w.kim.Principal()}}
	w.must(errOf(names.Create(w.ctx, "nightly", first)))
	kims := w.open(w.kim, "nightly")
	if kims.ID() != first.ID {
		t.Fatal("kim got a new session")
	}
	lee := w.add("lee", events.Driver)
	w.finds(lee, "nightly", w.open(lee, "nightly"))
	w.finds(w.Client, "nightly", kims)
	w.finds(w.Client, "kim/nightly", kims)

	// After a rollback, it finds what this one has named.
	later := w.open(lee, "later")
	if e, err := names.Get(w.ctx, "later"); err != nil || e.Value.ID != later.ID() {
		t.Errorf("the earlier release would find %+v: %v", e, err)
	}
}
