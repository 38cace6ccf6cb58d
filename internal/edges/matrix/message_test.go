package matrix

import (
	"encoding/json"
	"strings"
	"testing"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"

	"github.com/belay/belay/chat/markup"
)

const me = "@belay:a.example"

func TestMentionsAsClientsWriteThem(t *testing.T) {
	const pill = `<a href="https://matrix.to/#/%40belay%3Aa.example">Belay &amp; Co</a>`
	for _, c := range []struct {
		body, formatted, want string
		found                 bool
	}{
		{"Belay & Co: fix it", pill + ": fix it", "fix it", true},
		{"ask @Belay & Co now", "ask " + pill + " now", "ask now", true},
		{"[Belay & Co](https://matrix.to/#/%40belay%3Aa.example) fix it", pill + " fix it", "fix it", true},
		{"@belay:a.example, fix it", "", "fix it", true},
		{"belay: fix it", "", "fix it", true},
		{"@belay:a.example.org fix it", "", "@belay:a.example.org fix it", false},
		{"belay is slow", "", "belay is slow", false},
	} {
		if got, found := withoutMention(c.body, c.formatted, me); got != c.want || found != c.found {
			t.Errorf("%q reads as %q, %v", c.body, got, found)
		}
	}
}

func TestAgentsTextStaysText(t *testing.T) {
	pieces := markup.Split("<img src=x> @room [a](https://a.example/?b=\"c&d)\nnext\n```go\" x=\"\n<b>\n  y\n```", Dialect)
	html, plain := formatted(pieces[0]), plainBody(pieces[0])
	for _, want := range []string{"&lt;img src=x&gt;", `href="https://a.example/?b=%22c&amp;d"`, "<br>next", "&lt;b&gt;\n  y</code>"} {
		if !strings.Contains(html, want) {
			t.Errorf("%q is missing from %q", want, html)
		}
	}
	if strings.Contains(html, ` x="`) || strings.Contains(plain, "@room") || !strings.HasPrefix(plain, "<img src=x>") {
		t.Errorf("the HTML is %q, and the body %q", html, plain)
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"type":"m.room.message","content":{"msgtype":"m.text","body":"belay: yes","m.forwarded":{}}}`)
	f.Add(`{"type":"m.room.message","content":{"msgtype":"m.image","info":{"size":-1},"m.relates_to":{"m.in_reply_to":{"event_id":"$a"}}}}`)
	f.Add(`{"type":"m.poll.start","content":{"m.text":[{"body":"yes"}]}}`)
	b := bot{&Platform{}, &mautrix.Client{UserID: me}}
	f.Fuzz(func(t *testing.T, raw string) {
		var e event.Event
		if json.Unmarshal([]byte(raw), &e) != nil {
			return
		}
		c := contentOf(&e)
		if m := b.read(&e, c); m.Text != "" && (c.Forwarded || e.Type.Type != event.EventMessage.Type) {
			t.Errorf("%q are taken for the sender's own words", m.Text)
		}
	})
}
