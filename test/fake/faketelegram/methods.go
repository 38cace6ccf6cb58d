package faketelegram

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

func (s *Server) call(method string, r *http.Request) fakechat.Reply {
	place := chat.Place{Chat: r.FormValue("chat_id"), Thread: r.FormValue("message_thread_id")}
	write := func(do func(chat.Place, *http.Request) fakechat.Reply) fakechat.Reply {
		rates := []fakechat.Rate{{Key: "all", N: 30, Per: time.Second}, {Key: place.Chat, N: 3, Per: 3 * time.Second}}
		if strings.HasPrefix(place.Chat, "-") {
			rates = append(rates, fakechat.Rate{Key: "group" + place.Chat, N: 20, Per: time.Minute})
		}
		return s.core.Write(place.Chat, func() fakechat.Reply { return s.in(place, r, do) }, rates...)
	}
	switch method {
	case "getMe":
		return ok(object{"id": botID, "is_bot": true, "first_name": "Belay", "username": Username, "can_read_all_group_messages": !s.privacy, "has_topics_enabled": s.topics})
	case "setMyCommands":
		return s.setCommands(r)
	case "getWebhookInfo":
		return ok(object{"url": s.webhook.url, "pending_update_count": len(s.updates)})
	case "getChat":
		return s.in(place, r, func(chat.Place, *http.Request) fakechat.Reply {
			return ok(object{"id": number(place.Chat), "type": "supergroup", "is_forum": !s.plain[place.Chat]})
		})
	case "getChatMember":
		return ok(object{"status": "member", "user": s.user("")})
	case "sendMessage":
		return write(s.sendMessage)
	case "editMessageText":
		return write(s.editMessage)
	case "sendDocument", "sendPhoto":
		return write(s.sendFile)
	case "createForumTopic":
		return write(s.createTopic)
	case "sendChatAction":
		return s.in(place, r, func(chat.Place, *http.Request) fakechat.Reply { s.core.Counts["typing"]++; return ok(true) })
	case "answerCallbackQuery":
		return s.answerQuery(r)
	case "getFile":
		return s.getFile(r.FormValue("file_id"))
	case "setWebhook", "deleteWebhook":
		return s.setWebhook(r)
	}
	return refuse(http.StatusNotFound, "Not Found")
}

// in calls do if the bot can reach the place.
func (s *Server) in(place chat.Place, r *http.Request, do func(chat.Place, *http.Request) fakechat.Reply) fakechat.Reply {
	switch c, gone := s.core.Chats[place.Chat], s.core.Gone(chat.Place{Chat: place.Chat}); {
	case c == nil:
		return badRequest("chat not found")
	case gone && c.With != "":
		return refuse(http.StatusForbidden, "Forbidden: bot was blocked by the user")
	case gone:
		return refuse(http.StatusForbidden, "Forbidden: bot was kicked from the supergroup chat")
	case place.Thread != "" && (s.core.Gone(place) || !slices.Contains(c.Threads, place) && len(s.core.Messages(place)) == 0):
		return badRequest("message thread not found")
	}
	return do(place, r)
}

// content reads the text and buttons of a request, or says what is wrong with them.
func content(r *http.Request) (m fakechat.Message, fault string) {
	m.Raw = r.FormValue("text")
	if r.FormValue("parse_mode") != "HTML" {
		return m, "this fake reads only parse_mode HTML"
	}
	var err error
	if m.Text, err = Read(m.Raw); err != nil {
		return m, err.Error()
	}
	var markup struct {
		Rows [][]struct {
			Text, Style string
			Data        string `json:"callback_data"`
		} `json:"inline_keyboard"`
	}
	if raw := r.FormValue("reply_markup"); raw != "" && (json.Unmarshal([]byte(raw), &markup) != nil || markup.Rows == nil) {
		return m, "can't parse reply keyboard markup JSON object"
	}
	for _, key := range slices.Concat(markup.Rows...) {
		if key.Text == "" || key.Data == "" || len(key.Data) > 64 {
			return m, "BUTTON_DATA_INVALID"
		}
		m.Buttons = append(m.Buttons, chat.Button{Label: key.Text, Data: key.Data, Style: chat.Style(key.Style)})
	}
	return m, ""
}

func (s *Server) sendMessage(place chat.Place, r *http.Request) fakechat.Reply {
	m, fault := content(r)
	if fault != "" {
		return s.wrong(fault)
	}
	m.Place = place
	m.Tag = m.Text
	return ok(s.encode(s.core.Add(&m)))
}

func (s *Server) editMessage(place chat.Place, r *http.Request) fakechat.Reply {
	m := s.core.Find(place.Chat, r.FormValue("message_id"))
	switch to, fault := content(r); {
	case fault != "":
		return s.wrong(fault)
	case m == nil:
		return badRequest("message to edit not found")
	case m.From != "":
		return s.wrong("message can't be edited")
	case m.Raw == to.Raw && slices.Equal(m.Buttons, to.Buttons):
		return badRequest("message is not modified: specified new message content and reply markup are exactly the same as a current content and reply markup of the message")
	default:
		m.Raw, m.Text, m.Buttons = to.Raw, to.Text, to.Buttons
		return ok(s.encode(m))
	}
}

func (s *Server) sendFile(place chat.Place, r *http.Request) fakechat.Reply {
	field := "document"
	if strings.HasSuffix(r.URL.Path, "sendPhoto") {
		field = "photo"
	}
	part, header, err := r.FormFile(field)
	if err != nil {
		return s.wrong("there is no " + field + " in the request")
	}
	defer part.Close()
	data, _ := io.ReadAll(part)
	f := chat.File{Name: header.Filename, MediaType: http.DetectContentType(data), Data: data}
	switch {
	case len(data) == 0:
		return badRequest("file must be non-empty")
	case len(data) > 50<<20:
		s.core.Violate("an upload of %d bytes", len(data))
		return refuse(http.StatusRequestEntityTooLarge, "Request Entity Too Large")
	case field == "photo" && !strings.HasPrefix(f.MediaType, "image/"):
		return badRequest("IMAGE_PROCESS_FAILED")
	}
	return ok(s.encode(s.core.Add(&fakechat.Message{Place: place, Files: []chat.File{f}})))
}

func (s *Server) createTopic(place chat.Place, r *http.Request) fakechat.Reply {
	name := r.FormValue("name")
	switch {
	case s.plain[place.Chat] || s.core.Chats[place.Chat].With != "" && !s.topics:
		return badRequest("the chat is not a forum")
	case name == "" || utf8.RuneCountInString(name) > 128:
		return s.wrong("TOPIC_TITLE_EMPTY")
	}
	id := s.core.Next()
	s.core.OpenThread(chat.Place{Chat: place.Chat, Thread: strconv.Itoa(id)})
	return ok(object{"message_thread_id": id, "name": name, "icon_color": 7322096})
}

func (s *Server) answerQuery(r *http.Request) fakechat.Reply {
	id, text := r.FormValue("callback_query_id"), r.FormValue("text")
	click, open := s.queries[id]
	switch {
	case !open:
		return badRequest("query is too old and response timeout expired or query ID is invalid")
	case utf8.RuneCountInString(text) > 200:
		return s.wrong("MESSAGE_TOO_LONG")
	case text != "":
		click.From.Notices = append(click.From.Notices, text)
	}
	delete(s.queries, id)
	return ok(true)
}

func (s *Server) file(id string) (chat.File, bool) {
	if n := number(id); n > 0 && n <= int64(len(s.files)) {
		return s.files[n-1], true
	}
	return chat.File{}, false
}

func (s *Server) getFile(id string) fakechat.Reply {
	switch f, found := s.file(id); {
	case !found:
		return badRequest("invalid file_id")
	case len(f.Data) > 20<<20:
		return badRequest("file is too big")
	default:
		return ok(object{"file_id": id, "file_size": len(f.Data), "file_path": "documents/" + id})
	}
}
