package chatio_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/edges/discord"
	"github.com/belay/belay/internal/edges/slack"
	"github.com/belay/belay/internal/edges/telegram"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig/harness"
)

type service interface {
	chattest.Service
	Delete(in chat.Place, id string)
	ScaleRates(float64)
	SetGroups(account string, groups ...string)
	Count(what string) int
}

// scene is a fake, its platform, a person, and a thread that the bot has opened.
type scene struct {
	service
	p      chat.Platform
	ada    string
	thread chat.Place
}

var services = map[string]func(*testing.T) service{
	"slack":    func(t *testing.T) service { return fakeslack.Start(t) },
	"telegram": func(t *testing.T) service { return faketelegram.Start(t) },
	"discord":  func(t *testing.T) service { return fakediscord.Start(t) },
}

func onAll(t *testing.T, test func(*testing.T, scene)) {
	t.Parallel()
	for name, start := range services {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene{service: start(t)}
			s.p, s.ada = s.Platform(), s.NewAccount("ada")
			var err error
			s.thread, err = s.p.OpenThread(t.Context(), s.NewChannel(), "", "A *title* for <!here> @all", chat.Once{Key: "thread"})
			must(t, err)
			test(t, s)
			if v := s.Violations(); len(v) > 0 {
				t.Errorf("violations: %q", v)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMessagesArriveAsTyped(t *testing.T) {
	onAll(t, func(t *testing.T, s scene) {
		const text = "🙂 if a < b && c > d, see https://example.com/?a=1&b=2"
		host := fakechat.NewHost()
		host.Listen(t, s.p)
		file := chat.File{Name: "notes.txt", MediaType: "text/plain", Data: []byte("notes")}
		id := s.Say(s.ada, s.thread, chattest.Said{Text: text, Mention: true, Files: []chat.File{file}})
		m := host.Messages(t, 1)[0]
		body, err := m.Attachments[0].Open(t.Context())
		must(t, err)
		defer body.Close()
		data, err := io.ReadAll(body)
		must(t, err)
		equal(t, file, chat.File{Name: m.Attachments[0].Name, MediaType: m.Attachments[0].MediaType, Data: data})
		m.Attachments, m.Sent = nil, time.Time{}
		equal(t, chat.Message{ID: id, Place: s.thread, From: chat.Account{ID: s.ada}, Text: text, Mentioned: true}, m)

		direct, err := s.p.Direct(t.Context(), s.ada)
		must(t, err)
		_, err = s.p.Post(t.Context(), direct, chat.Once{Key: "own"}, chat.Content{Text: "the bot's own"})
		must(t, err)
		s.Say(s.ada, s.DirectWith(s.ada), chattest.Said{Text: "hello"})
		m = host.Messages(t, 2)[1]
		equal(t, []any{"hello", direct, true, false}, []any{m.Text, m.Place, m.Direct, m.Mentioned})

		s.Press(s.ada, s.thread, id, "a_b <c>")
		click := host.Clicks(t, 1)[0]
		equal(t, chat.Click{ID: click.ID, Place: s.thread, Message: id, From: m.From, Data: "a_b <c>"}, click)
		harness.Eventually(t, "the notice", func() bool { return slices.Equal(s.Notices(s.ada), []string{"a_b <c>"}) })
	})
}

func TestDowntimeIsCaughtUpInOrder(t *testing.T) {
	onAll(t, func(t *testing.T, s scene) {
		direct := s.DirectWith(s.ada)
		host := fakechat.NewHost(chat.Chat{ID: direct.Chat, Direct: true})
		want, got := map[chat.Place][]string{}, map[chat.Place][]string{}
		places := []chat.Place{s.thread, direct, {Chat: s.NewChannel()}}
		const each = 130 // more than a page
		for i := range each * len(places) {
			place, text := places[i%len(places)], strconv.Itoa(i)
			s.Say(s.ada, place, chattest.Said{Text: text})
			want[place] = append(want[place], text)
		}
		host.Listen(t, s.p)
		for _, m := range host.Messages(t, each*len(places)) {
			got[m.Place] = append(got[m.Place], m.Text)
		}
		equal(t, want, got)
	})
}

func TestWhatWasNotStoredComesAgain(t *testing.T) {
	onAll(t, func(t *testing.T, s scene) {
		host := fakechat.NewHost()
		stop := host.Listen(t, s.p)
		s.Say(s.ada, s.thread, chattest.Said{Text: "first"})
		host.Messages(t, 1)
		host.SetDown(true)
		s.Say(s.ada, s.thread, chattest.Said{Text: "second"})
		harness.Eventually(t, "a failure", func() bool { return host.Refused() > 0 })
		stop()
		host.SetDown(false)
		host.Listen(t, s.Platform())
		equal(t, "second", host.Messages(t, 2)[1].Text)
	})
}

func TestEditsReplaceButtons(t *testing.T) {
	onAll(t, func(t *testing.T, s scene) {
		card := chat.Content{Text: "card"}
		for i := range 10 {
			card.Buttons = append(card.Buttons, chat.Button{Label: strings.Repeat("é", 60), Data: strings.Repeat(strconv.Itoa(i), 64), Style: []chat.Style{"", chat.Primary, chat.Danger}[i%3]})
		}
		id, err := s.p.Post(t.Context(), s.thread, chat.Once{Key: "a"}, card)
		must(t, err)
		equal(t, []chattest.Shown{{ID: id, Text: "card", Buttons: card.Buttons}}, s.Shown(s.thread))
		for range 2 {
			must(t, s.p.Edit(t.Context(), s.thread, id, chat.Content{Text: "allowed"}))
		}
		equal(t, []chattest.Shown{{ID: id, Text: "allowed"}}, s.Shown(s.thread))
		must(t, s.p.(chat.Typist).Typing(t.Context(), s.thread, true))
		equal(t, 1, s.Count("typing"))
	})
}

func TestLostAnswersRepeatNothing(t *testing.T) {
	onAll(t, func(t *testing.T, s scene) {
		if !s.p.Traits().PostsOnce {
			t.Skip("the platform cannot post once")
		}
		for _, key := range []string{"a", "b"} {
			s.SetFaults(chattest.Faults{Drop: 1})
			for _, since := range []time.Time{{}, time.Now()} {
				_, postErr := s.p.Post(t.Context(), s.thread, chat.Once{Key: key, Since: since}, chat.Content{Text: "same"})
				uploadErr := s.p.Upload(t.Context(), s.thread, chat.Once{Key: key + "file", Since: since}, chat.File{Name: "same.txt", Data: []byte("same")})
				equal(t, []bool{since.IsZero(), since.IsZero()}, []bool{postErr != nil, uploadErr != nil})
				s.SetFaults(chattest.Faults{})
			}
		}
		equal(t, 4, len(s.Shown(s.thread)))
	})
}

func TestErrorsAreInTheEnginesTerms(t *testing.T) {
	onAll(t, func(t *testing.T, s scene) {
		n := 0
		post := func(to chat.Place) (string, error) {
			n++
			return s.p.Post(t.Context(), to, chat.Once{Key: strconv.Itoa(n)}, chat.Content{Text: "text"})
		}
		is := func(want, err error) {
			t.Helper()
			for _, kind := range []error{chat.ErrGone, chat.ErrNoMessage, chat.ErrRejected} {
				if err == nil || errors.Is(err, kind) != errors.Is(want, kind) {
					t.Errorf("got %v, want %v", err, want)
				}
			}
		}
		id, err := post(s.thread)
		must(t, err)
		s.Delete(s.thread, id)
		is(chat.ErrNoMessage, s.p.Edit(t.Context(), s.thread, id, chat.Content{Text: "other"}))
		s.SetFaults(chattest.Faults{Fail: 1})
		_, err = post(s.thread)
		is(nil, err)
		s.SetFaults(chattest.Faults{})
		for _, place := range []chat.Place{s.thread, s.DirectWith(s.ada)} {
			s.Remove(place)
			_, err = post(place)
			is(chat.ErrGone, err)
		}

		channel := chat.Place{Chat: s.NewChannel()}
		s.Limit(channel.Chat, 7*time.Second)
		_, err = post(channel)
		limit, _ := errors.AsType[*chat.RateLimitError](err)
		equal(t, &chat.RateLimitError{RetryAfter: 7 * time.Second}, limit)

		s.ScaleRates(0.02)
		channel = chat.Place{Chat: s.NewChannel()}
		harness.Eventually(t, "the documented limit", func() bool {
			_, err := post(channel)
			return errors.As(err, &limit)
		})
	})
}

func TestGroups(t *testing.T) {
	onAll(t, func(t *testing.T, s scene) {
		grouper, ok := s.p.(chat.Grouper)
		if !ok {
			t.Skip("the platform has no groups")
		}
		s.SetGroups(s.ada, "7")
		for ask, want := range map[[2]string]bool{{s.ada, "7"}: true, {s.ada, "8"}: false, {s.NewAccount("bob"), "7"}: false, {"1", "7"}: false} {
			got, err := grouper.InGroup(t.Context(), ask[0], ask[1])
			must(t, err)
			equal(t, want, got)
		}
	})
}

type checked interface {
	chat.Platform
	Check(context.Context) (string, error)
}

func platforms(t *testing.T, token string, urls ...string) []checked {
	s, err1 := slack.New(slack.Options{BotToken: token, AppToken: token, APIURL: urls[0]})
	g, err2 := telegram.New(telegram.Options{Token: token, APIURL: urls[1]})
	d, err3 := discord.New(discord.Options{Token: token, APIURL: urls[2]})
	must(t, errors.Join(err1, err2, err3))
	return []checked{s, g, d}
}

func TestWrongTokensStopListeningAndKeepReplies(t *testing.T) {
	for _, p := range platforms(t, "1:wrong", fakeslack.Start(t).URL(), faketelegram.Start(t).URL(), fakediscord.Start(t).URL()) {
		if err := p.Listen(t.Context(), fakechat.NewHost()); !errors.Is(err, chat.ErrRejected) || !strings.Contains(err.Error(), "token") {
			t.Errorf("%s listens: %v", p.Traits().Name, err)
		}
		if _, err := p.Post(t.Context(), chat.Place{Chat: "1"}, chat.Once{}, chat.Content{Text: "a"}); err == nil || errors.Is(err, chat.ErrRejected) || errors.Is(err, chat.ErrGone) {
			t.Errorf("%s posts: %v", p.Traits().Name, err)
		}
	}
}

func TestErrorsHoldNoToken(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, r *http.Request) { // a proxy that quotes the request
			http.Error(w, "no route to "+r.URL.Path+" "+r.Header.Get("Authorization"), http.StatusBadGateway)
		},
	} {
		server := httptest.NewServer(handler)
		defer server.Close()
		for _, p := range platforms(t, "1:hunter2", server.URL, server.URL, server.URL) {
			_, checkErr := p.Check(t.Context())
			_, postErr := p.Post(t.Context(), chat.Place{Chat: "1"}, chat.Once{}, chat.Content{Text: "a"})
			_, fileErr := chatio.Download(t.Context(), server.Client(), server.URL+"/file/bot1:hunter2/a", "")
			for _, err := range []error{checkErr, postErr, fileErr, p.Listen(t.Context(), fakechat.NewHost())} {
				if err == nil || strings.Contains(err.Error(), "hunter2") || errors.Is(err, chat.ErrRejected) {
					t.Errorf("%s: %v", p.Traits().Name, err)
				}
			}
		}
	}
}
