package discord

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// FuzzMessage holds that what a message quotes never adds to a person's own words, or calls the bot.
func FuzzMessage(f *testing.F) {
	f.Add(`{"id":"1","content":"<@7> <@!8> <@&9> <#10> <a:wave:11> </run it:12> <t:13:R>","mentions":[{"id":"8"}]}`)
	f.Add(`{"type":19,"content":"a",` +
		`"referenced_message":{"content":"<@7>","author":{"id":"8"},"poll":{"answers":[{}]}}}`)
	f.Add(`{"message_snapshots":[{"message":{"embeds":[{"title":"<@7>","fields":[{}]}],` +
		`"components":[{"content":"b"}]}}]}`)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	p, err := New(Options{Token: "token", APIURL: server.URL})
	if err != nil {
		f.Fatal(err)
	}
	l := &listener{Platform: p, me: "7"}
	ctx, cancel := context.WithCancel(f.Context())
	cancel() // so every look-up fails at once

	f.Fuzz(func(t *testing.T, raw string) {
		var m message
		if json.Unmarshal([]byte(raw), &m) != nil {
			return
		}
		in := l.read(ctx, m, channel{Guild: "1"})
		if own := l.read(ctx, message{Content: m.Content, Mentions: m.Mentions}, channel{}); in.Text != own.Text {
			t.Errorf("%q is read as %q", m.Content, in.Text)
		}
		if !strings.Contains(m.Content, "<") && in.Text != strings.TrimSpace(m.Content) {
			t.Errorf("%q has no tag, and is read as %q", m.Content, in.Text)
		}
		named := strings.Contains(m.Content, "<@7") || strings.Contains(m.Content, "<@!7")
		answered := m.Type == replyMessage && m.Parent != nil && m.Parent.Author.ID == l.me
		if in.Mentioned && !named && !answered {
			t.Errorf("%q calls the bot", m.Content)
		}
	})
}
