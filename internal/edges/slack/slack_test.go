package slack_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/edges/slack"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/rig/harness"
)

type object = fakechat.Object

// listen returns once the platform has caught up, so that all later messages come by the socket.
func listen(t *testing.T) (s *fakeslack.Server, host *fakechat.Host, ada string, channel chat.Place) {
	t.Parallel()
	s, host = fakeslack.Start(t), fakechat.NewHost()
	host.Listen(t, s.Platform())
	harness.Eventually(t, "catching up", func() bool { return host.CaughtUp() == 1 })
	return s, host, s.NewAccount("ada"), chat.Place{Chat: s.NewChannel()}
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDialect(t *testing.T) {
	equal(t, []string{"*Plan*\n\n• _a_, `b&lt;c` <https://example.com/?a&amp;b|d> snake_case &lt;!here&gt;\n\n>~e~\n\n```\nf\n```"},
		markup.Split("# Plan\n- *a*, `b<c` [d](https://example.com/?a&b) snake_case \\<!here>\n\n> ~~e~~\n```go\nf", slack.Dialect))
}

func TestAcknowledgedOnlyOnceStored(t *testing.T) {
	s, host, ada, channel := listen(t)
	host.SetDown(true)
	s.Say(ada, channel, chattest.Said{Text: "hello"})
	harness.Eventually(t, "a second try", func() bool { return host.Refused() > 1 })
	equal(t, 0, s.Count("ack"))
	host.SetDown(false)
	host.Messages(t, 1)
}

func TestWhatIsNotAMessageIsAcknowledgedAndSkipped(t *testing.T) {
	s, host, ada, channel := listen(t)
	for i, event := range []object{
		{"type": "an_event_of_next_year", "text": 5},
		{"type": "message", "subtype": "channel_join"},
		{"type": "message", "subtype": "message_changed"},
		{"type": "message", "bot_id": "B1"},
		{"type": "app_mention", "edited": object{"user": ada}},
	} {
		event["channel"], event["user"], event["ts"] = channel.Chat, ada, strconv.Itoa(i)
		s.Inject("events_api", object{"event": event})
	}
	s.Inject("an_envelope_of_next_year", []int{1})
	s.Inject("slash_commands", object{"command": "/belay", "text": "attach a&amp;b", "trigger_id": "t1", "channel_id": channel.Chat, "user_id": ada})
	harness.Eventually(t, "the acknowledgements", func() bool { return s.Count("ack") >= 7 })
	all := host.Messages(t, 1)
	equal(t, []any{1, "/attach a&b", true}, []any{len(all), all[0].Text, all[0].Slash})
}

func TestSlacksLinksAreUndoneAndForeignFilesGetNoToken(t *testing.T) {
	s, host, ada, channel := listen(t)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was asked for a file") }))
	defer elsewhere.Close()
	s.Inject("events_api", object{"event": object{
		"type": "message", "channel": channel.Chat, "user": ada, "ts": "1.000001",
		"text":  "run <http://main.py|main.py> for <#C1|ops>, <https://example.com|see this> &lt;@U0BELAY&gt;",
		"files": []object{{"url_private": elsewhere.URL}, {"url_private": s.URL() + "/files/C/1/0"}},
	}})
	m := host.Messages(t, 1)[0]
	equal(t, []any{"run main.py for #ops, see this (https://example.com) <@U0BELAY>", false}, []any{m.Text, m.Mentioned})
	for _, a := range m.Attachments { // The second leads to a sign-in page.
		if _, err := a.Open(t.Context()); !errors.Is(err, chat.ErrRejected) {
			t.Errorf("got %v", err)
		}
	}
}

func TestARefreshLosesNothing(t *testing.T) {
	s, host, ada, channel := listen(t)
	s.Refresh()
	s.Say(ada, channel, chattest.Said{Text: "in the gap"})
	host.Messages(t, 1)
	equal(t, 2, s.Count("connect"))
}

func TestAPostIsFoundBehindManyOthers(t *testing.T) {
	t.Parallel()
	s := fakeslack.Start(t)
	p, ada, channel := s.Platform(), s.NewAccount("ada"), chat.Place{Chat: s.NewChannel()}
	once := chat.Once{Key: "key"}
	first, err := p.Post(t.Context(), channel, once, chat.Content{Text: "a"})
	equal(t, nil, err)
	for range 120 {
		s.Say(ada, channel, chattest.Said{Text: "chatter"})
	}
	once.Since = time.Now()
	again, err := p.Post(t.Context(), channel, once, chat.Content{Text: "a"})
	equal(t, []any{first, nil, 1}, []any{again, err, len(s.Shown(channel))})
}
