package chats

import (
	"net/http"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// uploadCalls names each platform's call that sends a file.
var uploadCalls = map[string]fakechat.Refusal{
	"slack":    {Call: "files.getUploadURLExternal"},
	"telegram": {Call: "sendDocument"},
	"discord":  {Call: "POST /api/v10/channels", Holding: "payload_json"},
	"matrix":   {Call: "/upload"},
}

func matrixError(status int, code string) fakechat.Reply {
	return fakechat.Reply{Status: status, Body: object{"errcode": code, "error": "The server says no"}}
}

func TestFileThatIsRefusedOrFailsHoldsUpNothing(t *testing.T) {
	onEach(t, chat.Options{LongReply: 1}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		refusal := uploadCalls[kim.platform()]
		refusal.Reply = map[string]fakechat.Reply{
			"slack":    fakeslack.Error("file_uploads_except_images_disabled"),
			"telegram": faketelegram.Error("not enough rights to send documents to the chat"),
			"discord":  fakediscord.Error(http.StatusForbidden, 400001),
			"matrix":   matrixError(http.StatusRequestEntityTooLarge, "M_TOO_LARGE"),
		}[kim.platform()]
		lift := s.Refuse(refusal)
		kim.say("[line 13000]")
		kim.see("reply.md could not be sent")
		lift()

		refusal.Reply = fakechat.Reply{Status: http.StatusBadGateway, Body: []byte("<html>")}
		s.Refuse(refusal)
		kim.say("[line 13001]")
		harness.Eventually(t, "the file to fail", func() bool { return s.Count("refusal") > 1 })
		kim.say("[ask] ls")
		kim.see("$ ls")
		harness.Eventually(t, "a word on the second file", func() bool { return len(kim.with("reply.md could not be sent")) == 2 })
	})
}

func TestRefusedTextIsSentPlainOrExplained(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		reply := map[string]fakechat.Reply{
			"slack":    fakeslack.Error("slack_connect_file_link_sharing_blocked"),
			"telegram": faketelegram.Error("ENTITY_URL_INVALID"),
			"discord":  fakediscord.Error(http.StatusForbidden, 240000),
			"matrix":   matrixError(http.StatusBadRequest, "M_BAD_JSON"),
		}[kim.platform()]
		link := map[string]string{
			"slack":    "<https://bad",
			"telegram": "<a href",
			"discord":  `(\u003chttps://bad`,
			"matrix":   "a href",
		}[kim.platform()]
		s.Refuse(fakechat.Refusal{Holding: link, Reply: reply})
		s.Refuse(fakechat.Refusal{Holding: "forbiddenword", Reply: reply})
		kim.say("see [this](https://bad.example/x)")
		kim.see("echo: see this https://bad.example/x", "This is plain text, because")
		kim.say("[ask] echo forbiddenword")
		kim.see("A message cannot be shown here")
		kim.say("yes")
		kim.see("answers nothing") // nobody could read the card
		kim.say("!stop")
		kim.say("still here")
		kim.see("echo: still here")
	})
}

func TestClosedPlaceKeepsItsBinding(t *testing.T) {
	onEach(t, chat.Options{}, func(t *testing.T, r *rig.Rig, s service, kim person) {
		thread := kim.mention("first")
		thread.see("echo: first")
		reopen := s.Refuse(map[string]fakechat.Refusal{
			"slack":    {Call: "chat.postMessage", Holding: "channel=" + thread.place.Chat, Reply: fakeslack.Error("restricted_action_thread_locked")},
			"telegram": {Call: "sendMessage", Holding: "\r\n" + thread.place.Chat, Reply: faketelegram.Error("TOPIC_CLOSED")},
			"discord":  {Call: "POST /api/v10/channels/" + thread.place.Thread, Reply: fakediscord.Error(http.StatusForbidden, 50001)},
			"matrix":   {Call: thread.place.Chat + "/send", Reply: matrixError(http.StatusForbidden, "M_FORBIDDEN")},
		}[kim.platform()])
		thread.say("while closed")
		kim.see("I cannot write in", "wait until I can again", "!attach")
		thread.say("!version")
		kim.see("I cannot write where you wrote to me")
		kim.see("Belay ")
		reopen()
		thread.see("echo: while closed")
		kim.want(1, "I cannot write in")
	})
}

func TestLimitOnEditsHoldsUpNoCard(t *testing.T) {
	t.Parallel()
	r, slack := rig.Up(t), fakeslack.Start(t)
	kim, lee := join(t, r, slack, "kim", events.Approver), join(t, r, slack, "lee", events.Approver)
	edge(t, r.Client, slack, chat.Options{})
	slack.Refuse(fakechat.Refusal{Call: "chat.update", Reply: fakeslack.Limited(time.Hour)})
	for _, p := range []person{kim, lee} {
		p.say("[asks] first; second")
		p.press(p.see("$ first"), "Allow")
		p.press(p.see("$ second"), "Allow")
		p.see("allowed, allowed")
		p.say("[ask] third")
		p.see("$ third")
	}
	if n := slack.Count("refusal"); n != 1 {
		t.Errorf("the limit covers the workspace, and was earned %d times", n)
	}
}
