package client_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func opening(w *world) {
	for _, name := range awkward {
		s := try(w.c.Open(w.ctx, events.Spec{Name: name, OnLost: events.OnLostDiscard})).must(w)
		w.check(s.Summary().Name == name && s.Summary().Creator == w.c.Principal() && s.Summary().OnLost == events.OnLostDiscard, "its spec", s.Summary())
		w.check(try(w.c.Open(w.ctx, events.Spec{Name: name})).must(w).ID() == s.ID(), "the same session again")
		w.check(try(w.c.Session(w.ctx, name)).must(w).ID() == s.ID(), "it by name")
		w.check(try(w.c.Session(w.ctx, s.ID())).must(w).Summary().Name == name, "it by id")
	}
	keyed := func() string { return try(w.c.Open(w.ctx, events.Spec{Key: "k"})).must(w).ID() }
	w.check(len(slices.Compact([]string{keyed(), keyed()})) == 1, "one session for a key")
	w.check(len(slices.Compact([]string{w.session().ID(), w.session().ID()})) == 2, "a new session without a name")
	try(w.c.Session(w.ctx, "absent")).fails(w, events.ErrNotFound)

	s := try(w.c.Open(w.ctx, events.Spec{Agent: "absent"})).must(w)
	r := try(s.Run(w.ctx, client.Input{Text: "hi"})).must(w)
	w.check(r.Code == events.ErrUnknownAgent.Code, "a refusal for the agent", r)
}

func listing(w *world) {
	var s *client.Session
	for i := range 5 {
		s = try(w.c.Open(w.ctx, events.Spec{Name: fmt.Sprint("Listed & ", i)})).must(w)
	}
	names := func(q client.Query) (all []string) {
		for q.Limit = 2; ; {
			page := try(w.c.List(w.ctx, q)).must(w)
			for _, s := range page.Sessions {
				all = append(all, s.Name)
			}
			if q.Cursor = page.Next; q.Cursor == "" {
				return all
			}
		}
	}
	all := names(client.Query{})
	w.check(len(all) == 5 && all[0] == "Listed & 4" && all[4] == "Listed & 0", "only its own, newest first", all)
	w.check(slices.Equal(names(client.Query{Search: "listed & 3"}), all[1:2]), "one found")
	w.check(names(client.Query{Workspace: "/absent"}) == nil, "none elsewhere")
	w.check(names(client.Query{Before: time.Now().Add(-time.Hour)}) == nil && len(names(client.Query{Before: time.Now().Add(time.Hour)})) == 5, "only those last active before a time")
	try(s.Configure(w.ctx, events.Change{Archived: new(true)})).must(w)
	harness.Eventually(w, "the archived one only if asked for", func() bool {
		return len(names(client.Query{})) == 4 && len(names(client.Query{Archived: true})) == 5
	})
	try(w.c.List(w.ctx, client.Query{Cursor: "x"})).fails(w, events.ErrInvalid)
	alone := try(w.c.Open(w.ctx, events.Spec{OwnFolder: true, Unattended: true})).must(w)
	w.check(alone.Summary().OwnFolder && alone.Summary().Unattended, "the whole of a spec kept", alone.Summary())
}

// seqs reads until the stream ends, or through a seq.
func (w *world) seqs(stream iter.Seq2[events.Event, error], through uint64) (all []uint64) {
	for e, err := range stream {
		w.ok(err)
		if all = append(all, e.Seq); e.Seq == through {
			break
		}
	}
	return all
}

func following(w *world) {
	s := w.session()
	f := try(s.Follow(w.ctx)).must(w)
	defer f.Close()
	over, cancel := context.WithCancel(w.ctx)
	cancel()
	try(f.Next(over)).fails(w, context.Canceled)

	w.submit(s, "a", "[slow 20 5]")
	var text string
	var seen []uint64
	for ended := false; !ended; {
		u := try(f.Next(w.ctx)).must(w)
		seen = append(seen, u.Event.Seq)
		w.check(u.Event.Seq == uint64(len(seen)) && f.State().Seq == u.Event.Seq, "each event in order", seen)
		if turn := f.State().Turn; turn != nil {
			text = turn.Reply()
		}
		_, ended = u.Event.Turn()
	}
	w.check(text == fakeagent.Chunks(20), "the streamed text in the state", text)
	last := seen[len(seen)-1]
	w.check(slices.Equal(w.seqs(s.Events(w.ctx, 0), 0)[:len(seen)], seen), "the same events from the log")
	w.check(slices.Equal(w.seqs(s.Events(w.ctx, 3), last), seen[3:]), "those after a seq")

	w.submit(s, "b", "more")
	live := w.seqs(s.Stream(w.ctx, last-1), last+3)
	w.check(slices.Equal(live, []uint64{last, last + 1, last + 2, last + 3}), "old events and then new", live)
}

func paging(w *world) {
	s := w.session()
	w.check(len(try(s.History(w.ctx, "", 2)).must(w).Turns) == 0, "no turns yet")
	for i := range 5 {
		w.run(s, fmt.Sprint(i))
	}
	var replies []string
	for page := (client.History{}); len(replies) == 0 || page.Older != ""; {
		page = try(s.History(w.ctx, page.Older, 2)).must(w)
		w.check(len(page.Turns) <= 2, "a short page", page)
		for _, turn := range slices.Backward(page.Turns) {
			replies = append(replies, turn.Reply())
		}
	}
	w.check(slices.Equal(replies, []string{"echo: 4", "echo: 3", "echo: 2", "echo: 1", "echo: 0"}), "every turn once", replies)
}

func privacy(w *world) {
	s, guest := try(w.c.Open(w.ctx, events.Spec{Name: "private"})).must(w), w.user("guest", events.Approver)
	file := try(s.Upload(w.ctx, client.File{Data: []byte("secret")})).must(w)
	try(guest.Session(w.ctx, s.ID())).fails(w, events.ErrForbidden)
	try(guest.Session(w.ctx, "private")).fails(w, events.ErrNotFound)
	theirs := w.share(s, guest)
	f := try(theirs.Follow(w.ctx)).must(w)
	defer f.Close()
	w.submit(theirs, "theirs", "hi")
	try(f.Next(w.ctx)).must(w)

	unshared := try(s.Configure(w.ctx, events.Change{Unshare: []string{guest.Principal().User}})).must(w)
	w.run(s, "secret")
	for u, err := (client.Update{}), error(nil); err == nil; u, err = f.Next(w.ctx) {
		w.check(u.Event.Seq < unshared.Seq, "nothing after the unsharing", u)
	}
	try(f.Next(w.ctx)).fails(w, events.ErrForbidden)
	try(theirs.State(w.ctx)).fails(w, events.ErrForbidden)
	try(theirs.History(w.ctx, "", 1)).fails(w, events.ErrForbidden)
	try(theirs.Receipt(w.ctx, "theirs")).fails(w, events.ErrForbidden)
	try(theirs.Blob(w.ctx, file.Blob)).fails(w, events.ErrForbidden)
	try(theirs.Submit(w.ctx, client.Input{Text: "hi"})).fails(w, events.ErrForbidden)
	next, stop := iter.Pull2(theirs.Events(w.ctx, 0))
	defer stop()
	e, err, _ := next()
	try(e, err).fails(w, events.ErrForbidden)
	w.check(len(try(guest.List(w.ctx, client.Query{})).must(w).Sessions) == 0, "it gone from their list")
}

func viewing(w *world) {
	s, viewer := w.session(), w.user("viewer", events.Viewer)
	theirs := w.share(s, viewer)
	w.run(s, "hi")
	w.check(try(theirs.State(w.ctx)).must(w).Generation == 1, "a viewer to read")
	try(theirs.Control(w.ctx, events.Command{Kind: events.KindOpen})).must(w)
	try(viewer.Open(w.ctx, events.Spec{})).fails(w, events.ErrForbidden)
	try(theirs.Upload(w.ctx, client.File{Data: []byte("x")})).fails(w, events.ErrForbidden)
	try(theirs.Configure(w.ctx, events.Change{Title: "mine"})).fails(w, events.ErrForbidden)
	// The HTTP edge refuses this before it is stored, and an owner refuses it afterwards.
	r, err := theirs.Run(w.ctx, client.Input{Text: "hi"})
	try(r, cmp.Or(err, r.Err())).fails(w, events.ErrForbidden)
}
