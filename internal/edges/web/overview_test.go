package web

import (
	"iter"
	"strconv"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestUnreadMarksAreEachUsers(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	ctx := harness.Context(t)
	s.User("lee", events.Viewer)
	session, err := s.User("kim", events.Approver).Open(ctx, events.Spec{})
	harness.Must(t, err)
	_, err = session.Configure(ctx, events.Change{Share: []string{"lee"}})
	harness.Must(t, err)
	path := "/v1/sessions/" + session.ID()
	kim, lee := s.caller(t, "kim"), s.caller(t, "lee")
	unread := func(who caller, want bool) {
		t.Helper()
		text := strconv.FormatBool(want)
		who.do("GET /v1/sessions", "").want(200, `sessions.#(id=="`+session.ID()+`").unread`, text)
		who.do("GET "+path, "").want(200, "unread", text)
		if got := who.do("GET /v1/overview", "").want(200).Get(`unread.#(id=="` + session.ID() + `")`); got.Exists() != want {
			t.Fatalf("the overview has %q", got.Raw)
		}
	}
	run := func(text string) {
		t.Helper()
		_, err := session.Run(ctx, client.Input{Text: text})
		harness.Must(t, err)
	}

	unread(kim, false)
	run("one")
	unread(kim, true)
	unread(lee, true)
	unread(s.admin, false) // it is not theirs, though they may see it
	kim.do("GET "+path+"/ending", "").want(200, "words.kind", "text")
	lee.do("POST "+path+"/read", "").want(200, "turn", "1")
	unread(lee, false)
	unread(kim, true)

	// A late mark clears nothing newer, and an early one nothing that is still to come.
	run("two")
	kim.do("POST "+path+"/read", `{"turn": 1}`).want(200, "turn", "1")
	unread(kim, true)
	_, err = session.Submit(ctx, client.Input{Text: "[ask] three"})
	harness.Must(t, err)
	harness.Gates(t, session, 1)
	kim.do("GET /v1/overview", "").want(200, "active.0.status", "waiting", "unread.#", "0")
	kim.do("POST "+path+"/read", `{"turn": 99}`).want(200, "turn", "2")
	kim.do("POST "+path+"/read", `{"turn": 1}`).want(200, "turn", "2")
	_, err = session.Answer(ctx, events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	harness.Turn(t, session, 3)
	unread(kim, true)

	// A schedule's session is the admins' to read.
	nightly, err := s.Client.As(events.Principal{User: "schedule:nightly", Role: events.Driver}).Open(ctx, events.Spec{})
	harness.Must(t, err)
	_, err = nightly.Run(ctx, client.Input{Text: "[fail] no"})
	harness.Must(t, err)
	s.admin.do("GET /v1/overview", "").want(200, "unread.#", "1", "unread.0.last_outcome", "failed")

	stored := func(user string) uint64 {
		turn, err := s.Store.LastRead(ctx, session.ID(), user)
		harness.Must(t, err)
		return turn
	}
	harness.Must(t, s.Client.RemoveUser(ctx, "lee"))
	if stored("lee") != 0 || stored("kim") != 2 {
		t.Errorf("after lee's removal the marks are %d and %d", stored("lee"), stored("kim"))
	}
	s.admin.do("DELETE "+path, "").want(200)
	harness.Eventually(t, "the marks to go with the session", func() bool { return stored("kim") == 0 })
}

func TestTheFeedTellsOfMarks(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	ctx := harness.Context(t)
	session := s.Session("s")
	next, stop := iter.Pull2(s.edge.Client(events.Operator).Feed(ctx, ""))
	defer stop()
	await := func(wanted func(client.FeedItem) bool) {
		t.Helper()
		for {
			item, err, _ := next()
			harness.Must(t, err)
			if wanted(item) {
				return
			}
		}
	}
	await(func(item client.FeedItem) bool { return item.Reset })
	_, err := session.Run(ctx, client.Input{Text: "one"})
	harness.Must(t, err)
	await(func(item client.FeedItem) bool { return item.Session != nil && item.Session.Unread })
	harness.Must(t, session.MarkRead(ctx, 0))
	await(func(item client.FeedItem) bool {
		return item.Session != nil && item.Session.LastOutcome == events.Completed && !item.Session.Unread
	})
}
