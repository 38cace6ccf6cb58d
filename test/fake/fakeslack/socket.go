package fakeslack

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

const (
	ackTimeout     = 3 * time.Second
	maxRetries     = 3
	maxConnections = 10
)

type envelope struct {
	kind    string
	payload any
	attempt int
	on      *fakechat.Socket
}

// Connections counts the open sockets.
func (s *Server) Connections() int {
	s.core.Lock()
	defer s.core.Unlock()
	return len(s.sockets)
}

// Pending counts the envelopes that await an acknowledgement.
func (s *Server) Pending() int {
	s.core.Lock()
	defer s.core.Unlock()
	return len(s.unacked)
}

// Inject sends an envelope that Say and Press cannot make.
func (s *Server) Inject(kind string, payload any) {
	s.core.Lock()
	defer s.core.Unlock()
	s.send(&envelope{kind: kind, payload: payload})
}

// Refresh asks every connection to make way for a new one, and sends nothing more on them.
func (s *Server) Refresh() {
	s.core.Lock()
	defer s.core.Unlock()
	for _, socket := range s.sockets {
		socket.Send(object{"type": "disconnect", "reason": "refresh_requested"})
	}
	s.sockets = nil
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	ticket := r.FormValue("ticket")
	s.core.Lock()
	valid := s.tickets[ticket] && len(s.sockets) < maxConnections
	delete(s.tickets, ticket)
	s.core.Unlock()
	if !valid {
		http.Error(w, "the ticket is used, or there are too many connections", http.StatusUnauthorized)
		return
	}
	socket := s.core.Accept(w, r, 1<<20)
	if socket == nil {
		return
	}
	defer socket.Cut()
	s.core.Lock()
	defer s.core.Unlock()
	s.sockets = append(s.sockets, socket)
	s.core.Counts["connect"]++
	socket.Send(object{"type": "hello", "num_connections": len(s.sockets)})
	for {
		s.core.Unlock()
		data, err := socket.Read()
		s.core.Lock()
		if err != nil {
			break
		}
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if json.Unmarshal(data, &ack) != nil || ack.ID == "" {
			s.core.Violate("a frame that is no acknowledgement: %s", data)
		}
		s.core.Counts["ack"]++
		delete(s.unacked, ack.ID)
	}
	s.sockets = slices.DeleteFunc(s.sockets, func(other *fakechat.Socket) bool { return other == socket })
	for id, e := range s.unacked {
		if e.on == socket {
			s.retry(id)
		}
	}
}

func (s *Server) send(e *envelope) {
	if len(s.sockets) == 0 {
		return
	}
	id := "envelope-" + strconv.Itoa(s.core.Next())
	s.unacked[id], e.on = e, s.sockets[s.core.Pick(len(s.sockets))]
	e.on.Send(object{"type": e.kind, "envelope_id": id, "payload": e.payload, "accepts_response_payload": e.kind != "events_api", "retry_attempt": e.attempt})
	time.AfterFunc(ackTimeout, func() {
		s.core.Lock()
		defer s.core.Unlock()
		s.retry(id)
	})
}

func (s *Server) retry(id string) {
	e := s.unacked[id]
	delete(s.unacked, id)
	if e != nil && e.kind == "events_api" && e.attempt < maxRetries {
		e.attempt++
		s.send(e)
	}
}

func (s *Server) event(event object) {
	s.send(&envelope{kind: "events_api", payload: object{"type": "event_callback", "event_id": "Ev" + strconv.Itoa(s.core.Next()), "event": event}})
}

// deliver sends a mention in a channel as two events, in either order.
func (s *Server) deliver(m *fakechat.Message) {
	kinds := []string{"message"}
	if m.Mention && s.core.Chats[m.Place.Chat].With == "" {
		kinds = slices.Insert(kinds, s.core.Pick(2), "app_mention")
	}
	for _, kind := range kinds {
		event := s.encode(m)
		event["type"], event["channel"] = kind, m.Place.Chat
		s.event(event)
	}
}

func (s *Server) press(c fakechat.Click) {
	s.send(&envelope{kind: "interactive", payload: object{
		"type": "block_actions", "user": object{"id": c.From.ID, "username": c.From.Name}, "channel": object{"id": c.Place.Chat},
		"message": s.encode(&fakechat.Message{ID: c.Message, Place: c.Place}),
		"actions": []object{{"type": "button", "value": c.Data, "action_ts": timestamp(c.At.UnixMicro() + int64(c.N))}},
	}})
}

var (
	escape  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	address = regexp.MustCompile(`https?://\S+`)
)

// encode gives a message as history has it, with no channel.
func (s *Server) encode(m *fakechat.Message) object {
	out := object{"type": "message", "ts": m.ID, "user": BotUser, "bot_id": botID, "text": m.Raw}
	if m.From != "" {
		text := address.ReplaceAllString(escape(m.Text), "<$0>")
		if m.Mention {
			text = "<@" + BotUser + "> " + text
		}
		out["user"], out["text"] = m.From, text
		delete(out, "bot_id")
	}
	if m.Place.Thread != "" {
		out["thread_ts"] = m.Place.Thread
	} else if replies := s.core.Messages(chat.Place{Chat: m.Place.Chat, Thread: m.ID}); len(replies) > 0 {
		out["thread_ts"], out["reply_count"], out["latest_reply"] = m.ID, len(replies), replies[len(replies)-1].ID
	}
	if len(m.Files) > 0 {
		out["subtype"] = "file_share"
		out["files"] = s.encodeFiles(m)
	}
	if m.Extra["is_ext_shared_channel"] == true && len(m.Files) > 0 {
		out["files"] = []object{{"id": m.Place.Chat + "/" + m.ID, "mode": "file_access", "file_access": "check_file_info"}}
	}
	if !m.Edited.IsZero() {
		out["edited"] = object{"user": m.From, "ts": timestamp(m.Edited.UnixMicro())}
	}
	return m.WithExtra(out)
}

func (s *Server) encodeFiles(m *fakechat.Message) (files []object) {
	for i, f := range m.Files {
		link := fmt.Sprintf("%s/files/%s/%s/%d", s.core.URL, m.Place.Chat, m.ID, i)
		files = append(files, object{"name": f.Name, "title": m.Tag, "mimetype": f.MediaType, "size": len(f.Data), "url_private": link})
		if m.Voice {
			files[i]["subtype"] = "slack_audio"
		}
	}
	return files
}

// Warn says that every connection will be closed soon, and goes on using them, as Slack does.
func (s *Server) Warn(reason string) {
	s.core.Lock()
	defer s.core.Unlock()
	for _, socket := range s.sockets {
		socket.Send(object{"type": "disconnect", "reason": reason})
	}
}
