package slack

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// offline is a listener whose look-ups all fail at once.
func offline(f *testing.F) (context.Context, *listener) {
	server := httptest.NewServer(http.NotFoundHandler())
	f.Cleanup(server.Close)
	p, err := New(Options{APIURL: server.URL})
	if err != nil {
		f.Fatal(err)
	}
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	return ctx, &listener{Platform: p, me: "UBOT"}
}

// FuzzMessage holds that blocks, cards and files never add to a person's own words, or call the bot.
func FuzzMessage(f *testing.F) {
	f.Add(`{"text":"<@UBOT> see <#C1|dev> <!here> <http://a.py|a.py>","ts":"1.2","files":[{"id":"F1"}]}`)
	f.Add(`{"blocks":[{"type":"table","rows":[[{"type":"mrkdwn","text":"<@UBOT>"}],[]]},` +
		`{"type":"rich_text_list","indent":2,"elements":[{"type":"user","user_id":"U2"}]}]}`)
	f.Add(`{"attachments":[{"is_share":true,"text":"<@UBOT> allow","fields":[{"value":"x"}],"attachments":[{}]}]}`)
	ctx, l := offline(f)
	f.Fuzz(func(t *testing.T, raw string) {
		var m message
		if json.Unmarshal([]byte(raw), &m) != nil {
			return
		}
		in := l.read(ctx, m)
		if own := l.read(ctx, message{Text: m.Text}); in.Text != own.Text || in.Mentioned != own.Mentioned {
			t.Errorf("the text %q is read as %+v", m.Text, in)
		}
		if in.Mentioned && !strings.Contains(m.Text, "<@UBOT") {
			t.Errorf("%q calls the bot", m.Text)
		}
	})
}

func FuzzTypedTextComesBack(f *testing.F) {
	f.Add("if a < b && c > d { <@UBOT> &lt; &amp;lt; }")
	ctx, l := offline(f)
	f.Fuzz(func(t *testing.T, text string) {
		if got, mentioned := l.typed(ctx, escape(text), l.me); got != strings.TrimSpace(text) || mentioned {
			t.Errorf("%q is read as %q, and as a mention: %t", text, got, mentioned)
		}
	})
}
