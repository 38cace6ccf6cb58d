package matrix

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"maunium.net/go/mautrix"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/rig/harness"
)

// reactionServer keeps the reactions to one message. A real server cannot be made to lag on demand.
type reactionServer struct {
	copies, lag int // for each send: how many it stores, and how many listings leave them out

	mu       sync.Mutex
	listings int
	stored   map[string]storedReaction
}

type storedReaction struct {
	content    object
	listedFrom int
}

func (s *reactionServer) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(*http.Request) object) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			_ = json.NewEncoder(w).Encode(answer(r))
		})
	}
	handle("PUT /_matrix/client/v3/rooms/{room}/send/m.reaction/{txn}", func(r *http.Request) object {
		var content object
		_ = json.NewDecoder(r.Body).Decode(&content)
		var name string
		for range s.copies {
			name = fmt.Sprint("$", len(s.stored))
			s.stored[name] = storedReaction{content, s.listings + s.lag}
		}
		return object{"event_id": name}
	})
	handle("PUT /_matrix/client/v3/rooms/{room}/redact/{event}/{txn}", func(r *http.Request) object {
		delete(s.stored, r.PathValue("event"))
		return object{"event_id": "$redaction"}
	})
	handle("GET /_matrix/client/v1/rooms/{room}/relations/{event}/m.annotation", func(*http.Request) object {
		var chunk []object
		for name, r := range s.stored {
			if s.listings >= r.listedFrom {
				chunk = append(chunk, object{"event_id": name, "type": "m.reaction", "sender": "@bot:x", "content": r.content})
			}
		}
		s.listings++
		return object{"chunk": chunk}
	})
	return mux
}

func TestASettledCardKeepsNoButton(t *testing.T) {
	for name, s := range map[string]*reactionServer{
		"the server lists reactions late": {copies: 1, lag: 2},
		"the server stored each twice":    {copies: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s.stored = map[string]storedReaction{}
			server := httptest.NewServer(s.routes())
			defer server.Close()
			api, err := mautrix.NewClient(server.URL, "@bot:x", "token")
			harness.Must(t, err)
			b := bot{&Platform{}, api}
			expect := func(want int) {
				t.Helper()
				s.mu.Lock()
				defer s.mu.Unlock()
				if len(s.stored) != want {
					t.Fatalf("the card has %d reactions, want %d", len(s.stored), want)
				}
			}

			harness.Must(t, b.setButtons(t.Context(), "!room:x", "$card", []chat.Button{{Label: "Allow"}, {Label: "Deny"}}))
			expect(2 * s.copies)
			harness.Must(t, b.setButtons(t.Context(), "!room:x", "$card", nil))
			expect(0)
		})
	}
}
