package dendrite

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/edges/matrix"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/rig/harness"
)

// Object is an event's content.
type Object = fakechat.Object

// Service is a bot's account on a server, and the people around it. It is a [chattest.Service].
// The bot reaches the server through a proxy, which is where faults befall it.
type Service struct {
	// Bot acts as the bot, past the proxy.
	Bot *mautrix.Client

	t      testing.TB
	ctx    context.Context
	server *Server
	host   *mautrix.Client // makes the channels
	proxy  fakechat.World
	core   *fakechat.Core
	twice  atomic.Bool
	view   view

	mu      sync.Mutex
	people  map[string]*mautrix.Client
	direct  map[string]id.RoomID
	present map[[2]string]bool       // by account and room
	pressed map[[3]string]id.EventID // by account, message and label
}

// NewService registers a bot.
func (server *Server) NewService(t testing.TB) *Service {
	s := &Service{
		t:       t,
		server:  server,
		people:  map[string]*mautrix.Client{},
		direct:  map[string]id.RoomID{},
		present: map[[2]string]bool{},
		pressed: map[[3]string]id.EventID{},
	}
	protocol := fakechat.Protocol{Limited: limited, ShortestLimit: 50 * time.Millisecond}
	s.proxy, s.core = fakechat.Start(t, protocol, http.HandlerFunc(s.forward))
	ctx, cancel := context.WithCancel(context.Background())
	s.ctx = ctx
	var err error
	s.Bot, err = server.register(ctx, "belay")
	harness.Must(t, err)
	s.host, err = server.register(ctx, "host")
	harness.Must(t, err)
	var watching sync.WaitGroup
	watching.Go(s.watch)
	t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	return s
}

// ok fails the test on an error, from any goroutine.
func (s *Service) ok(err error) bool {
	if s.t.Helper(); err != nil && s.ctx.Err() == nil {
		s.t.Errorf("Dendrite: %v", err)
	}
	return err == nil
}

// Platform implements [chattest.Service].
func (s *Service) Platform() chat.Platform {
	p, err := matrix.New(matrix.Options{Homeserver: s.proxy.URL(), Token: s.Bot.AccessToken, Pace: fakechat.Pace})
	s.ok(err)
	return p
}

// Config is the section of Belay's configuration for this bot.
func (s *Service) Config() string {
	return fmt.Sprintf("[matrix]\nhomeserver = %q\ntoken = %q\n", s.proxy.URL(), s.Bot.AccessToken)
}

// NewAccount implements [chattest.Service].
func (s *Service) NewAccount(name string) string {
	c, err := s.server.register(s.ctx, name)
	s.ok(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.people[c.UserID.String()] = c
	return c.UserID.String()
}

// As returns a client that acts as a person.
func (s *Service) As(account string) *mautrix.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.people[account]
}

// NewRoom has someone make a room, in which nobody else is yet.
func (s *Service) NewRoom(by *mautrix.Client, request *mautrix.ReqCreateRoom) id.RoomID {
	made, err := by.CreateRoom(s.ctx, request)
	if !s.ok(err) {
		return ""
	}
	s.core.Lock()
	defer s.core.Unlock()
	s.core.Chats[made.RoomID.String()] = &fakechat.Chat{ID: made.RoomID.String()}
	return made.RoomID
}

// NewChannel implements [chattest.Service]. People join when they first write.
func (s *Service) NewChannel() string {
	room := s.NewRoom(s.host, &mautrix.ReqCreateRoom{Preset: "public_chat"})
	_, err := s.Bot.JoinRoomByID(s.ctx, room)
	s.ok(err)
	return room.String()
}

// DirectWith implements [chattest.Service]. The bot is put into the room, since it would not go at a stranger's word.
func (s *Service) DirectWith(account string) chat.Place {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.direct[account] == "" {
		room := s.NewRoom(s.people[account], &mautrix.ReqCreateRoom{Preset: "public_chat", IsDirect: true})
		_, err := s.Bot.JoinRoomByID(s.ctx, room)
		s.ok(err)
		s.direct[account] = room
	}
	return chat.Place{Chat: s.direct[account].String()}
}

// Send has a person send an event, and returns the id that the engine knows it by.
func (s *Service) Send(account string, in chat.Place, kind event.Type, content Object) string {
	room := id.RoomID(in.Chat)
	person := s.enter(account, room)
	if in.Thread != "" && content["m.relates_to"] == nil {
		content["m.relates_to"] = new(event.RelatesTo).SetThread(EventOf(in.Thread), EventOf(in.Thread))
	}
	sent, err := person.SendMessageEvent(s.ctx, room, kind, content)
	if !s.ok(err) {
		return ""
	}
	var stored *event.Event
	s.ok(retry.Poll(s.ctx, func() (bool, error) {
		stored, err = person.GetEvent(s.ctx, room, sent.EventID)
		return err == nil, nil
	}))
	if stored == nil {
		return ""
	}
	return messageID(stored)
}

// enter has a person be in a room.
func (s *Service) enter(account string, room id.RoomID) *mautrix.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := [2]string{account, room.String()}; !s.present[key] {
		_, err := s.people[account].JoinRoomByID(s.ctx, room)
		s.present[key] = s.ok(err)
	}
	return s.people[account]
}

func messageID(e *event.Event) string { return fmt.Sprintf("%013d%s", e.Timestamp, e.ID) }

// EventOf is the event in a message's or a thread's id.
func EventOf(message string) id.EventID { return id.EventID(strings.TrimLeft(message, "0123456789")) }

// Say implements [chattest.Service] as Element would. Each file is a message, and the first has the text.
func (s *Service) Say(account string, in chat.Place, said chattest.Said) string {
	content := s.contentOf(in, said)
	if len(said.Files) == 0 {
		return s.Send(account, in, event.EventMessage, content)
	}
	var ids []string
	for _, f := range said.Files {
		ids = append(ids, s.Send(account, in, event.EventMessage, s.WithFile(account, content, f)))
		content = Object{}
	}
	return ids[0]
}

func (s *Service) contentOf(in chat.Place, said chattest.Said) Object {
	content := Object{"msgtype": event.MsgText, "body": said.Text, "m.mentions": Object{}}
	if said.Mention {
		content["body"] = "Belay Bot: " + said.Text
		content["format"] = event.FormatHTML
		content["formatted_body"] = fmt.Sprintf(`<a href="https://matrix.to/#/%s">Belay Bot</a>: %s`, s.Bot.UserID, html.EscapeString(said.Text))
		content["m.mentions"] = Object{"user_ids": []id.UserID{s.Bot.UserID}}
	}
	if said.ReplyTo != "" {
		relation := new(event.RelatesTo).SetReplyTo(EventOf(said.ReplyTo))
		if in.Thread != "" {
			relation.Type = event.RelThread
			relation.EventID = EventOf(in.Thread)
		}
		content["m.relates_to"] = relation
	}
	return content
}

// WithFile has a person upload a file, and makes content into its message.
func (s *Service) WithFile(account string, content Object, f chat.File) Object {
	stored, err := s.As(account).UploadBytesWithName(s.ctx, f.Data, f.MediaType, f.Name)
	if !s.ok(err) {
		return content
	}
	content["msgtype"] = event.MsgFile
	content["url"] = stored.ContentURI.String()
	content["filename"] = f.Name
	content["info"] = Object{"mimetype": f.MediaType, "size": len(f.Data)}
	if caption, _ := content["body"].(string); caption == "" {
		content["body"] = f.Name
	}
	return content
}

// Press implements [chattest.Service]. A person sees only a button's label, so that is its data here.
// To press again, they first take their reaction back.
func (s *Service) Press(account string, in chat.Place, message, label string) {
	key := [3]string{account, message, label}
	s.mu.Lock()
	earlier := s.pressed[key]
	s.mu.Unlock()
	if earlier != "" {
		_, err := s.As(account).RedactEvent(s.ctx, id.RoomID(in.Chat), earlier)
		s.ok(err)
	}
	reaction := s.Send(account, in, event.EventReaction, Object{"m.relates_to": new(event.RelatesTo).SetAnnotation(EventOf(message), label)})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pressed[key] = EventOf(reaction)
}

// Remove implements [chattest.Service] for a direct room: its person puts the bot out.
func (s *Service) Remove(place chat.Place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for account, room := range s.direct {
		if room.String() == place.Chat {
			_, err := s.people[account].KickUser(s.ctx, room, &mautrix.ReqKickUser{UserID: s.Bot.UserID})
			s.ok(err)
		}
	}
}
