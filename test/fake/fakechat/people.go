package fakechat

import (
	"maps"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
)

// Forward is someone else's message, as a person passes it on.
type Forward struct {
	Author, Text string
	// Comment is what the person adds, if anything. Mention has it name the bot.
	Comment string
	Mention bool
}

// SayWith is [World.Say] for a message that has more of the service's own fields. A nil one is left out.
func (w World) SayWith(account string, in chat.Place, said chattest.Said, fields Object) string {
	defer w.locked()()
	return w.c.say(&Message{Place: in, From: account, Text: said.Text, Mention: said.Mention, ReplyTo: said.ReplyTo, Files: said.Files, Extra: fields})
}

// Forward has a person pass a message on, in as many messages as their client takes for it.
func (w World) Forward(account string, in chat.Place, f Forward) {
	defer w.locked()()
	for _, m := range w.c.protocol.Forward(f) {
		m.Place = in
		m.From = account
		w.c.say(m)
	}
}

func (c *Core) say(m *Message) string {
	c.Add(m)
	for range c.copies() {
		c.protocol.Deliver(m)
	}
	return m.ID
}

// WithExtra puts a message's further fields into its JSON.
func (m *Message) WithExtra(out Object) Object {
	maps.Copy(out, m.Extra)
	maps.DeleteFunc(out, func(_ string, value any) bool { return value == nil })
	return out
}

// Compose returns what a person's client sends for one long text or several files, as a step for each message.
func (w World) Compose(account string, in chat.Place, said chattest.Said) (steps []func() (id string)) {
	messages := []*Message{{Text: said.Text, Mention: said.Mention, Files: said.Files}}
	if w.c.protocol.Cut != nil {
		messages = w.c.protocol.Cut(said)
	}
	for _, m := range messages {
		steps = append(steps, func() string {
			defer w.locked()()
			m.Place = in
			m.From = account
			return w.c.say(m)
		})
	}
	return steps
}

// CutText cuts as clients do: at the last line break within the limit, which is lost, or else at the limit.
func CutText(said chattest.Said, limit int) (messages []*Message) {
	for rest := said.Text; rest != ""; {
		part := rest
		rest = ""
		if len(part) > limit {
			end := limit
			if i := strings.LastIndexByte(part[:limit], '\n'); i > limit/2 {
				end = i
			}
			rest = strings.TrimPrefix(part[end:], "\n")
			part = part[:end]
		}
		messages = append(messages, &Message{Text: part, Mention: said.Mention && len(messages) == 0})
	}
	return messages
}

// Speak has a person send a voice note.
func (w World) Speak(account string, in chat.Place, recording []byte) {
	defer w.locked()()
	w.c.say(&Message{Place: in, From: account, Voice: true, Files: []chat.File{{Name: "voice.ogg", MediaType: "audio/ogg", Data: recording}}})
}

// Edit has a person change the text of their message.
func (w World) Edit(in chat.Place, id, text string) {
	defer w.locked()()
	m := w.c.Find(in.Chat, id)
	m.Text = text
	m.Edited = time.Now()
	for range w.c.copies() {
		w.c.protocol.Edit(m)
	}
}

// Retract has a person delete their message. It reports whether the service tells bots of that.
func (w World) Retract(in chat.Place, id string) bool {
	w.Delete(in, id)
	defer w.locked()()
	if w.c.protocol.Retract == nil {
		return false
	}
	for range w.c.copies() {
		w.c.protocol.Retract(&Message{ID: id, Place: in})
	}
	return true
}
