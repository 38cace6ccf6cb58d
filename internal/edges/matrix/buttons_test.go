package matrix

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/rig/harness"
)

// lateServer has one room, and shows one more of its events after each read. A real server cannot be made to lag on demand.
type lateServer struct {
	mu        sync.Mutex
	accepted  int
	shown     int
	reactions map[int]object // by their place in the room
}

func (s *lateServer) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(*http.Request) object) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			body := answer(r)
			if body == nil {
				w.WriteHeader(http.StatusNotFound)
			}
			_ = json.NewEncoder(w).Encode(body)
			if r.Method == http.MethodGet {
				s.shown = min(s.shown+1, s.accepted)
			}
		})
	}
	place := func(r *http.Request) int {
		n, _ := strconv.Atoi(r.PathValue("event")[1:])
		return n
	}
	handle("GET /_matrix/client/v3/account/whoami", func(*http.Request) object { return object{"user_id": "@bot:x"} })
	handle("PUT /_matrix/client/v3/rooms/{room}/send/{type}/{txn}", func(r *http.Request) object {
		s.accepted++
		if r.PathValue("type") == "m.reaction" {
			var content object
			_ = json.NewDecoder(r.Body).Decode(&content)
			s.reactions[s.accepted] = content
		}
		return object{"event_id": "$" + strconv.Itoa(s.accepted)}
	})
	handle("PUT /_matrix/client/v3/rooms/{room}/redact/{event}/{txn}", func(r *http.Request) object {
		delete(s.reactions, place(r))
		return object{"event_id": "$redaction"}
	})
	handle("GET /_matrix/client/v3/rooms/{room}/event/{event}", func(r *http.Request) object {
		if place(r) > s.shown {
			return nil
		}
		return object{"origin_server_ts": place(r)}
	})
	handle("GET /_matrix/client/v1/rooms/{room}/relations/{event}/m.annotation", func(*http.Request) object {
		var chunk []object
		for n, content := range s.reactions {
			if n <= s.shown {
				chunk = append(chunk, object{"event_id": "$" + strconv.Itoa(n), "type": "m.reaction", "sender": "@bot:x", "content": content})
			}
		}
		return object{"chunk": chunk}
	})
	return mux
}

func TestButtonsThatAreListedLateAreTakenAway(t *testing.T) {
	s := &lateServer{reactions: map[int]object{}}
	server := httptest.NewServer(s.routes())
	defer server.Close()
	p, err := New(Options{Homeserver: server.URL, Token: "token"})
	harness.Must(t, err)
	expect := func(want int) {
		t.Helper()
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.reactions) != want {
			t.Fatalf("the card has %d reactions, want %d", len(s.reactions), want)
		}
	}
	room := chat.Place{Chat: "!room:x"}

	card, err := p.Post(t.Context(), room, chat.Once{Key: "k"}, chat.Content{Text: "open", Buttons: []chat.Button{{Label: "Allow"}, {Label: "Deny"}}})
	harness.Must(t, err)
	expect(2)
	harness.Must(t, p.Edit(t.Context(), room, card, chat.Content{Text: "settled"}))
	expect(0)
}
