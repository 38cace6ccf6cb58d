package fakeslack

import (
	"cmp"
	"encoding/json"
	"maps"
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
	place := chat.Place{Chat: cmp.Or(r.FormValue("channel"), r.FormValue("channel_id")), Thread: r.FormValue("thread_ts")}
	write := func(do func(chat.Place, *http.Request) fakechat.Reply, rate fakechat.Rate) fakechat.Reply {
		return s.core.Write(place.Chat, func() fakechat.Reply { return s.in(place, r, do) }, rate)
	}
	perMinute := fakechat.Rate{Key: method, N: 50, Per: time.Minute}
	switch method {
	case "auth.test":
		reply := ok(object{"team": "Example", "team_id": "T0EXAMPLE", "user": "belay", "user_id": BotUser, "bot_id": botID})
		reply.Header = http.Header{"X-Oauth-Scopes": {s.scopes}}
		return reply
	case "users.info":
		if a := s.core.Accounts[r.FormValue("user")]; a != nil {
			return ok(object{"user": object{"id": a.ID, "name": a.ID, "profile": object{"display_name": a.Name}}})
		}
		return refuse("user_not_found")
	case "conversations.info":
		if s.core.Gone(place) {
			return refuse("channel_not_found")
		}
		return ok(object{"channel": object{"id": place.Chat, "name": "general", "is_member": !s.outside[place.Chat]}})
	case "files.info":
		return s.fileInfo(r.FormValue("file"))
	case "apps.connections.open":
		ticket := "ticket" + strconv.Itoa(s.core.Next())
		s.tickets[ticket] = true
		return ok(object{"url": "ws" + strings.TrimPrefix(s.core.URL, "http") + "/link?ticket=" + ticket})
	case "chat.postMessage":
		return write(s.post, fakechat.Rate{Key: place.Chat, N: 3, Per: 3 * time.Second})
	case "chat.update":
		return write(s.update, perMinute)
	case "chat.postEphemeral":
		return s.in(place, r, s.postEphemeral)
	case "assistant.threads.setStatus":
		return s.in(place, r, func(chat.Place, *http.Request) fakechat.Reply { s.core.Counts["typing"]++; return ok(object{}) })
	case "files.getUploadURLExternal":
		return s.beginUpload(r)
	case "files.completeUploadExternal":
		return write(s.completeUpload, perMinute)
	case "conversations.history", "conversations.replies":
		s.core.Counts["history"]++
		if wait := s.core.Take(perMinute); wait > 0 {
			return limited(wait)
		}
		return s.in(chat.Place{Chat: place.Chat, Thread: r.FormValue("ts")}, r, s.history)
	case "users.conversations":
		var channels []object
		for _, id := range slices.Sorted(maps.Keys(s.core.Chats)) {
			channels = append(channels, object{"id": id, "is_im": s.core.Chats[id].With != ""})
		}
		return page(r, "channels", nil, channels)
	case "conversations.open":
		a := s.core.Accounts[r.FormValue("users")]
		if a == nil {
			return refuse("user_not_found")
		}
		return ok(object{"channel": object{"id": a.Direct}})
	case "usergroups.users.list":
		users := []string{}
		for id, a := range s.core.Accounts {
			if slices.Contains(a.Groups, r.FormValue("usergroup")) {
				users = append(users, id)
			}
		}
		return ok(object{"users": users})
	}
	return refuse("unknown_method")
}

// in calls do if the bot can reach the place.
func (s *Server) in(place chat.Place, r *http.Request, do func(chat.Place, *http.Request) fakechat.Reply) fakechat.Reply {
	switch root := s.core.Find(place.Chat, place.Thread); {
	case s.core.Gone(chat.Place{Chat: place.Chat}):
		return refuse("channel_not_found")
	case s.outside[place.Chat]:
		return refuse("not_in_channel")
	case place.Thread != "" && (root == nil || s.core.Gone(place)):
		return refuse("thread_not_found")
	case root != nil && root.Place.Thread != "":
		return s.wrong("thread_not_found: thread_ts is a reply's")
	}
	return do(place, r)
}

type textObject struct {
	Type, Text string
	Verbatim   bool
}

// content reads a request into m, or says what is wrong with it. Blocks that are left out stay as they were.
func content(m *fakechat.Message, r *http.Request) (fault string) {
	m.Raw = r.FormValue("text")
	text, err := Read(m.Raw)
	switch {
	case err != nil:
		return err.Error()
	case r.FormValue("parse") != "none" || r.Form.Has("link_names"):
		return "invalid_arguments: without parse=none a plain @name may notify someone"
	case !r.Form.Has("blocks") && len(m.Buttons) > 0:
		return ""
	}
	var blocks []struct {
		Type     string
		Text     textObject
		Elements []struct {
			Text         textObject
			Value, Style string
			Action       string `json:"action_id"`
		}
	}
	if json.Unmarshal([]byte(cmp.Or(r.FormValue("blocks"), "[]")), &blocks) != nil || len(blocks) > 50 {
		return "invalid_blocks_format"
	}
	m.Text, m.Buttons = text, nil
	if len(blocks) > 0 {
		m.Text = "" // Text is then only for notifications.
	}
	for _, b := range blocks {
		if b.Type == "section" {
			text, err := Read(b.Text.Text)
			if err != nil || len(b.Text.Text) > 3000 || b.Text.Type != "mrkdwn" || !b.Text.Verbatim {
				return "invalid_blocks: a section is malformed, too long or not verbatim"
			}
			m.Text += text
		}
		actions := map[string]bool{}
		for _, e := range b.Elements {
			if n := utf8.RuneCountInString(e.Text.Text); n == 0 || n > 75 || e.Text.Type != "plain_text" || len(e.Value) > 2000 || actions[e.Action] || len(actions) == 25 {
				return "invalid_blocks: a button is malformed or repeats an action_id"
			}
			actions[e.Action] = true
			m.Buttons = append(m.Buttons, chat.Button{Label: e.Text.Text, Data: e.Value, Style: chat.Style(e.Style)})
		}
	}
	return ""
}

func (s *Server) post(place chat.Place, r *http.Request) fakechat.Reply {
	m := &fakechat.Message{Place: place}
	if fault := content(m, r); fault != "" {
		return s.wrong(fault)
	}
	var metadata struct {
		Type string `json:"event_type"`
	}
	if raw := r.FormValue("metadata"); json.Unmarshal([]byte(raw), &metadata) == nil && !strings.Contains(metadata.Type, ".") {
		m.Tag = raw
	}
	s.deliver(s.core.Add(m)) // An app hears its own messages.
	return ok(object{"channel": place.Chat, "ts": m.ID})
}

func (s *Server) update(place chat.Place, r *http.Request) fakechat.Reply {
	m := s.core.Find(place.Chat, r.FormValue("ts"))
	switch {
	case m == nil:
		return refuse("message_not_found")
	case m.From != "":
		return s.wrong("cant_update_message")
	}
	edited := *m
	if fault := content(&edited, r); fault != "" {
		return s.wrong(fault)
	}
	*m = edited
	s.event(object{"type": "message", "subtype": "message_changed", "channel": place.Chat, "ts": s.nextID(), "message": s.encode(m)})
	return ok(object{"channel": place.Chat, "ts": m.ID, "text": m.Raw})
}

func (s *Server) postEphemeral(_ chat.Place, r *http.Request) fakechat.Reply {
	var m fakechat.Message
	if fault := content(&m, r); fault != "" {
		return s.wrong(fault)
	}
	a := s.core.Accounts[r.FormValue("user")]
	if a == nil {
		return refuse("user_not_in_channel")
	}
	a.Notices = append(a.Notices, m.Text)
	return ok(object{"message_ts": s.nextID()})
}

// history lists a channel newest first, or a thread oldest first with its root on every page.
func (s *Server) history(place chat.Place, r *http.Request) fakechat.Reply {
	encode := func(m *fakechat.Message) object {
		out := s.encode(m)
		if r.FormValue("include_all_metadata") == "1" && m.Tag != "" && len(m.Files) == 0 {
			out["metadata"] = json.RawMessage(m.Tag)
		}
		return out
	}
	var messages []object
	for _, m := range s.core.Messages(place) {
		if oldest := r.FormValue("oldest"); m.ID > oldest || m.ID == oldest && r.FormValue("inclusive") == "1" {
			messages = append(messages, encode(m))
		}
	}
	if place.Thread != "" {
		return page(r, "messages", []object{encode(s.core.Find(place.Chat, place.Thread))}, messages)
	}
	slices.Reverse(messages)
	return page(r, "messages", nil, messages)
}

// page gives fewer items than were asked for, as Slack may.
func page(r *http.Request, name string, first, items []object) fakechat.Reply {
	from, _ := strconv.Atoi(r.FormValue("cursor"))
	from = min(from, len(items))
	to, next := min(from+50, len(items)), ""
	if to < len(items) {
		next = strconv.Itoa(to)
	}
	return ok(object{name: append(first, items[from:to]...), "has_more": next != "", "response_metadata": object{"next_cursor": next}})
}
