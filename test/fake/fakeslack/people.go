package fakeslack

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/test/fake/fakechat"
)

// forward sends one message, with the other in an attachment.
func forward(f fakechat.Forward) []*fakechat.Message {
	shared := object{
		"is_share": true, "is_msg_unfurl": true, "author_name": f.Author, "text": escape(f.Text),
		"from_url": "https://example.slack.com/archives/C1/p1", "fallback": "[date] " + f.Author + ": " + escape(f.Text),
	}
	return []*fakechat.Message{{Text: f.Comment, Mention: f.Mention, Extra: object{"attachments": []object{shared}}}}
}

const allScopes = "app_mentions:read,chat:write,channels:history,groups:history,im:history,mpim:history,im:write,files:read,files:write,users:read,channels:read"

// cut splits a long text. One message holds any number of files.
func cut(said chattest.Said) []*fakechat.Message {
	if len(said.Files) > 0 {
		return []*fakechat.Message{{Text: said.Text, Mention: said.Mention, Files: said.Files}}
	}
	return fakechat.CutText(said, 4000)
}

func (s *Server) edited(m *fakechat.Message) {
	s.event(object{"type": "message", "subtype": "message_changed", "hidden": true, "channel": m.Place.Chat, "ts": s.nextID(), "message": s.encode(m)})
}

func (s *Server) retracted(m *fakechat.Message) {
	s.event(object{"type": "message", "subtype": "message_deleted", "hidden": true, "channel": m.Place.Chat, "ts": s.nextID(), "deleted_ts": m.ID})
}

// Slash has a person type "/belay text". What only they are shown is in their notices.
func (s *Server) Slash(account string, in chat.Place, text string) {
	s.core.Lock()
	defer s.core.Unlock()
	n := s.core.Next()
	s.send(&envelope{kind: "slash_commands", payload: object{
		"command": "/belay", "text": escape(text), "trigger_id": fmt.Sprint("trigger", n), "channel_id": in.Chat, "user_id": account,
		"response_url": fmt.Sprintf("%s/respond/%s/%d", s.core.URL, account, n),
	}})
}

func (s *Server) serveResponse(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Text string
		Type string `json:"response_type"`
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	s.core.Serve(w, func() fakechat.Reply {
		text, readErr := Read(body.Text)
		s.responses[r.URL.Path]++
		switch {
		case err != nil || readErr != nil || body.Type != "ephemeral" || r.Header.Get("Authorization") != "":
			return s.wrong("invalid_payload: a response is malformed, public, or comes with a token")
		case s.responses[r.URL.Path] > 5:
			return fakechat.Reply{Status: http.StatusNotFound, Body: []byte("used_url")}
		}
		account := s.core.Accounts[r.PathValue("user")]
		account.Notices = append(account.Notices, text)
		return fakechat.Reply{Status: http.StatusOK, Body: []byte("ok")}
	})
}

// SetMember says whether the app is in a channel.
func (s *Server) SetMember(channel string, member bool) {
	s.core.Lock()
	defer s.core.Unlock()
	s.outside[channel] = !member
}

// DropScope takes a scope off the list that the app is told of.
func (s *Server) DropScope(scope string) {
	s.core.Lock()
	defer s.core.Unlock()
	s.scopes = strings.Replace(s.scopes, ","+scope, "", 1)
}

// Error is Slack's answer with an error code.
func Error(code string) fakechat.Reply { return refuse(code) }

// Limited is Slack's answer to a call that comes too soon.
func Limited(wait time.Duration) fakechat.Reply { return limited(wait) }

// fileInfo knows a file by the id CHANNEL/TS.
func (s *Server) fileInfo(id string) fakechat.Reply {
	channel, ts, _ := strings.Cut(id, "/")
	m := s.core.Find(channel, ts)
	if m == nil || len(m.Files) == 0 {
		return refuse("file_not_found")
	}
	return ok(object{"file": s.encodeFiles(m)[0]})
}

// Backdate gives the messages that follow an earlier time. Ids never go back, so call it before any is sent.
func (s *Server) Backdate(by time.Duration) {
	s.core.Lock()
	defer s.core.Unlock()
	s.backdate = by
}
