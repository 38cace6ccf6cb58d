package discord_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/edges/discord"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakediscord"
)

// No library is used here, so the types and fields are those of Discord's documentation of the message object.
func TestEveryKindOfMessageIsReadOrAnswered(t *testing.T) {
	s, host, ada, channel := start(t)
	host.Listen(t, s.Platform())
	caughtUp(t, host, 1)
	type object = fakechat.Object
	types := map[int]string{}
	for kind := range 64 {
		types[kind] = s.SayWith(ada, channel, chattest.Said{Text: "words"}, object{"type": kind})
	}
	own, forwarded := map[string]string{}, map[string]string{}
	for field, value := range (object{
		"content":             "words",
		"attachments":         []object{{"filename": "words"}},
		"embeds":              []object{{"fields": []object{{"name": "a", "value": "words"}}}},
		"components":          []object{{"type": 17, "components": []object{{"type": 10, "content": "words"}}}},
		"sticker_items":       []object{{"name": "words"}},
		"poll":                object{"question": object{"text": "words"}},
		"activity":            object{"type": 1},
		"call":                object{"participants": []string{}},
		"shared_client_theme": object{},
	}) {
		own[field] = s.SayWith(ada, channel, chattest.Said{}, object{field: value})
		forwarded[field] = s.SayWith(ada, channel, chattest.Said{}, object{"message_snapshots": []object{{"message": object{field: value}}}})
	}
	got := s.After(t, host, ada, channel)
	for kind, id := range types {
		if written := kind == 0 || kind == 19; written != (got[id].Text == "words") {
			t.Errorf("the type %d came as %+v", kind, got[id])
		}
	}
	for _, ids := range []map[string]string{own, forwarded} {
		for field, id := range ids {
			if m := got[id]; strings.Contains(fakechat.Gist(m), "words") == (m.Unreadable != "") {
				t.Errorf("a message with %s came as %+v", field, m)
			}
		}
	}
}

func TestTagsBecomeNames(t *testing.T) {
	s, host, ada, channel := start(t)
	host.Listen(t, s.Platform())
	s.SayWith(ada, channel, chattest.Said{Text: "<@!5> <#" + channel.Chat + "> <a:wave:1> </deploy now:2> <t:0:R>"},
		fakechat.Object{"mentions": []fakechat.Object{{"id": "5", "username": "ann1", "global_name": "Ann"}}})
	equal(t, "@Ann #general :wave: /deploy now 1970-01-01T00:00:00Z", host.Messages(t, 1)[0].Text)
}

func TestLinkLabelsShowNoBackslashes(t *testing.T) {
	equal(t, []string{`[user_test.go:42](<https://a.example>) a\_b\_c (<https://b.example>)`},
		markup.Split("[user_test.go:42](https://a.example) [a_b_c](https://b.example)", discord.Dialect))
}

func TestRefusalsWithACodeAreFinal(t *testing.T) {
	s, _, ada, channel := start(t)
	p := s.Platform()
	for code, want := range map[int]bool{400001: true, 240000: true, 200000: true, 40004: true, 40333: false, 0: false} {
		lift := s.Refuse(fakechat.Refusal{Call: "POST", Reply: fakediscord.Error(http.StatusForbidden, code)})
		_, err := p.Post(t.Context(), channel, chat.Once{}, chat.Content{Text: "a"})
		lift()
		if errors.Is(err, chat.ErrRejected) != want {
			t.Errorf("the code %d is %v", code, err)
		}
	}
	s.Refuse(fakechat.Refusal{Call: "/threads", Reply: fakediscord.Error(http.StatusForbidden, 50001)})
	place, err := p.OpenThread(t.Context(), channel.Chat, s.Say(ada, channel, chattest.Said{Text: "root"}), "title", chat.Once{})
	equal(t, []any{channel, nil}, []any{place, err})
}

func TestRights(t *testing.T) {
	s, _, _, channel := start(t)
	p := s.Platform().(*discord.Platform)
	problems, err := p.Rights(t.Context(), []string{channel.Chat})
	equal(t, []any{0, nil}, []any{len(problems), err})
	s.DropPermission(1 << 38)
	problems, _ = p.Rights(t.Context(), []string{"5"})
	if len(problems) != 2 || !strings.Contains(problems[0], "Send Messages in Threads") || !strings.Contains(problems[1], "channel 5") {
		t.Errorf("the problems are %q", problems)
	}
}
