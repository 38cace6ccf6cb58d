//go:build interop

package web

import (
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/test/rig/harness"
)

func offersFollowRights(t *testing.T, o *office) {
	pia := o.stage.User("pia", events.Approver)
	o.stage.User("rex", events.Approver)
	o.stage.User("out", events.Driver)
	o.stage.Owner(actors.Config{
		Pool: "reviewed", Users: []string{"pia"}, Reviewers: []string{"rex"}, Policy: policy.Policy{SeparateApprover: true},
	})
	session, err := pia.Open(t.Context(), events.Spec{Name: "release", Pool: "reviewed"})
	harness.Must(t, err)
	o.share(session, "out")

	// A review appears on a page that is already open.
	o.phone()
	o.signIn(o.tab, "rex")
	o.visit("/waiting")
	o.shows(".empty", "Nothing is waiting")
	o.stage.submit(session, "[ask] make deploy")
	o.shows(".to-review", "pia")
	o.reads(".to-review blockquote", "[ask] make deploy")
	o.count(".to-review :is(a, select)", 0)
	o.shoot("review")
	o.press(".allow")
	o.count(".to-review", 0)

	o.signIn(o.tab, "pia")
	o.watch(session)
	o.stage.submit(session, "[ask] make clean")
	o.shows(".gate", "who did not prompt this turn: admin or rex.")
	o.count(".gate .allow", 0)
	o.shoot("own-turn")
	o.press(".deny")
	o.count(".gate", 0)

	o.signIn(o.tab, "out")
	o.watch(session)
	o.shows(".barred", "out is not among them")
	o.shoot("barred")
}
