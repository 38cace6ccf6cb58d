package access

import (
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// TestAReusedNameInheritsNothing goes round twice, since the first user of a name has
// no id and later ones do. Each must have all that a user can, and none of the last's.
func TestAReusedNameInheritsNothing(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]func(*world){
		"removed and added": func(w *world) {
			w.must(w.Client.RemoveUser(w.ctx, "kim"))
			w.add("kim", events.Approver)
		},
		"after a crash, by the configuration": func(w *world) {
			w.removeAndCrash("kim")
			edited := events.User{Name: "kim", Role: events.Approver, Accounts: map[string]string{"other": client.NewID()}}
			w.must(directory.New(w.Store).Seed(w.ctx, []events.User{edited}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, events.Approver)
			shared := w.open(w.Client, "shared")
			for range 2 {
				// An edge may know no more than the name.
				kim := w.Client.As(events.Principal{User: "kim", Role: events.Approver, Via: "test"})
				keyed, err := w.web.Client("kim").Open(w.ctx, events.Spec{Key: "mine"})
				w.must(err)
				if r := w.run(keyed, "hello"); r.Generation != 1 {
					t.Errorf("kim's key led to a session that has had turns: %+v", r)
				}
				w.configure(shared, events.Change{Share: []string{"kim"}})
				w.run(w.open(kim, "shared"), "hello")

				own := w.open(kim, "")
				w.configure(own, events.Change{Mode: events.ModeAcceptEdits})
				w.submit(own, "first", "[ask] ls")
				w.allow(own, events.ScopeDir) // which it would not ask under the last kim's grant
				if w.asks(own, "[ask] ls") || w.asks(own, "[tool Edit edit "+w.Workspace+"/a] a") {
					t.Error("kim's own grant or mode does not count")
				}
				token := w.web.Token("kim")
				w.must(w.Client.SetRole(w.ctx, "kim", events.Approver))
				_, err = own.State(w.ctx)
				w.must(err) // an edit leaves a user who they were

				replace(w)

				_, _, err = w.Client.Authenticate(w.ctx, token)
				w.want(events.ErrUnauthenticated, err)
				_, err = own.State(w.ctx)
				w.want(events.ErrForbidden, err)
				harness.Eventually(t, "kim to have no session", func() bool {
					page, err := kim.List(w.ctx, client.Query{})
					w.must(err)
					return len(page.Sessions) == 0
				})
				for _, c := range []*client.Client{kim, w.web.Client("kim")} {
					for _, s := range []*client.Session{own, shared, keyed} {
						_, err := c.Session(w.ctx, s.ID())
						w.want(events.ErrForbidden, err)
					}
					if grants, err := c.DirectoryGrants(w.ctx); len(grants) > 0 || err != nil {
						t.Errorf("the new kim has the grants %+v, %v", grants, err)
					}
				}
			}
		})
	}
}

func TestACommandOnItsWayIsNotTheNextUsers(t *testing.T) {
	t.Parallel()
	w := &world{Rig: rig.New(t), t: t, ctx: harness.Context(t)}
	w.kim = w.add("kim", events.Admin)
	s := w.open(w.Client, "work")
	w.submit(w.open(w.kim, "work"), "pending", "rm everything")
	w.must(w.Client.RemoveUser(w.ctx, "kim"))
	w.add("kim", events.Admin)
	w.Owner(actors.Config{})
	r, err := s.Wait(w.ctx, "pending")
	w.must(err)
	w.want(events.ErrForbidden, r.Err())
}

func TestSharingWithARemovedUserIsRefused(t *testing.T) {
	w := newWorld(t, events.Driver)
	s, _ := w.shared()
	w.atRest("none")
	w.must(w.Client.RemoveUser(w.ctx, "kim"))
	harness.Until(t, s, "kim to leave the members", func(s *events.State) bool { return len(s.Settings.Members) == 0 })
	_, err := s.Configure(w.ctx, events.Change{Share: []string{"kim"}})
	w.want(events.ErrNotFound, err)
}

func TestAReusedNameAndAccountInheritNoChat(t *testing.T) {
	w := newWorld(t, events.Approver)
	phone := w.slack(chat.Options{})
	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", phone.account))
	phone.say("first")
	phone.see("echo: first")
	page, err := w.kim.List(w.ctx, client.Query{})
	w.must(err)
	old, err := w.Client.Session(w.ctx, page.Sessions[0].ID)
	w.must(err)
	unattached := w.open(w.kim, "unattached")
	w.run(unattached, "hello")
	w.atRest("slack")

	w.removeAndCrash("kim")
	w.add("kim", events.Approver)
	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", phone.account))

	// The direct messages are still a member of the old session.
	phone.say("[recall]")
	phone.see("Detached")
	w.run(old, secret)
	_, err = w.open(w.Client, "unattached").Submit(w.ctx, client.Input{Text: secret})
	w.must(err)
	w.atRest("slack")
	phone.wantCount(0, "recall:")
	phone.wantCount(0, secret)

	phone.say("second")
	phone.see("echo: second")
	phone.say("!status")
	phone.see("Creator")
}
