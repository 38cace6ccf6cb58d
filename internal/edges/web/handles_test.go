package web

import (
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestAKeptHandleOutlivesNoRight(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, rig.Up(t)), harness.Context(t)
	s.User("kim", events.Viewer)
	s.User("lee", events.Admin)
	kim, lee, session := s.caller(t, "kim"), s.caller(t, "lee"), s.Session("s")
	change := func(c events.Change) {
		_, err := session.Configure(ctx, c)
		harness.Must(t, err)
	}
	input := s.run(t, "s", "private").InputID
	reads := func(c caller, status int) {
		t.Helper()
		for _, path := range []string{"", "/receipts/" + input} {
			c.do("GET /v1/sessions/"+session.ID()+path, "").want(status)
		}
	}

	reads(lee, 200)
	reads(kim, 403)
	change(events.Change{Share: []string{"kim"}})
	reads(kim, 200)
	change(events.Change{Unshare: []string{"kim"}})
	reads(kim, 403)
	harness.Must(t, s.Client.SetRole(ctx, "lee", events.Viewer))
	reads(lee, 403)
}
