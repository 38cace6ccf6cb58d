// Package fakeslack is a strict fake of Slack's Web API and Socket Mode. See
// package fakechat for how a test uses it.
//
// An envelope goes to any one connection. A message's is sent again, up to three
// times, until it is acknowledged; a click's never is. What is said while no
// connection is open is only in the history. Besides the shared counts, the fake
// counts "connect" and "ack".
package fakeslack

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/slack"
	"github.com/belay/belay/test/fake/fakechat"
)

// The app's tokens, and its bot's user id.
const (
	BotToken = "xoxb-fake-slack-token"
	AppToken = "xapp-fake-slack-token"
	BotUser  = "U0BELAY"
	botID    = "B0BELAY"
)

type object = fakechat.Object

// Server is the fake.
type Server struct {
	fakechat.World
	t    testing.TB
	core *fakechat.Core

	// Guarded by core.
	backdate  time.Duration
	lastID    int64
	tickets   map[string]bool
	sockets   []*fakechat.Socket
	unacked   map[string]*envelope
	uploads   map[string]*upload
	outside   map[string]bool // channels that the app is not in
	scopes    string
	responses map[string]int // how often each response_url has been used
}

var _ chattest.Service = (*Server)(nil)

// Start runs a fake until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{t: t, tickets: map[string]bool{}, unacked: map[string]*envelope{}, uploads: map[string]*upload{}}
	s.outside = map[string]bool{}
	s.responses = map[string]int{}
	s.scopes = allScopes
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("POST /respond/{user}/{n}", s.serveResponse)
	mux.HandleFunc("GET /link", s.serveSocket)
	mux.HandleFunc("POST /upload/{id}", s.serveUpload)
	mux.HandleFunc("GET /files/{channel}/{ts}/{n}", s.serveFile)
	s.World, s.core = fakechat.Start(t, fakechat.Protocol{
		Account:   func(n int) (string, string) { return fmt.Sprintf("U%08d", n), fmt.Sprintf("D%08d", n) },
		Channel:   func(n int) string { return fmt.Sprintf("C%08d", n) },
		MessageID: s.nextID, Deliver: s.deliver, Press: s.press, Forward: forward, Cut: cut, Edit: s.edited, Retract: s.retracted,
		Limited: limited, ShortestLimit: time.Second,
	}, mux)
	return s
}

// Platform implements [chattest.Service].
func (s *Server) Platform() chat.Platform {
	p, err := slack.New(slack.Options{BotToken: BotToken, AppToken: AppToken, APIURL: s.URL(), Pace: fakechat.Pace})
	if err != nil {
		s.t.Fatal(err)
	}
	return p
}

// Config is a section of belay.toml that points at the fake. More keys may follow it.
func (s *Server) Config() string {
	return fmt.Sprintf("[slack]\nbot_token = %q\napp_token = %q\napi_url = %q\n", BotToken, AppToken, s.URL())
}

func (s *Server) nextID() string {
	s.lastID = max(s.lastID+1, time.Now().Add(-s.backdate).UnixMicro())
	return timestamp(s.lastID)
}

func timestamp(micros int64) string { return fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6) }

func ok(fields object) fakechat.Reply {
	fields["ok"] = true
	return fakechat.Reply{Status: http.StatusOK, Body: fields}
}

func refuse(code string) fakechat.Reply {
	return fakechat.Reply{Status: http.StatusOK, Body: object{"ok": false, "error": code}}
}

// wrong is a refusal that a correct bot never gets. Its code is what comes before any colon.
func (s *Server) wrong(why string) fakechat.Reply {
	s.core.Violate("%s", why)
	code, _, _ := strings.Cut(why, ":")
	return refuse(code)
}

func limited(wait time.Duration) fakechat.Reply {
	r := refuse("ratelimited")
	r.Status, r.Header = http.StatusTooManyRequests, http.Header{"Retry-After": {strconv.Itoa(fakechat.WholeSeconds(wait))}}
	return r
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	token := r.PostFormValue("token")
	if bearer, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); found {
		token = bearer
	}
	s.core.Serve(w, func() fakechat.Reply {
		switch method := r.PathValue("method"); {
		case token == "":
			return refuse("not_authed")
		case token != BotToken && token != AppToken:
			return refuse("invalid_auth")
		case (token == AppToken) != (method == "apps.connections.open"):
			return refuse("not_allowed_token_type")
		default:
			return s.call(method, r)
		}
	})
}
