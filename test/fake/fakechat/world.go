// Package fakechat is what the fakes of Slack, Telegram and Discord share. Each
// of them embeds a [World], so a test speaks, clicks, reads and injects faults in
// one way on all three, and each is a [chattest.Service].
//
// The fakes follow the services' documentation and were never compared with the
// services themselves. They listen on loopback and serve any number of processes.
package fakechat

import (
	"slices"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
)

// World is a chat service as its users and a test see it.
type World struct{ c *Core }

// locked takes the lock and returns what releases it.
func (w World) locked() func() {
	w.c.Lock()
	return w.c.Unlock
}

// URL is the service's address, for api_url.
func (w World) URL() string { return w.c.URL }

// NewAccount implements [chattest.Service].
func (w World) NewAccount(name string) string {
	defer w.locked()()
	id, direct := w.c.protocol.Account(w.c.Next())
	w.c.Accounts[id] = &Account{ID: id, Name: name, Direct: direct}
	w.c.Chats[direct] = &Chat{ID: direct, With: id}
	return id
}

// NewChannel implements [chattest.Service].
func (w World) NewChannel() string {
	defer w.locked()()
	id := w.c.protocol.Channel(w.c.Next())
	w.c.Chats[id] = &Chat{ID: id}
	return id
}

// DirectWith implements [chattest.Service].
func (w World) DirectWith(account string) chat.Place {
	defer w.locked()()
	return chat.Place{Chat: w.c.Accounts[account].Direct}
}

// SetGroups replaces the user groups or roles that an account has.
func (w World) SetGroups(account string, groups ...string) {
	defer w.locked()()
	w.c.Accounts[account].Groups = groups
}

// Threads implements [chattest.Service].
func (w World) Threads(chatID string) []chat.Place {
	defer w.locked()()
	return slices.Clone(w.c.Chats[chatID].Threads)
}

// Say implements [chattest.Service].
func (w World) Say(account string, in chat.Place, said chattest.Said) string {
	return w.SayWith(account, in, said, nil)
}

// Press implements [chattest.Service].
func (w World) Press(account string, in chat.Place, message, data string) {
	defer w.locked()()
	click := Click{N: w.c.Next(), At: time.Now(), From: w.c.Accounts[account], Place: in, Message: message, Data: data}
	for range w.c.copies() {
		w.c.protocol.Press(click)
	}
}

// Shown implements [chattest.Service].
func (w World) Shown(in chat.Place) (shown []chattest.Shown) {
	defer w.locked()()
	for _, m := range w.c.Messages(in) {
		if m.From == "" {
			shown = append(shown, chattest.Shown{ID: m.ID, Text: m.Text, Buttons: slices.Clone(m.Buttons), Files: slices.Clone(m.Files)})
		}
	}
	return shown
}

// Notices implements [chattest.Service].
func (w World) Notices(account string) []string {
	defer w.locked()()
	return slices.Clone(w.c.Accounts[account].Notices)
}

// Remove implements [chattest.Service].
func (w World) Remove(place chat.Place) {
	defer w.locked()()
	w.c.removed[place] = true
}

// Delete removes one message, as a moderator might.
func (w World) Delete(in chat.Place, id string) {
	defer w.locked()()
	w.c.messages[in] = slices.DeleteFunc(w.c.messages[in], func(m *Message) bool { return m.ID == id })
	delete(w.c.byID, [2]string{in.Chat, id})
}

// Limit implements [chattest.Service].
func (w World) Limit(chatID string, retryAfter time.Duration) {
	defer w.locked()()
	w.c.Chats[chatID].nextLimit = retryAfter
}

// SetFaults implements [chattest.Service]. They are drawn from a fixed seed.
func (w World) SetFaults(f chattest.Faults) {
	defer w.locked()()
	w.c.faults = f
}

// ScaleRates multiplies the service's documented rate limits. The scale is 100
// until this is called, so that tests are quick; 1 is the real thing.
func (w World) ScaleRates(scale float64) {
	defer w.locked()()
	w.c.scale = scale
	clear(w.c.buckets)
}

// Violations implements [chattest.Service].
func (w World) Violations() []string {
	defer w.locked()()
	return slices.Clone(w.c.violations)
}

// Count says how often something has happened: "write" (one that no fault stopped),
// "limit", "fail", "drop", "typing", or what the fake itself documents.
func (w World) Count(what string) int {
	defer w.locked()()
	return w.c.Counts[what]
}
