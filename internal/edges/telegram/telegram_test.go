package telegram_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/telegram"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig/harness"
)

type object = fakechat.Object

func start(t *testing.T) (s *faketelegram.Server, host *fakechat.Host, ada string) {
	t.Parallel()
	s = faketelegram.Start(t)
	return s, fakechat.NewHost(), s.NewAccount("ada")
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOneCopyPollsAndAnotherTakesOver(t *testing.T) {
	s, host, ada := start(t)
	stop := host.Listen(t, s.Platform())
	s.Say(ada, s.DirectWith(ada), chattest.Said{Text: "one"})
	host.Messages(t, 1)
	host.Listen(t, s.Platform())
	s.Say(ada, s.DirectWith(ada), chattest.Said{Text: "two"})
	host.Messages(t, 2)
	equal(t, 0, s.Count("conflict"))
	stop()
	s.Say(ada, s.DirectWith(ada), chattest.Said{Text: "three"})
	host.Messages(t, 3)
}

func TestUpdatesThatAreNumberedAfreshArrive(t *testing.T) {
	s, host, ada := start(t)
	host.Listen(t, s.Platform())
	s.Say(ada, s.DirectWith(ada), chattest.Said{Text: "before"})
	harness.Eventually(t, "the confirmation", func() bool { return s.Pending() == 0 })
	s.Renumber()
	s.Say(ada, s.DirectWith(ada), chattest.Said{Text: "after"})
	equal(t, "after", host.Messages(t, 2)[1].Text)
}

func TestWhatIsNotForTheBotIsConfirmedAndSkipped(t *testing.T) {
	s, host, ada := start(t)
	group := chat.Place{Chat: s.NewGroup()}
	s.Inject(object{"message": "of a new shape"})
	s.Inject(object{"edited_message": object{"message_id": 1, "text": "edit", "from": object{"id": 1}}})
	s.Inject(object{"message": object{"message_id": 1, "text": "bot", "from": object{"id": 1, "is_bot": true}}})
	s.Inject(object{"message": object{"message_id": 1, "text": "channel", "from": object{"id": 777000}, "sender_chat": object{"id": -1}}})
	s.Say(ada, group, chattest.Said{Text: "/stop@other_bot"})
	quoted := s.Say(ada, group, chattest.Said{Text: "/stop@Belay_bot now"})
	s.Say(ada, group, chattest.Said{Text: "🙂🙂 @belay_bot, ask @belay_bot2", ReplyTo: quoted})
	host.Listen(t, s.Platform())
	harness.Eventually(t, "the confirmation", func() bool { return s.Pending() == 0 })
	var got [][]any
	for _, m := range host.Messages(t, 2) {
		got = append(got, []any{m.Text, m.Mentioned, m.Place, m.ReplyTo})
	}
	// A chain of replies is no topic.
	equal(t, [][]any{{"/stop now", true, group, ""}, {"🙂🙂 , ask @belay_bot2", true, group, quoted}}, got)
}

func TestAGroupWithoutTopicsIsItsOwnThread(t *testing.T) {
	s, _, _ := start(t)
	group := s.NewGroup()
	place, err := s.Platform().OpenThread(t.Context(), group, "1", "title", chat.Once{})
	equal(t, []any{chat.Place{Chat: group}, nil}, []any{place, err})
}

func TestPhotosAndLargeFiles(t *testing.T) {
	s, host, ada := start(t)
	p, place := s.Platform(), s.DirectWith(ada)
	host.Listen(t, p)
	s.Say(ada, place, chattest.Said{Files: []chat.File{{MediaType: "image/jpeg", Data: []byte("full size")}}})
	s.Say(ada, place, chattest.Said{Files: []chat.File{{Name: "big", Data: make([]byte, 21<<20)}}})
	messages := host.Messages(t, 2)
	body, err := messages[0].Attachments[0].Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	data, _ := io.ReadAll(body)
	equal(t, "full size", string(data))
	if _, err := messages[1].Attachments[0].Open(t.Context()); !errors.Is(err, chat.ErrRejected) || !strings.Contains(err.Error(), "20 MB") {
		t.Errorf("a large file: %v", err)
	}
	equal(t, nil, p.Upload(t.Context(), place, chat.Once{}, chat.File{Name: "a.png", MediaType: "image/png", Data: []byte("refused as a photo")}))
	equal(t, 1, len(s.Shown(place)))
}

func TestWebhook(t *testing.T) {
	s, host, ada := start(t)
	mux := http.NewServeMux()
	edge := httptest.NewServer(mux)
	defer edge.Close()
	p, err := telegram.New(telegram.Options{Token: faketelegram.Token, APIURL: s.URL(), WebhookURL: edge.URL})
	if err != nil {
		t.Fatal(err)
	}
	mux.Handle("/", p)
	stop := host.Listen(t, p)

	host.SetDown(true)
	s.Say(ada, s.DirectWith(ada), chattest.Said{Text: "one"})
	harness.Eventually(t, "a second delivery", func() bool { return host.Refused() > 1 })
	host.SetDown(false)
	equal(t, "one", host.Messages(t, 1)[0].Text)

	unsigned := httptest.NewRecorder()
	p.ServeHTTP(unsigned, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"message":{"message_id":99,"text":"yes","from":{"id":`+ada+`}}}`)))
	equal(t, http.StatusUnauthorized, unsigned.Code)

	// Going back to polling keeps what came in between.
	stop()
	s.Say(ada, s.DirectWith(ada), chattest.Said{Text: "two"})
	host.Listen(t, s.Platform())
	equal(t, "two", host.Messages(t, 2)[1].Text)
}
