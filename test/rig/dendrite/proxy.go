package dendrite

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"maunium.net/go/mautrix"

	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/test/fake/fakechat"
)

func limited(wait time.Duration) fakechat.Reply {
	return fakechat.Reply{
		Status: http.StatusTooManyRequests,
		Body:   Object{"errcode": "M_LIMIT_EXCEEDED", "error": "Too many requests", "retry_after_ms": wait.Milliseconds() + 1},
	}
}

// forward passes a call of the bot's on to Dendrite, unless a fault befalls it.
func (s *Service) forward(w http.ResponseWriter, r *http.Request) {
	reply := fakechat.Reply{}
	if _, rest, _ := strings.Cut(r.URL.Path, "/rooms/"); r.Method == http.MethodPut && !strings.Contains(rest, "/typing/") {
		room, _, _ := strings.Cut(rest, "/")
		s.core.Lock()
		reply = s.core.Write(room, func() fakechat.Reply { return fakechat.Reply{} })
		s.core.Unlock()
	}
	if reply.Status == 0 {
		reply.Status, reply.Body = s.call(r)
	}
	s.core.Serve(w, func() fakechat.Reply { return reply })
}

func (s *Service) call(r *http.Request) (status int, body []byte) {
	sent, err := io.ReadAll(r.Body)
	if err != nil {
		return http.StatusBadGateway, nil
	}
	request, err := http.NewRequestWithContext(r.Context(), r.Method, s.server.URL+r.URL.RequestURI(), bytes.NewReader(sent))
	if err != nil {
		return http.StatusBadGateway, nil
	}
	request.Header.Set("Authorization", r.Header.Get("Authorization"))
	request.Header.Set("Content-Type", r.Header.Get("Content-Type"))
	answer, err := s.Bot.Client.Do(request)
	if err != nil {
		return http.StatusBadGateway, nil
	}
	defer answer.Body.Close()
	if body, err = io.ReadAll(answer.Body); err != nil {
		return http.StatusBadGateway, nil
	}
	if strings.HasSuffix(r.URL.Path, "/sync") && answer.StatusCode == http.StatusOK && s.twice.Load() {
		body = doubled(body)
	}
	return answer.StatusCode, body
}

// doubled repeats each room's new events, as the next copy sees them if one dies before it stores its token.
func doubled(body []byte) []byte {
	var batch mautrix.RespSync
	if json.Unmarshal(body, &batch) != nil {
		return body
	}
	for _, room := range batch.Rooms.Join {
		room.Timeline.Events = slices.Repeat(room.Timeline.Events, 2)
	}
	return fakechat.JSON(batch)
}

// Limit implements [chattest.Service].
func (s *Service) Limit(room string, retryAfter time.Duration) { s.proxy.Limit(room, retryAfter) }

// SetFaults implements [chattest.Service].
func (s *Service) SetFaults(f chattest.Faults) {
	s.twice.Store(f.Twice)
	s.proxy.SetFaults(f)
}

// Violations implements [chattest.Service].
func (s *Service) Violations() []string { return s.proxy.Violations() }

// Count is [fakechat.World.Count].
func (s *Service) Count(what string) int { return s.proxy.Count(what) }

// Refuse is [fakechat.World.Refuse].
func (s *Service) Refuse(r fakechat.Refusal) (lift func()) { return s.proxy.Refuse(r) }

func (s *Service) violate(format string, args ...any) {
	s.core.Lock()
	defer s.core.Unlock()
	s.core.Violate(format, args...)
}
