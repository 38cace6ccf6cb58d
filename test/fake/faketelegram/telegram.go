// Package faketelegram is a strict fake of Telegram's Bot API. See package fakechat for how a test uses it.
//
// Besides the shared counts, it counts "conflict": a poller that another one displaced.
package faketelegram

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/telegram"
	"github.com/belay/belay/test/fake/fakechat"
)

// The bot's token and name.
const (
	Token    = "7000000001:fake-telegram-token"
	Username = "belay_bot"
	botID    = 7000000001
)

type object = fakechat.Object

// Server is the fake. Its channels are forums, whose topics are threads.
type Server struct {
	fakechat.World
	t    testing.TB
	core *fakechat.Core

	// Guarded by core.
	updates    []update
	nextUpdate int64
	changed    chan struct{} // closed when updates, poller or webhook change
	poller     int           // numbers the latest getUpdates
	webhook    webhook
	queries    map[string]fakechat.Click // presses that are not yet answered
	files      []chat.File
	menu       []string
	topics     bool // private chats have them
	privacy    bool
	wanted     string          // the kinds of update that were asked for
	plain      map[string]bool // groups that are not forums
}

var _ chattest.Service = (*Server)(nil)

// Start runs a fake until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{t: t, nextUpdate: 500_000, changed: make(chan struct{}), queries: map[string]fakechat.Click{}, plain: map[string]bool{}}
	s.World, s.core = fakechat.Start(t, fakechat.Protocol{
		// Both need more than 32 bits.
		Account:   func(n int) (string, string) { id := strconv.FormatInt(5e9+int64(n), 10); return id, id },
		Channel:   func(n int) string { return strconv.FormatInt(-1001e9-int64(n), 10) },
		MessageID: func() string { return strconv.Itoa(s.core.Next()) },
		Deliver:   s.deliver, Press: s.press, Forward: forward, Cut: s.cut, Edit: s.edited,
		Limited: limited, ShortestLimit: time.Second,
	}, http.HandlerFunc(s.serve))
	go s.push()
	return s
}

// Platform implements [chattest.Service].
func (s *Server) Platform() chat.Platform {
	p, err := telegram.New(telegram.Options{Token: Token, APIURL: s.URL(), Pace: fakechat.Pace})
	if err != nil {
		s.t.Fatal(err)
	}
	return p
}

// Config is a section of belay.toml that points at the fake. More keys may follow it.
func (s *Server) Config() string {
	return fmt.Sprintf("[telegram]\ntoken = %q\napi_url = %q\n", Token, s.URL())
}

// NewGroup makes a group that has no topics.
func (s *Server) NewGroup() string {
	id := s.NewChannel()
	s.core.Lock()
	defer s.core.Unlock()
	s.plain[id] = true
	return id
}

func ok(result any) fakechat.Reply {
	return fakechat.Reply{Status: http.StatusOK, Body: object{"ok": true, "result": result}}
}

func refuse(status int, description string) fakechat.Reply {
	return fakechat.Reply{Status: status, Body: object{"ok": false, "error_code": status, "description": description}}
}

func badRequest(why string) fakechat.Reply { return refuse(http.StatusBadRequest, "Bad Request: "+why) }

// wrong is a bad request that a correct bot never makes.
func (s *Server) wrong(why string) fakechat.Reply {
	s.core.Violate("%s", why)
	return badRequest(why)
}

func limited(wait time.Duration) fakechat.Reply {
	seconds := fakechat.WholeSeconds(wait)
	r := refuse(http.StatusTooManyRequests, fmt.Sprintf("Too Many Requests: retry after %d", seconds))
	r.Body.(object)["parameters"] = object{"retry_after": seconds}
	return r
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if path, found := strings.CutPrefix(r.URL.Path, "/file/bot"+Token+"/documents/"); found {
		s.core.Serve(w, func() fakechat.Reply {
			if f, found := s.file(path); found {
				return fakechat.Reply{Status: http.StatusOK, Body: f.Data}
			}
			return refuse(http.StatusNotFound, "Not Found")
		})
		return
	}
	method, known := strings.CutPrefix(r.URL.Path, "/bot"+Token+"/")
	switch err := parseForm(r); {
	case !known:
		s.core.Serve(w, func() fakechat.Reply { return refuse(http.StatusUnauthorized, "Unauthorized") })
	case err != nil:
		s.core.Serve(w, func() fakechat.Reply { return badRequest(err.Error()) })
	case method == "getUpdates":
		s.core.Serve(w, func() fakechat.Reply { return s.getUpdates(r) })
	default:
		s.core.Serve(w, func() fakechat.Reply { return s.call(method, r) })
	}
}

// parseForm puts the parameters in r.Form, however they were sent.
func parseForm(r *http.Request) error {
	kind := r.Header.Get("Content-Type")
	if strings.HasPrefix(kind, "multipart/") {
		return r.ParseMultipartForm(64 << 20)
	}
	if err := r.ParseForm(); err != nil || !strings.HasPrefix(kind, "application/json") {
		return err
	}
	var fields map[string]json.RawMessage
	err := json.NewDecoder(r.Body).Decode(&fields)
	for name, raw := range fields {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // Anything but a string stays as it was written.
		r.Form.Set(name, text)
	}
	return err
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
