package chats

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestCustomCommands(t *testing.T) {
	t.Parallel()
	r, slack := rig.Up(t), fakeslack.Start(t)
	kim := join(t, r, slack, "kim", events.Driver)
	var deploys atomic.Int32
	options := chat.Options{
		Commands: []chat.Command{
			{Name: "Deploy", Hint: "where", Description: "Ship it", Run: func(_ context.Context, c chat.Call) (string, error) {
				deploys.Add(1)
				return c.Client.Principal().User + " deploys to **" + c.Args + "**", nil
			}},
			{Name: "usage", Run: func(context.Context, chat.Call) (string, error) { return "", errors.New("no meter") }},
			{Name: "crash", Run: func(context.Context, chat.Call) (string, error) { panic("oops") }},
			{Name: "review", Prompt: "Review {args} now"},
		},
		Disabled: []string{"undo", "detach"},
		CatchAll: func(_ context.Context, c chat.Call) (string, error) { return "caught " + c.Name, nil },
	}
	edge(t, r.Client, slack, options)
	edge(t, r.Client, slack, options)
	slack.SetFaults(chattest.Faults{Twice: true})
	for _, step := range [][2]string{
		{"!DEPLOY the  Moon", "kim deploys to the  Moon"}, {"!usage", "!usage failed: no meter"}, {"!crash", "panic: oops"},
		{"!review main", "echo: Review main now"}, {"!undo", "disabled"}, {"!detach", "!detach: the operator"}, {"!what", "caught what"},
		{"/etc/hosts is wrong", "echo: /etc/hosts"}, {"/compact", "compacted"}, {"!help", "!deploy where Ship it"},
	} {
		kim.say(step[0])
		kim.see(step[1])
	}
	if kim.want(1, "kim deploys"); deploys.Load() != 1 {
		t.Errorf("the handler ran %d times", deploys.Load())
	}
}

func TestGroupConfersARole(t *testing.T) {
	t.Parallel()
	r, discord := rig.Up(t), fakediscord.Start(t)
	member, outsider, listed := newPerson(t, discord, "member"), newPerson(t, discord, "outsider"), join(t, r, discord, "listed", events.Viewer)
	discord.SetGroups(member.account, "11", "22")
	discord.SetGroups(outsider.account, "33")
	discord.SetGroups(listed.account, "22")
	edge(t, r.Client, discord, chat.Options{Groups: map[string]events.Role{"11": events.Viewer, "22": events.Approver}})
	member.say("[ask] ls")
	card := member.see("$ ls")
	outsider.say("hello")
	outsider.see("not a user")
	outsider.press(card, "Allow")
	outsider.notice("not a user")
	listed.say("hello")
	listed.see("driver role")
	member.press(card, "Allow this directory")
	member.see("$ ls", "discord:"+member.account, "own sessions in")
}

func scripted(t testing.TB, script rig.Script) *rig.Rig {
	r := rig.New(t)
	r.Owner(actors.Config{DefaultAgent: "script", Drivers: map[string]agents.Driver{"script": script}})
	return r
}

func TestAutomaticApprovalsShareANotice(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options chat.Options
		count   int // or zero for approvals that never pause
	}{
		"after quiet":         {chat.Options{BatchQuiet: 2 * time.Second, BatchWait: time.Hour}, 3},
		"at the longest wait": {chat.Options{BatchQuiet: time.Hour, BatchWait: 300 * time.Millisecond}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := scripted(t, func(ctx context.Context, h agents.Host, _ string) error {
				ask := func(n int) agents.Gate {
					return h.Ask(agents.Request{Tool: &events.Tool{ID: fmt.Sprint(n), Name: "Bash", Kind: "execute", Command: fmt.Sprint("step", n)}})
				}
				_, err := ask(0).Wait(ctx)
				for n := 1; n <= c.count; n++ {
					ask(n)
				}
				for n, tick := 1, time.Tick(50*time.Millisecond); c.count == 0 && err == nil; n++ {
					<-tick
					_, err = ask(n).Wait(ctx)
				}
				<-ctx.Done()
				return ctx.Err()
			})
			kim := join(t, r, fakeslack.Start(t), "kim", events.Approver)
			edge(t, r.Client, kim.Service, c.options)
			kim.say("go")
			kim.press(kim.see("$ step0"), "Allow all")
			notice := kim.see("🔓", "step1 allowed by")
			if c.count > 0 && !strings.Contains(notice.Text, "3 requests") {
				t.Errorf("the notice is %q", notice.Text)
			}
			kim.say("!stop")
			kim.see("The turn was cancelled")
		})
	}
}

func TestErrorsAreCountedAndToolsCanBeQuiet(t *testing.T) {
	t.Parallel()
	r, slack := rig.Up(t), fakeslack.Start(t)
	kim := join(t, r, slack, "kim", events.Driver)
	edge(t, r.Client, slack, chat.Options{ErrorDebounce: time.Hour})
	for range 3 {
		kim.say("[fail] out of credit")
	}
	kim.see("out of credit", "3 times")
	kim.say("[fail] another")
	kim.see("another")
	kim.want(1, "out of credit")

	kim.say("!nonsense")
	kim.see("no command !nonsense", "!help")
	kim.say("[rich]")
	kim.see("rich")
	atRest(t, r, "slack")
	loud := len(kim.with("✓"))
	kim.say("!quiet")
	kim.say("[rich] again")
	kim.say("end")
	kim.see("echo: end")
	kim.want(1, "Plan")
	if kim.want(loud, "✓"); loud == 0 {
		t.Error("no tool activity was shown")
	}
}

func TestSessionThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	r, telegram := rig.New(t), faketelegram.Start(t)
	kim := join(t, r, telegram, "kim", events.Admin)
	bad := telegram.NewGroup()
	edge(t, r.Client, telegram, chat.Options{Chats: map[string]chat.Settings{bad: {Agent: "nobody"}}})
	telegram.Say(kim.account, chat.Place{Chat: bad}, chattest.Said{Text: "hello", Mention: true})
	kim.say("stored with no owner")
	harness.Eventually(t, "both to be acknowledged", func() bool { return telegram.Pending() == 0 })
	r.Owner(actors.Config{})
	kim.in(chat.Place{Chat: bad}).see("nobody")
	kim.see("echo: stored with no owner")

	kim.say("!delete confirm")
	kim.see("no session now")
	kim.say("afresh")
	kim.see("echo: afresh")
}

func TestFileThatIsTooLargeRefusesItsPrompt(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	c, err := client.New(r.Connect(), client.Options{Limits: client.Limits{AttachmentBytes: 10}})
	harness.Must(t, err)
	t.Cleanup(c.Close)
	kim := join(t, r, fakediscord.Start(t), "kim", events.Driver)
	edge(t, c, kim.Service, chat.Options{})
	kim.Say(kim.account, kim.place, chattest.Said{Text: "read this", Files: []chat.File{{Name: "big.txt", MediaType: "text/plain", Data: make([]byte, 11)}}})
	kim.see("big.txt", "limit of 10 bytes")
	kim.say("next")
	kim.see("echo: next")
	kim.want(0, "read this")
}

func TestOutageDelaysRepliesAndEditsCoalesce(t *testing.T) {
	t.Parallel()
	r, slack := rig.Up(t), fakeslack.Start(t)
	kim := join(t, r, slack, "kim", events.Driver)
	edge(t, r.Client, slack, chat.Options{})
	kim.say("hello")
	kim.see("echo: hello")
	s, writes := latest(t, r.Client), slack.Count("write")
	slack.SetFaults(chattest.Faults{Fail: 1})
	kim.say("[slow 30 10]")
	kim.say("after")
	harness.Until(t, s, "the turns to end", func(s *events.State) bool { return s.Tip == 3 })
	failsAgain := func() {
		fails := slack.Count("fail")
		harness.Eventually(t, "another write to fail", func() bool { return slack.Count("fail") > fails })
	}
	// A try that began in mid-turn must not outlast the outage: it has half the reply, and would add an edit.
	failsAgain()
	kim.say("!version")
	failsAgain()
	slack.SetFaults(chattest.Faults{})
	kim.see("echo: after")
	kim.see("fakeagent")
	kim.want(1, "1 2 3", "29 30")
	// The post that was in doubt, one edit of it, and the two other messages.
	if n := slack.Count("write") - writes; n > 4 {
		t.Errorf("catching up took %d writes", n)
	}
}

func TestDeletedCardComesBackAndLongRequestIsAFile(t *testing.T) {
	t.Parallel()
	r, discord := rig.Up(t), fakediscord.Start(t)
	kim := join(t, r, discord, "kim", events.Approver)
	command := "echo \u202e" + strings.Repeat("long ", 20000) + "; rm -rf /"
	edge(t, r.Client, discord, chat.Options{})
	kim.say("hello")
	kim.see("echo: hello")
	submit(t, latest(t, r.Client), "[ask] "+command)
	card := kim.see("Permission", `\u202e`, "[cut:")
	kim.press(card, "Show all")
	harness.Eventually(t, "the whole request", func() bool {
		last := kim.see("")
		return len(last.Files) == 1 && strings.Contains(string(last.Files[0].Data), "long ; rm -rf /")
	})
	discord.Delete(kim.place, card.ID)
	kim.say("deny: too long")
	kim.see("Permission", "denied by kim", "too long")
}
