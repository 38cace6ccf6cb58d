package fakediscord

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/belay/belay/test/fake/fakechat"
)

const (
	dailyIdentifies = 1000
	neededIntents   = 37377
)

type session struct {
	id     string
	socket *fakechat.Socket // nil while disconnected
	frames []object         // frame n has the sequence n+1
}

func (s *session) dispatch(event string, data any) {
	frame := object{"op": 0, "t": event, "s": len(s.frames) + 1, "d": data}
	s.frames = append(s.frames, frame)
	if s.socket != nil {
		s.socket.Send(frame)
	}
}

func (s *Server) dispatch(event string, data any) {
	for _, session := range s.sessions {
		session.dispatch(event, data)
	}
}

// Connections counts the sessions that are connected.
func (s *Server) Connections() (n int) {
	s.eachSocket(func(*fakechat.Socket) { n++ })
	return n
}

// Inject sends an event that Say and Press cannot make.
func (s *Server) Inject(event string, data any) { s.change(func() { s.dispatch(event, data) }) }

// Reconnect asks every connection to reconnect and resume.
func (s *Server) Reconnect() {
	s.eachSocket(func(socket *fakechat.Socket) { socket.Send(object{"op": 7}) })
}

// ExpireSessions drops every connection and forgets every session, with the events that it held.
func (s *Server) ExpireSessions() {
	s.change(func() {
		for id, session := range s.sessions {
			if delete(s.sessions, id); session.socket != nil {
				session.socket.Cut()
			}
		}
	})
}

func (s *Server) eachSocket(f func(*fakechat.Socket)) {
	s.change(func() {
		for _, session := range s.sessions {
			if session.socket != nil {
				f(session.socket)
			}
		}
	})
}

func (s *Server) socketURL(path string) string {
	return "ws" + strings.TrimPrefix(s.core.URL, "http") + path
}

func (s *Server) gateway(*http.Request) fakechat.Reply {
	limit := object{"total": dailyIdentifies, "remaining": s.identifies, "reset_after": (12 * time.Hour).Milliseconds(), "max_concurrency": 1}
	s.core.Counts["budget"]++
	return ok(object{"url": s.socketURL("/gateway"), "shards": 1, "session_start_limit": limit})
}

func (s *Server) serveGateway(w http.ResponseWriter, r *http.Request) {
	socket := s.core.Accept(w, r, 4096)
	if socket == nil {
		return
	}
	defer socket.Cut()
	s.change(func() {
		if r.FormValue("v") != "10" || r.FormValue("encoding") != "json" {
			socket.Close(4012, "Invalid API version")
		}
		socket.Send(object{"op": 10, "d": object{"heartbeat_interval": s.heartbeat.Milliseconds()}})
	})
	var current *session
	for {
		data, err := socket.Read()
		s.change(func() {
			switch status := websocket.CloseStatus(err); {
			case err == nil:
				current = s.receive(socket, current, data, r.URL.Path)
			case current == nil || current.socket != socket:
			case status == websocket.StatusNormalClosure || status == websocket.StatusGoingAway:
				delete(s.sessions, current.id)
			default:
				current.socket = nil
			}
		})
		if err != nil {
			return
		}
	}
}

// receive handles a client's frame, and returns the connection's session.
func (s *Server) receive(socket *fakechat.Socket, current *session, data []byte, path string) *session {
	var f struct {
		Op int
		D  json.RawMessage
	}
	var d struct {
		Token        string
		Intents, Seq int
		Session      string `json:"session_id"`
	}
	switch err := json.Unmarshal(data, &f); {
	case err == nil && f.Op == 1:
		if !s.deaf {
			socket.Send(object{"op": 11})
		}
	case err != nil || f.Op != 2 && f.Op != 6 || json.Unmarshal(f.D, &d) != nil || current != nil:
		s.core.Violate("an unexpected frame with op %d", f.Op)
		socket.Close(4002, "Decode error")
	case d.Token != Token:
		socket.Close(4004, "Authentication failed")
	case f.Op == 2:
		return s.identify(socket, d.Intents)
	case s.sessions[d.Session] == nil || path != "/resume/":
		socket.Send(object{"op": 9, "d": false})
	case d.Seq < 0 || d.Seq > len(s.sessions[d.Session].frames):
		socket.Close(4007, "Invalid seq")
	default:
		return s.resume(socket, s.sessions[d.Session], d.Seq)
	}
	return current
}

func (s *Server) identify(socket *fakechat.Socket, intents int) *session {
	s.core.Counts["identify"]++
	if s.identifies--; s.identifies < 0 || intents&neededIntents != neededIntents {
		s.core.Violate("an Identify with intents %d, leaving %d for the day", intents, s.identifies)
	}
	if s.noIntent {
		socket.Close(4014, "Disallowed intent(s)")
		return nil
	}
	fresh := &session{id: "session" + strconv.Itoa(s.core.Next()), socket: socket}
	s.sessions[fresh.id] = fresh
	fresh.dispatch("READY", object{"session_id": fresh.id, "resume_gateway_url": s.socketURL("/resume"), "user": s.user("")})
	fresh.dispatch("GUILD_CREATE", object{"id": guildID})
	return fresh
}

func (s *Server) resume(socket *fakechat.Socket, old *session, seq int) *session {
	s.core.Counts["resume"]++
	if old.socket != nil {
		old.socket.Cut()
	}
	old.socket = socket
	for _, frame := range old.frames[seq:] {
		if frame["t"] != "RESUMED" {
			socket.Send(frame)
		}
	}
	old.dispatch("RESUMED", nil)
	return old
}
