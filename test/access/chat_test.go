package access

import (
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestARemovedUsersCardsAreClosed(t *testing.T) {
	w := newWorld(t, events.Approver)
	phone := w.slack(chat.Options{NotifyAfter: time.Millisecond})
	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", phone.account))
	w.submit(w.open(w.kim, "work"), "first", "[ask] ls")
	phone.see("$ ls")

	w.must(w.Client.RemoveUser(w.ctx, "kim"))
	phone.see("no longer a user")
	s := w.open(w.Client, "work")
	w.allow(s, "")
	w.submit(s, "second", "[ask] "+secret)
	harness.Until(t, s, "the second turn's gate", func(s *events.State) bool { return s.Generation == 2 && len(s.Gates) == 1 })
	w.allow(s, "")
	w.atRest("slack")
	phone.wantCount(1, "no longer a user")
	phone.wantCount(0, secret)
	if slices.ContainsFunc(phone.Shown(phone.place), func(m chattest.Shown) bool { return len(m.Buttons) > 0 }) {
		t.Errorf("a card is still open: %+v", phone.Shown(phone.place))
	}
}

func TestNotificationsFollowAUsersAccount(t *testing.T) {
	w := newWorld(t, events.Approver)
	lost := w.slack(chat.Options{NotifyAfter: time.Millisecond})
	bought := lost
	bought.account = lost.NewAccount("kim2")
	bought.place = lost.DirectWith(bought.account)
	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", lost.account))
	s := w.open(w.kim, "work")
	w.submit(s, "first", "[ask] ls")
	lost.see("$ ls")

	w.must(w.Client.SetAccount(w.ctx, "kim", "slack", bought.account))
	w.allow(s, "")
	w.submit(s, "second", "[ask] "+secret)
	bought.see(secret)
	lost.wantCount(0, secret)
}

func TestLeavingAGroupEndsItsMembersThreads(t *testing.T) {
	w := newWorld(t, events.Viewer)
	phone := w.slack(chat.Options{Groups: map[string]events.Role{"S1": events.Driver}})
	phone.SetGroups(phone.account, "S1")
	phone.say("hello")
	phone.see("echo: hello")
	page, err := w.Client.List(w.ctx, client.Query{})
	w.must(err)
	s, err := w.Client.Session(w.ctx, page.Sessions[0].ID)
	w.must(err)
	w.atRest("slack")

	phone.SetGroups(phone.account)
	phone.restart() // or it would take half a minute to notice
	w.run(s, secret)
	phone.see("no longer in a group")
	w.atRest("slack")
	phone.wantCount(1, "Detached")
	phone.wantCount(0, secret)
}
