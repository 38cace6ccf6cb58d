package faketelegram

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/test/fake/fakechat"
)

// forward sends the comment first, as a message of its own.
func forward(f fakechat.Forward) (messages []*fakechat.Message) {
	if f.Comment != "" || f.Mention {
		messages = append(messages, &fakechat.Message{Text: f.Comment, Mention: f.Mention})
	}
	origin := object{"type": "user", "date": 1700000000, "sender_user": object{"id": 42, "is_bot": false, "first_name": f.Author}}
	return append(messages, &fakechat.Message{Text: f.Text, Extra: object{"forward_origin": origin}})
}

// cut splits a long text, and sends several files as an album with the text for its first caption.
func (s *Server) cut(said chattest.Said) (messages []*fakechat.Message) {
	if len(said.Files) == 0 {
		return fakechat.CutText(said, 4096)
	}
	album := object{"media_group_id": rand.Text()}
	for _, f := range said.Files {
		messages = append(messages, &fakechat.Message{Files: []chat.File{f}, Extra: album})
	}
	messages[0].Text = said.Text
	messages[0].Mention = said.Mention
	return messages
}

// edited tells only a bot that has asked for edits. None is told of a deletion.
func (s *Server) edited(m *fakechat.Message) {
	if strings.Contains(s.wanted, "edited_message") {
		edit := s.encode(m)
		edit["edit_date"] = m.Edited.Unix()
		s.enqueue(object{"edited_message": edit})
	}
}

// Menu lists the commands that the bot has set.
func (s *Server) Menu() []string {
	s.core.Lock()
	defer s.core.Unlock()
	return s.menu
}

var commandName = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)

func (s *Server) setCommands(r *http.Request) fakechat.Reply {
	var commands []struct{ Command, Description string }
	if json.Unmarshal([]byte(r.FormValue("commands")), &commands) != nil || len(commands) > 100 {
		return s.wrong("BOT_COMMANDS_TOO_MUCH")
	}
	s.menu = nil
	for _, c := range commands {
		if !commandName.MatchString(c.Command) || c.Description == "" || len(c.Description) > 256 {
			return s.wrong("BOT_COMMAND_INVALID")
		}
		s.menu = append(s.menu, c.Command)
	}
	return ok(true)
}

// Configure sets what @BotFather does: topics in private chats, and privacy mode.
func (s *Server) Configure(topics, privacy bool) {
	s.core.Lock()
	defer s.core.Unlock()
	s.topics = topics
	s.privacy = privacy
}

// Error is Telegram's answer to a bad request.
func Error(why string) fakechat.Reply { return badRequest(why) }

// Limited is Telegram's answer to a call that comes too soon.
func Limited(wait time.Duration) fakechat.Reply { return limited(wait) }

// Previews lists the bot's messages in a place as they were first sent, which is what a phone's notification shows.
func (s *Server) Previews(in chat.Place) (texts []string) {
	s.core.Lock()
	defer s.core.Unlock()
	for _, m := range s.core.Messages(in) {
		if m.From == "" {
			texts = append(texts, m.Tag)
		}
	}
	return texts
}
