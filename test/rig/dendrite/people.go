package dendrite

import (
	"maps"

	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/test/fake/fakechat"
)

// SayWith sends a text message whose content has more fields.
func (s *Service) SayWith(account string, in chat.Place, said chattest.Said, fields Object) string {
	content := s.contentOf(in, said)
	maps.Copy(content, fields)
	return s.Send(account, in, event.EventMessage, content)
}

// Forward passes a message on as a client that marks forwards does, and then adds the comment.
func (s *Service) Forward(account string, in chat.Place, f fakechat.Forward) {
	s.SayWith(account, in, chattest.Said{Text: f.Text}, Object{"m.forwarded": Object{"sender": f.Author}})
	if f.Comment != "" {
		s.Say(account, in, chattest.Said{Text: f.Comment, Mention: f.Mention})
	}
}

// Compose returns a step for each message of one send: each file, and then the text, which is never cut.
func (s *Service) Compose(account string, in chat.Place, said chattest.Said) (steps []func() string) {
	for _, f := range said.Files {
		steps = append(steps, func() string { return s.Say(account, in, chattest.Said{Files: []chat.File{f}}) })
	}
	said.Files = nil
	return append(steps, func() string { return s.Say(account, in, said) })
}

// Speak has a person send a voice note.
func (s *Service) Speak(account string, in chat.Place, recording []byte) {
	content := s.WithFile(account, Object{}, chat.File{Name: "Voice message", MediaType: "audio/ogg", Data: recording})
	content["msgtype"] = event.MsgAudio
	content["org.matrix.msc3245.voice"] = Object{}
	s.Send(account, in, event.EventMessage, content)
}

// Edit has a person change the text of their message.
func (s *Service) Edit(in chat.Place, message, text string) {
	s.Send(s.senderOf(in, message), in, event.EventMessage, Object{
		"msgtype":       event.MsgText,
		"body":          "* " + text,
		"m.new_content": Object{"msgtype": event.MsgText, "body": text},
		"m.relates_to":  new(event.RelatesTo).SetReplace(EventOf(message)),
	})
}

// Retract has a person delete their message. Bots are told of that.
func (s *Service) Retract(in chat.Place, message string) bool {
	_, err := s.As(s.senderOf(in, message)).RedactEvent(s.ctx, id.RoomID(in.Chat), EventOf(message))
	return s.ok(err)
}

func (s *Service) senderOf(in chat.Place, message string) string {
	e, err := s.Bot.GetEvent(s.ctx, id.RoomID(in.Chat), EventOf(message))
	if !s.ok(err) {
		s.t.FailNow()
	}
	return e.Sender.String()
}
