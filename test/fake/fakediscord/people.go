package fakediscord

import (
	"net/http"
	"strconv"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

// forward sends the comment afterwards, as a message of its own. A snapshot has no author.
func forward(f fakechat.Forward) []*fakechat.Message {
	messages := []*fakechat.Message{{Extra: object{
		"flags":             1 << 14,
		"message_reference": object{"type": 1, "message_id": "1", "channel_id": "2"},
		"message_snapshots": []object{{"message": object{"type": 0, "content": f.Text}}},
	}}}
	if f.Comment != "" || f.Mention {
		messages = append(messages, &fakechat.Message{Text: f.Comment, Mention: f.Mention})
	}
	return messages
}

func (s *Server) edited(m *fakechat.Message) { s.dispatch("MESSAGE_UPDATE", s.encode(m)) }

func (s *Server) retracted(m *fakechat.Message) {
	s.dispatch("MESSAGE_DELETE", object{"id": m.ID, "channel_id": channelID(m.Place)})
}

func (s *Server) message(p chat.Place, r *http.Request) fakechat.Reply {
	if m := s.core.Find(p.Chat, r.PathValue("message")); m != nil && m.Place == p {
		return ok(s.encode(m))
	}
	return refuse(http.StatusNotFound, 10008, "Unknown Message")
}

func (s *Server) roles(*http.Request) fakechat.Reply {
	return ok([]object{{"id": BotRole, "name": "belay", "tags": object{"bot_id": BotUser}}, {"id": "77", "name": "oncall"}})
}

// DropPermission takes a permission off the list that the bot is told of.
func (s *Server) DropPermission(bit uint64) { s.change(func() { s.lacks |= bit }) }

func (s *Server) guilds(*http.Request) fakechat.Reply {
	return ok([]object{{"id": guildID, "name": "Example", "permissions": strconv.FormatUint(309237763136&^s.lacks, 10)}})
}

// Error is Discord's answer with a status and a code.
func Error(status, code int) fakechat.Reply { return refuse(status, code, "Refused") }
