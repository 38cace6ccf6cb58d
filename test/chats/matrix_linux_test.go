//go:build interop

package chats

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/dendrite"
	"github.com/belay/belay/test/rig/harness"
)

// TestPeopleOnDendrite runs what people do on every platform, and what they do only on Matrix, on a real homeserver.
func TestPeopleOnDendrite(t *testing.T) {
	if !realagents.Isolate(t) {
		return
	}
	server := dendrite.Start(t)
	// Isolate has given this test a process of its own.
	services = map[string]func(testing.TB) service{"matrix": func(t testing.TB) service { return server.NewService(t) }}
	for name, test := range map[string]func(*testing.T){
		"forwards":    TestAgentGetsWhatIsForwardedOrRepliedTo,
		"replies":     TestReplyToTheBotIsForTheBot,
		"thread":      TestBotThatIsCalledIntoAThreadReadsIt,
		"one send":    TestOneSendIsOnePrompt,
		"album":       TestAlbumOutlivesItsEdge,
		"edits":       TestEditsAndDeletionsReachWhatIsQueued,
		"voice":       TestVoiceNotes,
		"unreadable":  TestWhatCannotBePassedOnIsAnswered,
		"own words":   TestOnlyOwnWordsAnswerOrCommand,
		"files":       TestFilesThatAReplyPointsToReachTheChat,
		"paths":       TestPathsAndSumsKeepTheirCharacters,
		"upload":      TestFileThatIsRefusedOrFailsHoldsUpNothing,
		"refusal":     TestRefusedTextIsSentPlainOrExplained,
		"closed":      TestClosedPlaceKeepsItsBinding,
		"kinds":       onMatrix(everyKindIsReadOrAnswered),
		"invitations": onMatrix(invitations),
		"encryption":  onMatrix(encryptedRoom),
		"manual":      func(t *testing.T) { followTheManual(t, server.NewService(t)) },
	} {
		t.Run(name, test)
	}
}

func onMatrix(test func(*testing.T, *rig.Rig, *dendrite.Service, person)) func(*testing.T) {
	return func(t *testing.T) {
		onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
			test(t, r, s.(*dendrite.Service), kim)
		})
	}
}

var hasItsOwnTest = regexp.MustCompile(`^m\.(room\.(message|encrypted|redaction)|reaction)$`)

// everyKindIsReadOrAnswered walks the library's types of message and of event.
func everyKindIsReadOrAnswered(t *testing.T, _ *rig.Rig, s *dendrite.Service, kim person) {
	answers := func() int { return len(kim.with("echo:")) + len(kim.with("I cannot read")) }
	expect := func(what string, kind event.Type, content object) {
		before := answers()
		s.Send(kim.account, kim.place, kind, content)
		harness.Eventually(t, "an answer to "+what, func() bool { return answers() > before })
	}
	kinds := fakechat.Constants(t, "maunium.net/go/mautrix/event", "Msg")
	kinds["unknown"] = "org.example.next_year"
	for _, kind := range kinds {
		content := object{"body": "words of " + kind}
		s.WithFile(kim.account, content, chat.File{Name: "a.bin", Data: []byte(kind)})
		content["msgtype"] = kind
		switch event.MessageType(kind) {
		case event.MsgNotice: // what bots send, and must never answer
			s.Send(kim.account, kim.place, event.EventMessage, content)
		case event.MsgVerificationRequest:
			expect(kind, event.EventMessage, content)
		default:
			expect(kind, event.EventMessage, content)
			kim.see("words of " + kind)
		}
	}
	for kind := range event.TypeMap {
		if kind.Class == event.MessageEventType && !hasItsOwnTest.MatchString(kind.Type) {
			expect(kind.Type, kind, object{"body": "words"})
		}
	}
	expect("a poll", event.EventUnstablePollStart, object{"org.matrix.msc1767.text": "Ship it?"})
	kim.see("Poll: Ship it?")
	_, err := s.As(kim.account).SendStateEvent(t.Context(), id.RoomID(kim.place.Chat),
		event.NewEventType("org.matrix.msc3672.beacon_info"), kim.account, object{"live": true})
	harness.Must(t, err)
	kim.see("I cannot read a live location")

	// A vote, or a step of a call, is said to nobody.
	before := answers()
	s.Send(kim.account, kim.place, event.CallHangup, object{"call_id": "1"})
	s.Send(kim.account, kim.place, event.EventUnstablePollEnd, object{"body": "Ended", "m.relates_to": object{"rel_type": "m.reference"}})
	kim.say("the end")
	kim.see("echo: the end")
	if n := answers() - before; n != 1 {
		t.Errorf("one message and two events for nobody had %d answers", n)
	}
	kim.want(0, "words of m.notice")
}

// invite has a person ask the bot into a new room, and waits for its answer.
func invite(t *testing.T, s *dendrite.Service, account string, room mautrix.ReqCreateRoom) (chat.Place, event.MemberEventContent) {
	t.Helper()
	room.Invite = []id.UserID{s.Bot.UserID}
	made := s.NewRoom(s.As(account), &room)
	var member event.MemberEventContent
	harness.Eventually(t, "an answer to the invitation", func() bool {
		err := s.As(account).StateEvent(t.Context(), made, event.StateMember, s.Bot.UserID.String(), &member)
		return err == nil && member.Membership != event.MembershipInvite
	})
	return chat.Place{Chat: made.String()}, member
}

func invitations(t *testing.T, _ *rig.Rig, s *dendrite.Service, kim person) {
	lift := s.Refuse(fakechat.Refusal{Call: "/join", Reply: matrixError(http.StatusBadGateway, "M_UNKNOWN")})
	go func() {
		_ = retry.Poll(t.Context(), func() (bool, error) { return s.Count("refusal") > 0, nil })
		lift()
	}()
	room, bot := invite(t, s, kim.account, mautrix.ReqCreateRoom{Preset: "private_chat"})
	if bot.Membership != event.MembershipJoin {
		t.Fatalf("a user's invitation led to %+v", bot)
	}
	kim.in(room).say("welcome")
	kim.in(room).see("echo: welcome")

	ann := s.NewAccount("ann")
	for _, direct := range []bool{false, true} {
		if _, bot := invite(t, s, ann, mautrix.ReqCreateRoom{IsDirect: direct}); bot.Membership != event.MembershipLeave {
			t.Errorf("a stranger's invitation led to %+v", bot)
		}
	}
}

func encryptedRoom(t *testing.T, _ *rig.Rig, s *dendrite.Service, kim person) {
	encryption := &event.Event{Type: event.StateEncryption, Content: event.Content{Raw: object{"algorithm": id.AlgorithmMegolmV1}}}
	room, _ := invite(t, s, kim.account, mautrix.ReqCreateRoom{IsDirect: true, InitialState: []*event.Event{encryption}})
	for range 3 {
		s.Send(kim.account, room, event.EventEncrypted, object{"algorithm": id.AlgorithmMegolmV1, "ciphertext": "AwgA"})
	}
	harness.Eventually(t, "the notice", func() bool { return len(s.Notices("I cannot read encrypted")) > 0 })
	// A batch is finished before the next is asked for, so the second answer comes after all three.
	for _, text := range []string{"plain", "plain again"} {
		kim.say(text)
		kim.see("echo: " + text)
	}
	if notices := s.Notices(""); len(notices) != 1 || !strings.Contains(notices[0], "matrix.to") {
		t.Errorf("the notices are %q", notices)
	}
}

// followTheManual does what docs/matrix.md says, with the real program.
func followTheManual(t *testing.T, s *dendrite.Service) {
	t.Parallel()
	lee := newPerson(t, s, "lee")
	section := s.Config() + "agent = 'shell'\n"
	b := harness.Up(t, section+fmt.Sprintf("[users.lee]\nrole = 'approver'\naccounts = { matrix = %q }\n", lee.account))
	lee.say("!version")
	lee.see("Belay ")

	code := b.Run("pair").Want(0).Stdout
	ada := person{Service: s, t: t, account: s.NewAccount("ada")}
	ada.place, _ = invite(t, s, ada.account, mautrix.ReqCreateRoom{IsDirect: true})
	ada.say("!pair " + code)
	ada.see("now admin")
	ada.say("echo $((6*7))")
	ada.press(ada.see("$ echo"), "Allow")
	harness.Eventually(t, "the reply", func() bool {
		return slices.ContainsFunc(ada.with(), func(m chattest.Shown) bool { return m.Text == "42" })
	})

	room := s.NewChannel()
	b.Run("run", "--session", "fix-ci", "--agent", "shell", "--yes", "true").Want(0)
	place := strings.TrimPrefix(strings.TrimSpace(b.Run("thread", "open", "fix-ci", "matrix", room).Want(0, room).Stdout), "Opened ")
	b.Run("thread", "list", "fix-ci").Want(0, place)
	b.Run("thread", "detach", "fix-ci", place).Want(0, "Detached")

	path := filepath.Join(t.TempDir(), "belay.toml")
	harness.Must(t, os.WriteFile(path, []byte(section+"[matrix.channels.'!elsewhere:localhost']\ntools = 'quiet'\n"), 0o600))
	b.Run("doctor", "--config", path).Want(1, "signed in as "+s.Bot.UserID.String(), "not in the room !elsewhere:localhost")
}

// A repeat is known by its transaction id, or by its key once the server has forgotten those.
func TestPostIsMadeOnceOnDendrite(t *testing.T) {
	if !realagents.Isolate(t) {
		return
	}
	server := dendrite.Start(t)
	s := server.NewService(t)
	kim := newPerson(t, s, "kim")
	post := func(once chat.Once, text string) (message string) {
		harness.Eventually(t, "a post", func() bool {
			var err error
			message, err = s.Platform().Post(t.Context(), kim.place, once, chat.Content{Text: text})
			return err == nil
		})
		return message
	}
	began := time.Now()
	first := post(chat.Once{Key: "one"}, "hello")
	again := post(chat.Once{Key: "one"}, "hello")
	server.Restart()
	if late := post(chat.Once{Key: "one", Since: began}, "hello"); again != first || late != first {
		t.Errorf("one post has the ids %s, %s and %s", first, again, late)
	}
	post(chat.Once{Key: "two"}, "the end")
	kim.see("the end")
	kim.want(1, "hello")
}
