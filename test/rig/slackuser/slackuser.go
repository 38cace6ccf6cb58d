// Package slackuser is a person who talks to a built Belay in direct messages, on a fake Slack.
package slackuser

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/rig/harness"
)

// User is kim, an approver.
type User struct {
	t       testing.TB
	slack   *fakeslack.Server
	account string
	place   chat.Place
}

// New starts a Slack with one user.
func New(t testing.TB) *User {
	slack := fakeslack.Start(t)
	account := slack.NewAccount("kim")
	return &User{t: t, slack: slack, account: account, place: slack.DirectWith(account)}
}

// Config is the TOML for that Slack and that user.
func (u *User) Config() string {
	return fmt.Sprintf("%s\n[users.kim]\nrole = \"approver\"\nslack = %q\n", u.slack.Config(), u.account)
}

// Say sends a message, once an edge is listening.
func (u *User) Say(text string) {
	u.t.Helper()
	harness.Eventually(u.t, "the edge to connect", func() bool { return u.slack.Connections() > 0 })
	u.slack.Say(u.account, u.place, chattest.Said{Text: text})
}

// See waits for a message that has all the texts, and returns the latest such.
func (u *User) See(texts ...string) (found chattest.Shown) {
	u.t.Helper()
	defer func() {
		if found.ID == "" {
			u.t.Logf("the chat shows %+v", u.slack.Shown(u.place))
		}
	}()
	harness.Eventually(u.t, "a message with "+strings.Join(texts, " and "), func() bool {
		for _, m := range u.slack.Shown(u.place) {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(m.Text, text) }) {
				found = m
			}
		}
		return found.ID != ""
	})
	return found
}

// File waits for a file with a name, and returns its content.
func (u *User) File(name string) (data []byte) {
	u.t.Helper()
	harness.Eventually(u.t, "the file "+name, func() bool {
		for _, m := range u.slack.Shown(u.place) {
			if i := slices.IndexFunc(m.Files, func(f chat.File) bool { return f.Name == name }); i >= 0 {
				data = m.Files[i].Data
			}
		}
		return data != nil
	})
	return data
}

// Press presses a message's button.
func (u *User) Press(m chattest.Shown, label string) {
	u.t.Helper()
	i := slices.IndexFunc(m.Buttons, func(b chat.Button) bool { return b.Label == label })
	if i < 0 {
		u.t.Fatalf("there is no button %q on %+v", label, m)
	}
	u.slack.Press(u.account, u.place, m.ID, m.Buttons[i].Data)
}

// Session waits for a Belay to have a session, and returns its latest.
func (u *User) Session(b *harness.Belay) *client.Session {
	u.t.Helper()
	ctx := harness.Context(u.t)
	c := b.Client()
	var page client.Page
	harness.Eventually(u.t, "a session", func() bool {
		page, _ = c.List(ctx, client.Query{})
		return len(page.Sessions) > 0
	})
	s, err := c.Session(ctx, page.Sessions[0].ID)
	harness.Must(u.t, err)
	return s
}
