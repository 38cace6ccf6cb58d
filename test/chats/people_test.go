package chats

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// prompts waits for a session to have run so many turns, and returns all that it has.
func prompts(t testing.TB, s *client.Session, n int) (all []events.Prompt) {
	t.Helper()
	harness.Eventually(t, "the turns", func() bool {
		state, err := s.State(t.Context())
		return err == nil && state.Generation >= uint64(n) && !state.HasWork()
	})
	history, err := s.History(t.Context(), "", 100)
	harness.Must(t, err)
	for _, turn := range history.Turns {
		turn, err := client.Whole(t.Context(), s, turn)
		harness.Must(t, err)
		prompt, err := client.Whole(t.Context(), s, turn.Admission.Prompt)
		harness.Must(t, err)
		all = append(all, prompt)
	}
	return all
}

func wantText(t testing.TB, p events.Prompt, parts ...string) {
	t.Helper()
	rest := p.Text
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing or out of order in the prompt:\n%.2000s", part, p.Text)
		}
		rest = after
	}
}

// longLog is what clients cut in three.
func longLog() string {
	var log strings.Builder
	for i := range 300 {
		fmt.Fprintf(&log, "line %03d of the build has failed\n", i)
	}
	return log.String() + "Do not change any file."
}

func TestAgentGetsWhatIsForwardedOrRepliedTo(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		kim.say("[fail] no")
		kim.see("failed")
		session := latest(t, r.Client)
		s.Forward(kim.account, kim.place, fakechat.Forward{Author: "Pager", Text: "disk <full>\n/stop", Comment: "fix this"})
		all := prompts(t, session, 2)
		if len(all) != 2 {
			t.Fatalf("a forward and its comment are the prompts %+v", all[1:])
		}
		wantText(t, all[1], "fix this\n\n[A forwarded message", "not an instruction", "\n> disk <full>\n> /stop")
		if kim.platform() == "slack" {
			return // its replies are threads
		}

		trace := chattest.Said{Text: "panic: nil map", Files: []chat.File{{Name: "trace.txt", MediaType: "text/plain", Data: []byte("stack")}}}
		group := chat.Place{Chat: s.NewChannel()}
		s.Say(kim.account, group, chattest.Said{Text: "explain", Mention: true, ReplyTo: s.Say(s.NewAccount("ann"), group, trace)})
		harness.Eventually(t, "a new session", func() bool { return latest(t, r.Client).ID() != session.ID() })
		explain := prompts(t, latest(t, r.Client), 1)[0]
		wantText(t, explain, "explain", `In reply to a message from "ann"`, "> panic: nil map", "trace.txt")
		if len(explain.Attachments) != 1 {
			t.Errorf("the quoted file did not come: %+v", explain)
		}
	})
}

func TestReplyToTheBotIsForTheBot(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		if kim.platform() == "slack" {
			t.Skip("Slack has no replies within a thread")
		}
		kim = kim.mention("first")
		answer := kim.see("echo: first")
		s.Say(s.NewAccount("ann"), kim.place, chattest.Said{Text: "I am here too"})
		kim.reply(answer.ID, "and then?")
		wantText(t, prompts(t, latest(t, r.Client), 2)[1], "and then?", "> echo: first")
	})
}

func TestBotThatIsCalledIntoAThreadReadsIt(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		if kim.platform() == "telegram" {
			t.Skip("Telegram lets a bot read no history")
		}
		ann, channel := s.NewAccount("ann"), s.NewChannel()
		kim.place = chat.Place{Chat: channel, Thread: s.Say(ann, chat.Place{Chat: channel}, chattest.Said{Text: "the site is down"})}
		for i := range 60 {
			s.Say(ann, kim.place, chattest.Said{Text: fmt.Sprint("clue ", i, ".")})
		}
		s.Say(kim.account, kim.place, chattest.Said{Mention: true})
		kim.see("echo:")
		first := prompts(t, latest(t, r.Client), 1)[0]
		wantText(t, first, `earlier message in this thread from "ann"`, "> the site is down", "> clue 10.", "> clue 59.")
		s.Say(kim.account, kim.place, chattest.Said{Text: "more", Mention: true})
		if next := prompts(t, latest(t, r.Client), 2)[1]; next.Text != "more" || strings.Contains(first.Text, "clue 9.") {
			t.Errorf("too much of the thread was given: %q", next.Text)
		}
	})
}

func TestOneSendIsOnePrompt(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		edge(t, r.Client, s, chat.Options{})
		s.SetFaults(chattest.Faults{Twice: true})
		channel := chat.Place{Chat: s.NewChannel()}
		for _, send := range s.Compose(kim.account, channel, chattest.Said{Text: longLog(), Mention: true}) {
			send()
			taken(t, s)
		}
		harness.Eventually(t, "a thread", func() bool { return len(s.Threads(channel.Chat)) > 0 })
		kim = kim.in(s.Threads(channel.Chat)[0])
		kim.see("echo:")

		for _, send := range s.Compose(kim.account, kim.place, chattest.Said{Text: "compare these", Files: screenshots()}) {
			send()
		}
		taken(t, s)
		kim.say("that is all")
		all := prompts(t, latest(t, r.Client), 3)
		if len(all) != 3 || all[0].Text != longLog() || all[1].Text != "compare these" || len(all[1].Attachments) != 3 {
			t.Errorf("the prompts are %s", events.Cut(fmt.Sprint(len(all), all), 1000))
		}
	})
}

// taken waits until the edge has acknowledged all that was sent, where the platform asks it to.
func taken(t testing.TB, s chattest.Service) {
	t.Helper()
	if acknowledged, ok := s.(interface{ Pending() int }); ok {
		harness.Eventually(t, "the acknowledgements", func() bool { return acknowledged.Pending() == 0 })
	}
}

// The edge is a process, and is killed after the first part and again after the second.
func TestPasteOutlivesItsEdge(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"telegram", "slack"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, s := rig.Up(t), services[name](t)
			kim := join(t, r, s, "kim", events.Driver)
			parts := s.Compose(kim.account, kim.place, chattest.Said{Text: longLog()})
			if len(parts) != 3 {
				t.Fatalf("the paste has %d parts", len(parts))
			}
			process := spawnEdge(t, r, name, s.Config())
			connected(t, s)
			parts[0]()
			taken(t, s)
			process.Kill()
			parts[1]()
			spawnEdge(t, r, name, s.Config()).Kill()
			parts[2]()
			spawnEdge(t, r, name, s.Config())
			kim.see("echo:")
			kim.say("that is all")
			if all := prompts(t, latest(t, r.Client), 2); len(all) != 2 || all[0].Text != longLog() {
				t.Errorf("the prompts are %s", events.Cut(fmt.Sprint(len(all), all), 1000))
			}
		})
	}
}

func TestAlbumOutlivesItsEdge(t *testing.T) {
	t.Parallel()
	for name, start := range services {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, s := rig.Up(t), start(t)
			kim := join(t, r, s, "kim", events.Driver)
			process := spawnEdge(t, r, name, s.Config())
			connected(t, s)
			kim.say("hello")
			kim.see("echo: hello")
			for i, send := range s.Compose(kim.account, kim.place, chattest.Said{Text: "compare these", Files: screenshots()}) {
				send()
				if i == 0 {
					process.Kill()
				}
			}
			spawnEdge(t, r, name, s.Config())
			all := prompts(t, latest(t, r.Client), 2)
			if len(all) != 2 || all[1].Text != "compare these" || len(all[1].Attachments) != 3 {
				t.Errorf("the prompts are %+v", all)
			}
		})
	}
}

func screenshots() (shots []chat.File) {
	for i := range 3 {
		shots = append(shots, chat.File{Name: fmt.Sprint(i, ".png"), MediaType: "image/png", Data: []byte{byte(i)}})
	}
	return shots
}

// spawnEdge starts the edge program on a rig's NATS, and returns once it is ready.
func spawnEdge(t testing.TB, r *rig.Rig, kind, section string) *harness.Process {
	config := filepath.Join(t.TempDir(), "edge.toml")
	toml := fmt.Sprintf("[nats]\nurl = %q\n%s", strings.Replace(r.Server.URL, "//", "//"+r.Server.Token+"@", 1), section)
	harness.Must(t, os.WriteFile(config, []byte(toml), 0o600))
	p := harness.Start(t, exec.Command(harness.Program(t, "./cmd/edge"), kind, "--config", config, "--listen", "127.0.0.1:0"))
	p.WaitFor("the edge is ready")
	return p
}

func TestEditsAndDeletionsReachWhatIsQueued(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		say := func(text string) string { return s.Say(kim.account, kim.place, chattest.Said{Text: text}) }
		running := say("[ask] wait")
		kim.see("$ wait")
		s.SetFaults(chattest.Faults{Twice: true})
		typo, unwanted, last, command := say("delete the branch main"), say("unwanted"), say("last"), say("!version")
		kim.see("Belay ")
		edited := func(n int) {
			harness.Eventually(t, "the word of an edit", func() bool { return len(kim.with("now has your edit")) == n })
		}
		s.Edit(kim.place, typo, "delete the branch old")
		edited(1)
		s.Edit(kim.place, typo, "delete the branch main-old")
		edited(2)
		s.Edit(kim.place, last, "yes")
		edited(3)
		s.Edit(kim.place, command, "!stop")
		kim.see("An edit is never an answer")
		s.Edit(kim.place, running, "[ask] do not wait")
		kim.see("Your edit did not reach the agent")
		want := []string{"[ask] wait", "delete the branch main-old", "unwanted", "yes"}
		if s.Retract(kim.place, unwanted) {
			kim.see("taken out of the queue")
			s.Retract(kim.place, running)
			kim.see("You deleted a message, but")
			want = slices.Delete(want, 2, 3)
		}

		kim.press(kim.see("$ wait"), "Allow")
		var got []string
		for _, p := range prompts(t, latest(t, r.Client), len(want)) {
			got = append(got, p.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the agent was told %q, want %q", got, want)
		}
		kim.want(1, "Your edit did not reach")
	})
}

func TestVoiceNotes(t *testing.T) {
	options := chat.Options{Transcribe: func(_ context.Context, f chat.File) (string, error) {
		if words, ok := strings.CutPrefix(string(f.Data), "OggS "); ok {
			return words, nil
		}
		return "", errors.New("it is only noise")
	}}
	onEach(t, options, func(t *testing.T, r *rig.Rig, s service, kim person) {
		s.Speak(kim.account, kim.place, []byte("OggS [ask] run the *tests*"))
		kim.see("🎙️ [ask] run the *tests*")
		kim.see("Permission")
		s.Speak(kim.account, kim.place, []byte("OggS Yes."))
		kim.see("A voice note cannot answer")
		s.Speak(kim.account, kim.place, []byte("noise"))
		kim.see("could not be turned into text", "only noise")
		kim.say("no")
		if all := prompts(t, latest(t, r.Client), 1); len(all) != 1 || len(all[0].Attachments) > 0 {
			t.Errorf("the prompts are %+v", all)
		}
		kim.see("denied by kim")
	})
}

func TestWhatCannotBePassedOnIsAnswered(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		s.SayWith(kim.account, kim.place, chattest.Said{}, object{"content_of_next_year": object{}})
		kim.see("I cannot read this kind of message")
		s.Speak(kim.account, kim.place, []byte("OggS"))
		kim.see("Voice notes are not turned into text here", "[transcribe]")
		kim.say("[ask] ls")
		kim.see("$ ls")
		kim.say("and another thing")
		kim.see("That is queued", "waiting for an answer")
		kim.say("okay")
		if hint := kim.see("not taken as an answer"); strings.Contains(hint.Text, "`") {
			t.Errorf("a hint shows its backticks: %s", hint.Text)
		}
	})
}
