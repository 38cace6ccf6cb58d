package slack_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/slack"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/rig/harness"
)

const library = "github.com/slack-go/slack"

func TestEverySubtypeIsReadOrIsSlacksOwn(t *testing.T) {
	s, host, ada, channel := listen(t)
	ids := map[string]string{}
	for _, subtype := range fakechat.Constants(t, library, "MsgSubType") {
		ids[subtype] = s.SayWith(ada, channel, chattest.Said{Text: "words"}, object{"subtype": subtype})
	}
	got := s.After(t, host, ada, channel)
	for subtype, id := range ids {
		// reply_broadcast is an old notice of a reply that also comes by itself.
		if written := slices.Contains([]string{"file_share", "me_message", "thread_broadcast"}, subtype); written != (got[id].Text == "words") {
			t.Errorf("%s came as %+v", subtype, got[id])
		}
	}
}

func TestEveryBlockAndElementIsReadOrAnswered(t *testing.T) {
	s, host, ada, channel := listen(t)
	say := func(block object) string {
		return s.SayWith(ada, channel, chattest.Said{}, object{"attachments": []object{{"blocks": []object{block}}}})
	}
	words := object{"type": "plain_text", "text": "words"}
	worded, bare := map[string]string{}, map[string]string{}
	for _, kind := range fakechat.Constants(t, library, "MBT") {
		worded[kind] = say(object{"type": kind, "title": words})
		bare[kind] = say(object{"type": kind})
	}
	for _, kind := range fakechat.Constants(t, library, "RTSE") {
		element := object{"type": kind, "text": "words", "name": "words", "user_id": "words", "channel_id": "words", "range": "words"}
		worded["element "+kind] = say(object{"type": "rich_text", "elements": []object{{"type": "rich_text_section", "elements": []object{element}}}})
	}
	got := s.After(t, host, ada, channel)
	for kind, id := range worded {
		if !strings.Contains(fakechat.Gist(got[id]), "words") {
			t.Errorf("%s came as %+v", kind, got[id])
		}
	}
	for kind, id := range bare {
		if got[id].Unreadable == "" {
			t.Errorf("%s with no words came as %+v", kind, got[id])
		}
	}
}

func TestTablesNamesAndFilesOfSharedChannels(t *testing.T) {
	s, host, ada, channel := listen(t)
	cell := func(text string) object { return object{"type": "raw_text", "text": text} }
	table := object{"type": "table", "rows": [][]object{{cell("host"), cell("load")}, {cell("db1"), {"type": "raw_number", "value": 9.5}}}}
	s.SayWith(ada, channel, chattest.Said{Files: []chat.File{{Name: "a.txt", Data: []byte("shared")}}}, object{
		"text":                  "ask <@" + ada + "> in <#" + channel.Chat + "> or <@U777>",
		"attachments":           []object{{"blocks": []object{table}}, {"from_url": "https://example.com", "text": "a preview"}},
		"is_ext_shared_channel": true,
	})
	m := host.Messages(t, 1)[0]
	equal(t, "ask @ada in #general or @U777\n| host | load |\n|---|---|\n| db1 | 9.5 |\nfile a.txt", fakechat.Gist(m))
	body, err := s.Platform().(chat.Fetcher).Fetch(t.Context(), m.Attachments[0].Ref)
	harness.Must(t, err)
	defer body.Close()
	data, _ := io.ReadAll(body)
	equal(t, "shared", string(data))
}

func TestOnlyListedErrorsAreInDoubt(t *testing.T) {
	t.Parallel()
	s := fakeslack.Start(t)
	p, channel := s.Platform(), chat.Place{Chat: s.NewChannel()}
	for code, want := range map[string]error{
		"fatal_error": nil, "update_failed": nil, "invalid_auth": nil,
		"posting_to_channel_denied": chat.ErrRejected, "invalid_channel": chat.ErrRejected, "a_code_of_next_year": chat.ErrRejected,
		"is_inactive": chat.ErrClosed, "messages_tab_disabled": chat.ErrClosed, "no_permission": chat.ErrClosed,
		"block_mismatch": chat.ErrNoMessage, "channel_not_found": chat.ErrGone,
	} {
		lift := s.Refuse(fakechat.Refusal{Call: "chat.update", Reply: fakeslack.Error(code)})
		err := p.Edit(t.Context(), channel, "1", chat.Content{Text: "a"})
		lift()
		var got error
		for _, class := range []error{chat.ErrGone, chat.ErrClosed, chat.ErrNoMessage, chat.ErrRejected} {
			if errors.Is(err, class) {
				got = class
			}
		}
		if !errors.Is(got, want) || !errors.Is(want, got) {
			t.Errorf("%s is %v, want %v", code, got, want)
		}
	}
}

func TestOldSocketIsServedUntilTheNewOneIsLive(t *testing.T) {
	s, host, ada, channel := listen(t)
	s.Warn("warning")
	for i := range 20 {
		s.Press(ada, channel, "1", strconv.Itoa(i))
	}
	host.Clicks(t, 20)
	harness.Eventually(t, "both connections at once", func() bool { return s.Connections() == 2 })
}

func TestTooManySocketsIsAFailureThatTheEngineBacksOffFrom(t *testing.T) {
	t.Parallel()
	s, ended := fakeslack.Start(t), make(chan error)
	go func() { ended <- s.Platform().Listen(t.Context(), fakechat.NewHost()) }()
	harness.Eventually(t, "a connection", func() bool { return s.Connections() == 1 })
	s.Warn("too_many_websockets")
	if err := <-ended; !strings.Contains(err.Error(), "too many") || s.Count("connect") != 1 {
		t.Errorf("Listen returned %v after %d connections", err, s.Count("connect"))
	}
}

// knowing is a host that knows of one thread in use.
type knowing struct {
	*fakechat.Host
	chat.Directory
	thread string
}

func (k knowing) Threads(context.Context, string) ([]string, error) { return []string{k.thread}, nil }

func TestCatchingUpOnAnOldThreadDoesNotReadItsWholeChannel(t *testing.T) {
	t.Parallel()
	s := fakeslack.Start(t)
	ada, channel := s.NewAccount("ada"), chat.Place{Chat: s.NewChannel()}
	s.Backdate(365 * 24 * time.Hour)
	root := s.Say(ada, channel, chattest.Said{Text: "a year ago"})
	for range 2000 {
		s.SayWith(ada, channel, chattest.Said{Text: "chatter"}, object{"blocks": []object{{"type": "actions", "elements": []object{{"type": "new"}}}}})
	}
	s.Backdate(0)
	host := fakechat.NewHost(chat.Chat{ID: channel.Chat, FirstThread: root})
	s.Say(ada, chat.Place{Chat: channel.Chat, Thread: root}, chattest.Said{Text: "missed"})

	ctx, stop := context.WithCancel(t.Context())
	var listening sync.WaitGroup
	listening.Go(func() { _ = s.Platform().Listen(ctx, knowing{Host: host, thread: root}) })
	equal(t, "missed", host.Messages(t, 1)[0].Text)
	stop()
	listening.Wait()
	if n := s.Count("history"); n > 8 {
		t.Errorf("catching up took %d pages", n)
	}
}

func TestRights(t *testing.T) {
	t.Parallel()
	s := fakeslack.Start(t)
	p, in, out := s.Platform().(*slack.Platform), s.NewChannel(), s.NewChannel()
	problems, err := p.Rights(t.Context(), []string{in})
	equal(t, []any{0, nil}, []any{len(problems), err})
	s.DropScope("files:write")
	s.SetMember(out, false)
	problems, _ = p.Rights(t.Context(), []string{in, out})
	if len(problems) != 2 || !strings.Contains(problems[0], "files:write") || !strings.Contains(problems[1], out) {
		t.Errorf("the problems are %q", problems)
	}
}
