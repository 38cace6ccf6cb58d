package chats

import (
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestPromptedOnSlackApprovedOnTelegramWatchedOnDiscord(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	kim := join(t, r, fakeslack.Start(t), "kim", events.Driver)
	lee := join(t, r, faketelegram.Start(t), "lee", events.Approver)
	ann := join(t, r, fakediscord.Start(t), "ann", events.Viewer)
	for _, p := range []person{kim, lee, ann} {
		edge(t, r.Client, p.Service, chat.Options{})
	}
	kim = kim.mention("hello")
	kim.see("echo: hello")
	id := latest(t, r.Client).ID()
	lee.say("/attach " + id)
	lee.see("not shared with lee")
	kim.say("!share lee ann")
	kim.see("lee", "ann")

	ann = ann.mention("!attach " + id)
	harness.Until(t, latest(t, r.Client), "a second binding", func(s *events.State) bool { return len(s.Bindings) == 2 })
	kim.say("[ask] make deploy")
	ann.see("kim (slack)", "[ask] make deploy")
	ann.press(ann.see("$ make deploy", "Waiting for someone with the approver role"), "Allow")
	ann.notice("approver role")
	ann.say("go on then")
	ann.see("refused", "driver role")

	// Someone who joins while a gate is open is shown its card.
	lee.say("/attach " + id)
	lee.press(lee.see("$ make deploy"), "Allow")
	for _, p := range []person{kim, lee, ann} {
		if card := p.see("$ make deploy", "allowed by lee (telegram)"); len(card.Buttons) > 0 {
			t.Errorf("a settled card has buttons: %+v", card)
		}
		p.want(1, "$ make deploy")
	}
	kim.want(0, "kim (slack):")
}

func TestEditorsPromptIsApprovedFromADirectMessage(t *testing.T) {
	t.Parallel()
	slack := fakeslack.Start(t)
	kim := newPerson(t, slack, "kim")
	b := harness.Up(t, slack.Config()+"\n[chat]\nnotify_after = \"50ms\"\n[users.kim]\nrole = \"approver\"\nslack = \""+kim.account+"\"\n")
	connected(t, slack)

	cmd := b.Command("acp", "--as", "kim")
	in, err := cmd.StdinPipe()
	harness.Must(t, err)
	editor := harness.Start(t, cmd)
	send := func(line string) {
		_, err := in.Write([]byte(`{"jsonrpc":"2.0",` + line + "}\n"))
		harness.Must(t, err)
	}
	send(`"id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{}}`)
	editor.WaitFor("agentCapabilities")
	send(`"id":2,"method":"session/new","params":{"cwd":"` + b.Workspace + `","mcpServers":[]}`)
	editor.WaitFor("sessionId")
	s := latest(t, b.Client())
	send(`"id":3,"method":"session/prompt","params":{"sessionId":"` + s.ID() + `","prompt":[{"type":"text","text":"[ask] make release"}]}`)
	editor.WaitFor("session/request_permission")
	harness.Must(t, in.Close())
	editor.Wait()

	kim.press(kim.see("$ make release"), "Allow")
	kim.see("$ make release", "allowed by kim (slack)")
	kim.see("Turn 1 completed", "allowed")
}

func TestOnlyWhatNobodySeesIsNotified(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), harness.Context(t)
	owner := r.Owner(actors.Config{})
	kim := join(t, r, faketelegram.Start(t), "kim", events.Approver)
	edge(t, r.Client, kim.Service, chat.Options{NotifyAfter: time.Hour})
	c, err := r.Client.AsUser(ctx, "kim")
	harness.Must(t, err)
	s, err := c.Open(ctx, events.Spec{Name: "desk"})
	harness.Must(t, err)

	watcher, err := s.Follow(ctx)
	harness.Must(t, err)
	submit(t, s, "[ask] promptly")
	for len(watcher.State().Gates) == 0 {
		_, err := watcher.Next(ctx)
		harness.Must(t, err)
	}
	_, err = s.Answer(ctx, events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	_, err = s.Run(ctx, client.Input{Text: "watched"})
	harness.Must(t, err)
	submit(t, s, "[ask] cut off")
	harness.Gates(t, s, 1)
	owner.Kill()
	r.Owner(actors.Config{})
	lost := kim.see("desk", "Turn 3 was lost")
	kim.want(1, "")

	watcher.Close()
	kim.press(lost, "Continue")
	kim.see("Turn 3 was lost", "kim (telegram)")
	harness.Eventually(t, "the new turn's gate", func() bool { // asked without following, which would be to watch
		_, err := s.Post(ctx, events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Verdict: events.Allow}})
		return err == nil
	})
	kim.see("Turn 4 completed")
	kim.press(lost, "Discard")
	harness.Eventually(t, "a word on the old button", func() bool { return len(kim.Notices(kim.account)) > 0 })
}

func TestTwoSessionsGatesInOneDirectMessage(t *testing.T) {
	t.Parallel()
	r, ctx := rig.Up(t), harness.Context(t)
	kim := join(t, r, faketelegram.Start(t), "kim", events.Approver)
	edge(t, r.Client, kim.Service, chat.Options{NotifyAfter: 50 * time.Millisecond})
	c, err := r.Client.AsUser(ctx, "kim")
	harness.Must(t, err)
	for _, name := range []string{"first", "second"} {
		s, err := c.Open(ctx, events.Spec{Name: name})
		harness.Must(t, err)
		submit(t, s, "[ask] run "+name)
		kim.see("$ run " + name)
	}
	kim.say("yes")
	kim.see("2 gates are open")
	kim.say("allow g1-1")
	kim.see("Two sessions here")
	kim.reply(kim.see("$ run first").ID, "no")
	kim.see("$ run first", "denied by kim")
	kim.want(1, "by kim")
}

// Neither a restart nor the placeholder that Telegram needs lets an answer reach a card that was not there.
func TestAnswerTypedBeforeItsCardApprovesNothing(t *testing.T) {
	t.Parallel()
	r, telegram := rig.Up(t), faketelegram.Start(t)
	kim := join(t, r, telegram, "kim", events.Approver)
	stop := edge(t, r.Client, telegram, chat.Options{})
	kim.say("hello")
	kim.see("echo: hello")
	atRest(t, r, "telegram")
	stop()

	s, writes := latest(t, r.Client), telegram.Count("write")
	kim.say("yes")
	submit(t, s, "[ask] rm -rf")
	harness.Gates(t, s, 1)
	edge(t, r.Client, telegram, chat.Options{Defaults: chat.Settings{Quiet: new(true)}})
	kim.see("written before the request was shown")
	kim.see("$ rm -rf")
	kim.see("admin (api)")
	if state, err := s.State(t.Context()); err != nil || len(state.Gates) != 1 || len(state.Queue) > 0 {
		t.Errorf("the gate should be open, with nothing queued: %+v, %v", state, err)
	}
	// The card, and two messages that are each a placeholder and an edit. Nothing old is sent again.
	if n := telegram.Count("write") - writes; n != 5 {
		t.Errorf("the restarted edge made %d writes, want 5: %+v", n, kim.Shown(kim.place))
	}
}

func TestBareAnswerBelongsToTheCardAboveIt(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	kim := join(t, r, fakediscord.Start(t), "kim", events.Approver)
	edge(t, r.Client, kim.Service, chat.Options{})
	kim.say("[ask2]")
	kim.see("g1-2", "$ ")
	kim.say("yes")
	kim.see("2 gates are open")
	_, err := latest(t, r.Client).Answer(t.Context(), events.Answer{Gate: "g1-2", Verdict: events.Deny})
	harness.Must(t, err)
	kim.say("yes")
	kim.see("may have been meant for g1-2")
	kim.say("allow g1-1")
	kim.see("first ", ", second ")
	kim.say("yes") // with no gate near, it is a prompt
	kim.see("echo: yes")
}

func TestPairAndThreadCommands(t *testing.T) {
	t.Parallel()
	telegram := faketelegram.Start(t)
	b, kim := harness.Up(t, telegram.Config()), newPerson(t, telegram, "kim")
	b.Run("pair", "nobody").Want(1, "no user")
	kim.say("/pair AAAAA-BBBBB")
	kim.see("that code is wrong")
	b.Run("audit", "--user", "telegram:stranger").Want(0, "sign_in.rejected", "a pairing code")
	kim.say("/start " + strings.TrimSpace(b.Run("pair").Want(0, "!pair").Stdout))
	kim.see("now admin")

	b.Run("run", "--session", "fix-ci", "hello").Want(0)
	b.Run("thread", "detach", "fix-ci").Want(1, "not live")
	b.Run("thread", "open", "fix-ci", "telegram", "-1").Want(1, "cannot open a thread")
	b.Run("thread", "open", "--wait", "1s", "fix-ci", "slack", "C1").Want(3, "no slack edge")
	channel := telegram.NewChannel()
	b.Run("thread", "open", "fix-ci", "telegram", channel).Want(0, "Opened telegram:"+channel+"/")
	topic := kim.in(telegram.Threads(channel)[0])
	topic.say("from the phone")
	topic.see("echo: from the phone")
	b.Run("thread", "list", "fix-ci", "--json").Want(0, `{"places":["telegram:`+channel)

	b.Run("thread", "detach", "fix-ci").Want(0, "Detached")
	topic.see("Detached by admin")
	topic.say("nobody hears this")
	topic.say("/status")
	topic.see("no session here")
	if n := len(b.Journal()); n != 2 {
		t.Errorf("the agent was told %d things, want 2", n)
	}
}
