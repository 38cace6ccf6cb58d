package chats

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// service is a fake, with all that people do there.
type service interface {
	chattest.Service
	SayWith(account string, in chat.Place, said chattest.Said, fields fakechat.Object) string
	Forward(account string, in chat.Place, f fakechat.Forward)
	Compose(account string, in chat.Place, said chattest.Said) []func() string
	Speak(account string, in chat.Place, recording []byte)
	Edit(in chat.Place, id, text string)
	Retract(in chat.Place, id string) bool
	Refuse(fakechat.Refusal) (lift func())
	Count(what string) int
	Config() string
}

type object = fakechat.Object

var services = map[string]func(testing.TB) service{
	"slack":    func(t testing.TB) service { return fakeslack.Start(t) },
	"telegram": func(t testing.TB) service { return faketelegram.Start(t) },
	"discord":  func(t testing.TB) service { return fakediscord.Start(t) },
}

// onEach runs a test on every platform at once, as kim, an approver, in her direct messages.
func onEach(t *testing.T, options chat.Options, test func(t *testing.T, r *rig.Rig, s service, kim person)) {
	t.Parallel()
	var all sync.WaitGroup
	for name, start := range services {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				r, s := rig.Up(t), start(t)
				kim := join(t, r, s, "kim", events.Approver)
				edge(t, r.Client, s, options)
				test(t, r, s, kim)
			})
		})
	}
	all.Wait()
}

func (p person) platform() string { return p.Platform().Traits().Name }

// settled returns the session once everything that p has sent so far has had its effect.
func (p person) settled(s *client.Session) *events.State {
	p.t.Helper()
	n := len(p.with("Status:"))
	p.say("!status")
	harness.Eventually(p.t, "the status", func() bool { return len(p.with("Status:")) > n })
	_, err := s.Control(p.t.Context(), events.Command{Kind: events.KindOpen})
	harness.Must(p.t, err)
	state, err := s.State(p.t.Context())
	harness.Must(p.t, err)
	return state
}

func TestOnlyOwnWordsAnswerOrCommand(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		kim.say("[ask] deploy")
		kim.see("$ deploy")
		for _, words := range []string{"Yes", "/stop"} {
			s.Forward(kim.account, kim.place, fakechat.Forward{Author: "Ann", Text: words})
			whole := func(kind string) object {
				return object{"entities": []object{{"type": kind, "offset": 0, "length": len(words)}}}
			}
			quotation := object{"type": "blockquote", "blocks": []object{{"type": "paragraph", "text": words}}}
			for _, fields := range map[string][]object{
				"telegram": {
					{"via_bot": object{"id": 9, "is_bot": true}},
					{"is_from_offline": true},
					{"forward_origin": object{"type": "hidden_user"}, "text": nil, "caption": words},
					{"text": nil, "rich_message": object{"blocks": []object{quotation}}},
					{"text": "what?", "entities": nil, "external_reply": object{}, "quote": object{"text": words}},
					whole("blockquote"), whole("strikethrough"), whole("pre"),
				},
				"slack": {
					{"bot_id": "B1"},
					{"text": "&gt; " + words},
					{"text": "", "blocks": []object{{"type": "section", "text": object{"type": "mrkdwn", "text": words}}}},
				},
				"matrix": {
					{"msgtype": "m.notice"},
					{"msgtype": "m.emote"},
					{"msgtype": "org.example.next_year"},
					{"body": "> " + words},
				},
				"discord": {
					{"webhook_id": "1"},
					{"type": 20},
					{"content": "> " + words},
					{"content": "", "poll": object{"question": object{"text": words}}},
				},
			}[kim.platform()] {
				s.SayWith(kim.account, kim.place, chattest.Said{Text: words}, fields)
			}
		}
		state := kim.settled(latest(t, r.Client))
		if len(state.Gates) != 1 || state.Stopping != nil || len(state.Closed) > 0 {
			t.Fatalf("someone else's words had an effect: %+v", state.Closed)
		}
		if first := state.Queue[0].Prompt.Text; !strings.Contains(first, "[A forwarded message") || !strings.Contains(first, "\n> Yes") {
			t.Errorf("the agent is given the forward as %q", first)
		}
		kim.see("Only your own words")
		kim.say("Yes")
		kim.see("$ deploy", "allowed by kim")
	})
}

func TestAnswerToAClosedCardIsNoPrompt(t *testing.T) {
	t.Parallel()
	control := func(c events.Command) func(*client.Session) {
		return func(s *client.Session) {
			_, err := s.Control(t.Context(), c)
			harness.Must(t, err)
		}
	}
	allow := control(events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Verdict: events.Allow}})
	for name, c := range map[string]struct {
		close  func(*client.Session)
		reason bool
		why    string
	}{
		"allowed elsewhere":          {close: allow, why: "already allowed by admin"},
		"stopped":                    {close: control(events.Command{Kind: events.KindCancel}), why: "withdrawn: the turn was stopped"},
		"while a reason was awaited": {close: allow, reason: true, why: "already allowed by admin"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Up(t)
			kim := join(t, r, fakeslack.Start(t), "kim", events.Approver)
			edge(t, r.Client, kim.Service, chat.Options{})
			kim.say("[ask] deploy")
			card, s := kim.see("$ deploy"), latest(t, r.Client)
			late := []string{"deny: wait", "yes", "allow all", "allow g1-1"}
			if c.reason {
				kim.press(card, "Deny with a reason")
				kim.see("your reason")
				late = []string{"it is Friday"}
			}
			c.close(s)
			harness.Until(t, s, "the turn to end", func(s *events.State) bool { return s.Turn == nil })
			for _, words := range late {
				kim.say(words)
			}
			harness.Eventually(t, "the refusals", func() bool { return len(kim.with("did nothing", c.why)) == len(late) })
			kim.press(card, "Allow")
			kim.notice(c.why)
			if state := kim.settled(s); state.Generation != 1 || len(state.Queue) > 0 {
				t.Errorf("a late answer became a prompt: %+v", state)
			}
			kim.say("!queue yes")
			kim.see("echo: yes")
		})
	}
}

// A colleague settles the card that kim is about to answer, and the next one takes its place.
func TestAnswerMissesTheCardThatHasJustReplacedItsOwn(t *testing.T) {
	t.Parallel()
	r := scripted(t, func(ctx context.Context, h agents.Host, _ string) error {
		for n := 0; ; n++ {
			tool := &events.Tool{ID: fmt.Sprint(n), Name: "Bash", Kind: "execute", Command: fmt.Sprintf("step%d!", n)}
			if _, err := h.Ask(agents.Request{Tool: tool}).Wait(ctx); err != nil {
				return err
			}
		}
	})
	kim := join(t, r, fakeslack.Start(t), "kim", events.Approver)
	edge(t, r.Client, kim.Service, chat.Options{})
	kim.say("go")
	kim.see("$ step0!")
	s := latest(t, r.Client)
	step := 0
	// A stalled test may act too late to be refused, so it has several goes.
	refusedOnce := func(act func(chattest.Shown), refused func() bool) {
		for range 5 {
			_, _ = s.Answer(t.Context(), events.Answer{Verdict: events.Deny})
			step++
			command := fmt.Sprintf("$ step%d!", step)
			act(kim.see(command))
			harness.Eventually(t, "an outcome", func() bool { return refused() || len(kim.with(command, "allowed by")) > 0 })
			if refused() {
				return
			}
			step++
			kim.see(fmt.Sprintf("$ step%d!", step))
		}
		t.Fatal("every answer landed on the new card")
	}
	refusedOnce(func(chattest.Shown) { kim.say("yes") }, func() bool { return len(kim.with("may have been meant for")) > 0 })
	refusedOnce(func(card chattest.Shown) { kim.press(card, "Allow") }, func() bool { return len(kim.Notices(kim.account)) > 0 })
	kim.notice("only just appeared")

	card := kim.see(fmt.Sprintf("$ step%d!", step))
	harness.Eventually(t, "a later press to count", func() bool {
		kim.press(card, "Allow")
		return len(kim.with(fmt.Sprintf("$ step%d!", step), "allowed by kim")) > 0
	})
}
