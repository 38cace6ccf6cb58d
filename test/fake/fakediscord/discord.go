// Package fakediscord is a strict fake of Discord's REST API and gateway. See
// package fakechat for how a test uses it.
//
// Every session gets every event, and keeps them while it is disconnected, for a
// Resume. Besides the shared counts, the fake counts "identify", "resume"
// and "budget" (a look at how many Identifies are left).
package fakediscord

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/discord"
	"github.com/belay/belay/test/fake/fakechat"
)

// The bot's token and user id, and the one server that it is in.
const (
	Token   = "fake.discord.token"
	BotUser = "900000000000000001"
	guildID = "900000000000000002"
	appID   = "900000000000000004"
	// BotRole is the role that Discord made for the bot.
	BotRole = "900000000000000005"
)

type object = fakechat.Object

// Server is the fake.
type Server struct {
	fakechat.World
	t    testing.TB
	core *fakechat.Core

	// Guarded by core.
	lastID     uint64
	threads    map[string]chat.Place
	archived   map[string]bool
	nonces     map[string]*fakechat.Message
	clicks     map[string]*click
	sessions   map[string]*session
	identifies int // left today
	noIntent   bool
	heartbeat  time.Duration
	deaf       bool
	menu       []string
	lacks      uint64 // permissions
}

var _ chattest.Service = (*Server)(nil)

// Start runs a fake until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{
		t: t, threads: map[string]chat.Place{}, archived: map[string]bool{}, nonces: map[string]*fakechat.Message{},
		clicks: map[string]*click{}, sessions: map[string]*session{}, identifies: dailyIdentifies, heartbeat: 41250 * time.Millisecond,
	}
	mux := http.NewServeMux()
	s.routes(mux)
	mux.HandleFunc("GET /gateway/{$}", s.serveGateway)
	mux.HandleFunc("GET /resume/{$}", s.serveGateway)
	mux.HandleFunc("GET /attachments/{channel}/{message}/{n}", s.serveAttachment)
	s.World, s.core = fakechat.Start(t, fakechat.Protocol{
		Account:   func(int) (string, string) { return s.nextID(), s.nextID() },
		Channel:   func(int) string { return s.nextID() },
		MessageID: s.nextID, Deliver: s.deliver, Press: s.press, Forward: forward, Edit: s.edited, Retract: s.retracted,
		Limited: limited, ShortestLimit: 50 * time.Millisecond,
	}, mux)
	return s
}

// Platform implements [chattest.Service].
func (s *Server) Platform() chat.Platform {
	p, err := discord.New(discord.Options{Token: Token, APIURL: s.URL(), Pace: fakechat.Pace, IdentifyGap: 50 * time.Millisecond})
	if err != nil {
		s.t.Fatal(err)
	}
	return p
}

// Config is a section of belay.toml that points at the fake. More keys may follow it.
func (s *Server) Config() string {
	return fmt.Sprintf("[discord]\ntoken = %q\napi_url = %q\n", Token, s.URL())
}

func (s *Server) change(f func()) {
	s.core.Lock()
	defer s.core.Unlock()
	f()
}

// ForgetNonces does what a few minutes do.
func (s *Server) ForgetNonces() { s.change(func() { clear(s.nonces) }) }

// Archive archives a thread.
func (s *Server) Archive(thread chat.Place) { s.change(func() { s.archived[thread.Thread] = true }) }

// DenyIntent turns off the Message Content intent.
func (s *Server) DenyIntent() { s.change(func() { s.noIntent = true }) }

// SetIdentifies says how many are left of the day's thousand.
func (s *Server) SetIdentifies(left int) { s.change(func() { s.identifies = left }) }

// SetHeartbeat sets the interval for new connections, and whether heartbeats are acknowledged.
func (s *Server) SetHeartbeat(interval time.Duration, acknowledged bool) {
	s.change(func() { s.heartbeat, s.deaf = interval, !acknowledged })
}

func (s *Server) nextID() string {
	s.lastID = max(s.lastID+1, uint64(time.Now().UnixMilli()-1420070400000)<<22)
	return strconv.FormatUint(s.lastID, 10)
}

func number(id string) uint64 {
	n, _ := strconv.ParseUint(id, 10, 64)
	return n
}

func ok(body any) fakechat.Reply { return fakechat.Reply{Status: http.StatusOK, Body: body} }

func refuse(status, code int, message string) fakechat.Reply {
	return fakechat.Reply{Status: status, Body: object{"code": code, "message": message}}
}

// wrong is a refusal that a correct bot never gets.
func (s *Server) wrong(why string) fakechat.Reply {
	s.core.Violate("%s", why)
	return refuse(http.StatusBadRequest, 50035, "Invalid Form Body: "+why)
}

func limited(wait time.Duration) fakechat.Reply {
	return fakechat.Reply{
		Status: http.StatusTooManyRequests,
		Header: http.Header{"Retry-After": {strconv.Itoa(fakechat.WholeSeconds(wait))}, "X-Ratelimit-Scope": {"user"}},
		Body:   object{"message": "You are being rate limited.", "retry_after": wait.Seconds(), "global": false},
	}
}

// authorized applies what every route of the API has in common.
func (s *Server) authorized(r *http.Request, answer func(*http.Request) fakechat.Reply) fakechat.Reply {
	if r.Header.Get("Authorization") != "Bot "+Token {
		return refuse(http.StatusUnauthorized, 0, "401: Unauthorized")
	}
	if !strings.HasPrefix(r.UserAgent(), "DiscordBot (") {
		s.core.Violate("the User-Agent is %q", r.UserAgent())
		return fakechat.Reply{Status: http.StatusForbidden}
	}
	if wait := s.core.Take(fakechat.Rate{Key: "global", N: 50, Per: time.Second}); wait > 0 {
		reply := limited(wait)
		reply.Body.(object)["global"] = true
		return reply
	}
	return answer(r)
}
