package discord_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/edges/discord"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/rig/harness"
)

func start(t *testing.T) (s *fakediscord.Server, host *fakechat.Host, ada string, channel chat.Place) {
	t.Parallel()
	s = fakediscord.Start(t)
	return s, fakechat.NewHost(), s.NewAccount("ada"), chat.Place{Chat: s.NewChannel()}
}

func equal(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func caughtUp(t *testing.T, host *fakechat.Host, times int) {
	t.Helper()
	harness.Eventually(t, "catching up", func() bool { return host.CaughtUp() >= times })
}

func TestDialect(t *testing.T) {
	equal(t, []string{"**Plan**\n\n1\\. *a*, `b<c` [d](<https://example.com/a_b>) snake\\_case \\<@1>\n\n> ~~e~~\n\n```go\nf\n```"},
		markup.Split("# Plan\n1. *a*, `b<c` [d](https://example.com/a_b) snake_case <@1>\n\n> ~~e~~\n```go\nf", discord.Dialect))
}

func TestRestartsResumeAndGetTheClicksInBetween(t *testing.T) {
	s, host, ada, channel := start(t)
	for i := 1; i <= 5; i++ {
		stop := host.Listen(t, s.Platform())
		caughtUp(t, host, i)
		host.Clicks(t, i-1)
		stop()
		s.Press(ada, channel, "1", strconv.Itoa(i))
	}
	equal(t, []int{1, 4}, []int{s.Count("identify"), s.Count("resume")})
}

func TestReconnectResumesAndAnExpiredSessionCatchesUp(t *testing.T) {
	s, host, ada, channel := start(t)
	host.Listen(t, s.Platform())
	host.Listen(t, s.Platform())
	caughtUp(t, host, 1)
	s.Reconnect()
	caughtUp(t, host, 2)
	equal(t, []int{1, 1}, []int{s.Count("identify"), s.Connections()})
	s.ExpireSessions()
	s.Say(ada, channel, chattest.Said{Text: "in the gap"})
	host.Messages(t, 1)
	equal(t, 2, s.Count("identify"))
}

func TestASilentConnectionIsReplaced(t *testing.T) {
	s, host, _, _ := start(t)
	s.SetHeartbeat(50*time.Millisecond, false)
	host.Listen(t, s.Platform())
	harness.Eventually(t, "a resume", func() bool { return s.Count("resume") > 0 })
}

func TestTheLastIdentifiesAreNotSpent(t *testing.T) {
	s, host, _, _ := start(t)
	s.SetIdentifies(100)
	for i := 1; i <= 5; i++ {
		stop := host.Listen(t, s.Platform())
		harness.Eventually(t, "a look at the budget", func() bool { return s.Count("budget") >= i })
		stop()
	}
	recorded, _ := host.Load(t.Context(), "identified")
	equal(t, []int{0, 0}, []int{s.Count("identify"), len(recorded)})
}

func TestAMissingIntentIsFinalAndExplained(t *testing.T) {
	s, host, _, _ := start(t)
	p := s.Platform().(*discord.Platform)
	name, err := p.Check(t.Context())
	equal(t, []any{"@belay", nil}, []any{name, err})
	s.DenyIntent()
	_, err = p.Check(t.Context())
	for _, err := range []error{err, p.Listen(t.Context(), host)} {
		if !errors.Is(err, chat.ErrRejected) || !strings.Contains(err.Error(), "Message Content Intent") {
			t.Errorf("got %v", err)
		}
	}
	equal(t, 1, s.Count("identify"))
}

func TestSendsAreFoundAfterTheirNoncesAreForgotten(t *testing.T) {
	s, _, ada, channel := start(t)
	p := s.Platform()
	send := func(once chat.Once) string {
		id, err := p.Post(t.Context(), channel, once, chat.Content{Text: " same "})
		once.Key += "file"
		equal(t, nil, errors.Join(err, p.Upload(t.Context(), channel, once, chat.File{Name: "a", Data: []byte("a")})))
		return id
	}
	for range 120 {
		s.Say(ada, channel, chattest.Said{Text: "same"})
	}
	first, longAgo := send(chat.Once{Key: "a"}), time.Now().Add(-time.Hour)
	s.ForgetNonces()
	equal(t, first, send(chat.Once{Key: "a", Since: longAgo}))
	send(chat.Once{Key: "b", Since: longAgo, After: first})
	equal(t, 4, len(s.Shown(channel)))
}

func TestThreadsOpenOnceAndWakeForAnEdit(t *testing.T) {
	s, _, ada, channel := start(t)
	p, thread := s.Platform(), chat.Place{Chat: channel.Chat, Thread: s.Say(ada, channel, chattest.Said{Text: "root"})}
	for range 2 {
		place, err := p.OpenThread(t.Context(), channel.Chat, thread.Thread, "title", chat.Once{})
		equal(t, []any{thread, nil}, []any{place, err})
	}
	id, err := p.Post(t.Context(), thread, chat.Once{}, chat.Content{Text: "card"})
	s.Archive(thread)
	equal(t, nil, errors.Join(err, p.Edit(t.Context(), thread, id, chat.Content{Text: "allowed"})))
	equal(t, "allowed", s.Shown(thread)[0].Text)
}

func TestAnEmptyBucketIsNotTried(t *testing.T) {
	s, _, _, channel := start(t)
	s.ScaleRates(0.01)
	p := s.Platform()
	_, first := p.Post(t.Context(), channel, chat.Once{}, chat.Content{Text: "a"})
	_, second := p.Post(t.Context(), channel, chat.Once{}, chat.Content{Text: "b"})
	_, limited := errors.AsType[*chat.RateLimitError](second)
	equal(t, []any{nil, true, 0}, []any{first, limited, s.Count("limit")})
}
