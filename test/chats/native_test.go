package chats

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestSlacksCommandIsAnsweredPrivately(t *testing.T) {
	t.Parallel()
	r, slack := rig.Up(t), fakeslack.Start(t)
	kim, ann := join(t, r, slack, "kim", events.Driver), newPerson(t, slack, "ann")
	edge(t, r.Client, slack, chat.Options{})
	joined, outside := chat.Place{Chat: slack.NewChannel()}, chat.Place{Chat: slack.NewChannel()}
	slack.SetMember(outside.Chat, false)

	slack.Slash(kim.account, joined, "list")
	kim.notice("no sessions yet")
	slack.Slash(kim.account, outside, "")
	kim.notice("/detach")
	slack.Slash(kim.account, outside, "new")
	kim.notice("not_in_channel")
	slack.Slash(kim.account, kim.place, "steer hello")
	kim.notice("Sent to the agent: hello")
	kim.see("echo: hello")

	// A conversation between two people is not one with the bot.
	slack.SetMember(ann.place.Chat, false)
	slack.Slash(kim.account, ann.place, "steer private")
	harness.Eventually(t, "a second refusal", func() bool {
		return strings.Count(strings.Join(slack.Notices(kim.account), "\n"), "not_in_channel") == 2
	})
	for range 2 {
		slack.Slash(ann.account, outside, "list")
	}
	harness.Eventually(t, "both answers to a stranger", func() bool { return len(slack.Notices(ann.account)) == 2 })
	if shown := slack.Shown(joined); len(shown) > 0 {
		t.Errorf("the channel was shown %+v", shown)
	}
}

func TestSlacksStatusIsSetAgainAfterAPost(t *testing.T) {
	t.Parallel()
	said := make(chan struct{})
	r := scripted(t, func(ctx context.Context, h agents.Host, _ string) error {
		<-said
		_ = h.Emit(events.Chunk{Kind: events.PartText, Text: "half way"})
		<-ctx.Done()
		return ctx.Err()
	})
	slack := fakeslack.Start(t)
	kim := join(t, r, slack, "kim", events.Driver)
	edge(t, r.Client, slack, chat.Options{})
	slack.Say(kim.account, chat.Place{Chat: slack.NewChannel()}, chattest.Said{Text: "go", Mention: true})
	harness.Eventually(t, "the status", func() bool { return slack.Count("typing") == 1 })
	posted := time.Now()
	close(said)
	harness.Eventually(t, "the status again", func() bool { return slack.Count("typing") == 2 })
	if time.Since(posted) > 55*time.Second {
		t.Error("the status came back only when it ran out")
	}
}

func TestDiscordsSlashCommands(t *testing.T) {
	t.Parallel()
	r, discord := rig.Up(t), fakediscord.Start(t)
	kim := join(t, r, discord, "kim", events.Driver)
	edge(t, r.Client, discord, chat.Options{Commands: []chat.Command{{Name: "team:review", Prompt: "review"}}, Disabled: []string{"undo"}})
	harness.Eventually(t, "the menu", func() bool { return slices.Contains(discord.Menu(), "stop") })
	if menu := discord.Menu(); slices.Contains(menu, "undo") {
		t.Errorf("a disabled command is in %v", menu)
	}
	kim = kim.mention("[hang]")
	kim.see("hanging")
	discord.Slash(kim.account, kim.place, "queue after that")
	kim.notice("Sent to the agent")
	discord.Slash(kim.account, kim.place, "stop")
	kim.notice("Stopped")
	kim.see("echo: after that")
	discord.Slash(kim.account, kim.place, "help")
	kim.notice("/version")
	kim.want(0, "/version")

	discord.SayWith(kim.account, chat.Place{Chat: kim.place.Chat}, chattest.Said{Text: "<@&" + fakediscord.BotRole + "> page <@&77>"}, nil)
	harness.Eventually(t, "a thread for the role's mention", func() bool { return len(discord.Threads(kim.place.Chat)) == 2 })
	kim.in(discord.Threads(kim.place.Chat)[1]).see("echo: page @oncall")
}

func TestTelegramsMenuTopicsAndPreviews(t *testing.T) {
	t.Parallel()
	r, telegram := rig.Up(t), faketelegram.Start(t)
	telegram.Configure(true, false)
	kim := join(t, r, telegram, "kim", events.Approver)
	metrics := prometheus.NewRegistry()
	edge(t, r.Client, telegram, chat.Options{NotifyAfter: time.Millisecond, Metrics: metrics})
	harness.Eventually(t, "the menu", func() bool { return slices.Contains(telegram.Menu(), "stop") })

	kim.say("/new")
	harness.Eventually(t, "a topic", func() bool { return len(telegram.Threads(kim.place.Chat)) == 1 })
	topic := kim.in(telegram.Threads(kim.place.Chat)[0])
	topic.see("Started the session")
	topic.say("in the topic")
	topic.see("echo: in the topic")

	c, err := r.Client.AsUser(t.Context(), "kim")
	harness.Must(t, err)
	s, err := c.Open(t.Context(), events.Spec{Name: "nightly"})
	harness.Must(t, err)
	submit(t, s, "[ask] make deploy")
	kim.see("$ make deploy")
	previews := telegram.Previews(kim.place)
	if preview := events.Cut(previews[len(previews)-1], 80); !strings.Contains(preview, "nightly") || !strings.Contains(preview, "make deploy") {
		t.Errorf("a phone's notification reads %q", preview)
	}

	families, err := metrics.Gather()
	harness.Must(t, err)
	seen := map[string]bool{}
	for _, f := range families {
		m := f.Metric[0]
		seen[f.GetName()] = m.GetCounter().GetValue()+m.GetGauge().GetValue()+float64(m.GetHistogram().GetSampleCount()) > 0
	}
	for _, name := range []string{"messages_total", "posts_total", "lag_seconds", "bindings_held"} {
		if !seen["belay_chat_"+name] {
			t.Errorf("belay_chat_%s is missing or zero: %v", name, seen)
		}
	}
}
