package fakediscord

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

type (
	handler = func(*http.Request) fakechat.Reply
	// placed is a handler for a route under /channels/{channel}.
	placed = func(chat.Place, *http.Request) fakechat.Reply
)

func (s *Server) routes(mux *http.ServeMux) {
	for pattern, answer := range map[string]handler{
		"GET /users/@me":                                           func(*http.Request) fakechat.Reply { return ok(s.user("")) },
		"GET /users/@me/guilds":                                    s.guilds,
		"POST /users/@me/channels":                                 s.openDirect,
		"GET /applications/@me":                                    s.application,
		"GET /gateway/bot":                                         s.gateway,
		"GET /guilds/" + guildID + "/channels":                     s.guildChannels,
		"GET /guilds/" + guildID + "/threads/active":               s.activeThreads,
		"GET /guilds/" + guildID + "/members/{user}":               s.member,
		"GET /guilds/" + guildID + "/roles":                        s.roles,
		"PUT /applications/" + appID + "/commands":                 s.setCommands,
		"POST /webhooks/" + appID + "/{token}":                     s.followUp,
		"PATCH /webhooks/" + appID + "/{token}/messages/@original": s.followUp,
		"POST /interactions/{id}/{token}/callback":                 s.respond,

		"GET /channels/{channel}":                    s.in(func(p chat.Place, _ *http.Request) fakechat.Reply { return ok(s.channel(p)) }),
		"PATCH /channels/{channel}":                  s.in(s.unarchive),
		"GET /channels/{channel}/messages":           s.in(s.history),
		"GET /channels/{channel}/messages/{message}": s.in(s.message),
		"POST /channels/{channel}/typing":            s.in(s.typing),

		"POST /channels/{channel}/messages":                   s.write(s.create),
		"PATCH /channels/{channel}/messages/{message}":        s.write(s.edit),
		"POST /channels/{channel}/messages/{message}/threads": s.write(s.startThread),
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v10", 1), func(w http.ResponseWriter, r *http.Request) {
			// Read before the lock is taken: the sender may be stopped half way.
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			s.core.Serve(w, func() fakechat.Reply { return s.authorized(r, answer) })
		})
	}
}

func (s *Server) place(channel string) chat.Place {
	return cmp.Or(s.threads[channel], chat.Place{Chat: channel})
}

func channelID(p chat.Place) string { return cmp.Or(p.Thread, p.Chat) }

// in calls do if the bot can reach the channel.
func (s *Server) in(do placed) handler {
	return func(r *http.Request) fakechat.Reply {
		place := s.place(r.PathValue("channel"))
		switch c := s.core.Chats[place.Chat]; {
		case !s.core.Gone(place):
		case c == nil || c.With == "":
			return refuse(http.StatusNotFound, 10003, "Unknown Channel")
		case r.Method != http.MethodGet:
			return refuse(http.StatusForbidden, 50007, "Cannot send messages to this user")
		}
		return do(place, r)
	}
}

func (s *Server) write(do placed) handler {
	return func(r *http.Request) fakechat.Reply {
		channel := r.PathValue("channel")
		rate := fakechat.Rate{Key: r.Pattern + channel, N: 5, Per: 5 * time.Second}
		reply := s.core.Write(s.place(channel).Chat, func() fakechat.Reply { return s.in(do)(r) }, rate)
		if left, refill := s.core.Left(rate); reply.Header == nil {
			reply.Header = http.Header{"X-Ratelimit-Remaining": {strconv.Itoa(left)}, "X-Ratelimit-Reset-After": {fmt.Sprintf("%.3f", refill.Seconds())}}
		}
		return reply
	}
}

func (s *Server) user(id string) object {
	if id == "" {
		return object{"id": BotUser, "username": "belay", "bot": true}
	}
	return object{"id": id, "username": s.core.Accounts[id].Name}
}

func (s *Server) channel(p chat.Place) object {
	out := object{"id": channelID(p), "type": 0, "name": "general", "guild_id": guildID, "parent_id": "900000000000000003" /* a category */, "last_message_id": nil}
	if s.core.Chats[p.Chat].With != "" {
		out = object{"id": p.Chat, "type": 1}
	} else if p.Thread != "" {
		out["type"], out["parent_id"] = 11, p.Chat
	}
	if messages := s.core.Messages(p); len(messages) > 0 {
		out["last_message_id"] = messages[len(messages)-1].ID
	}
	return out
}

func (s *Server) openDirect(r *http.Request) fakechat.Reply {
	var body struct {
		Recipient string `json:"recipient_id"`
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || s.core.Accounts[body.Recipient] == nil {
		return refuse(http.StatusBadRequest, 50033, "Invalid Recipient(s)")
	}
	return ok(s.channel(chat.Place{Chat: s.core.Accounts[body.Recipient].Direct}))
}

func (s *Server) application(*http.Request) fakechat.Reply {
	if s.noIntent {
		return ok(object{"id": appID, "flags": 0})
	}
	return ok(object{"id": appID, "flags": 1 << 19})
}

func (s *Server) guildChannels(*http.Request) fakechat.Reply {
	channels := []object{}
	for id, c := range s.core.Chats {
		if place := (chat.Place{Chat: id}); c.With == "" && !s.core.Gone(place) {
			channels = append(channels, s.channel(place))
		}
	}
	return ok(channels)
}

func (s *Server) activeThreads(*http.Request) fakechat.Reply {
	threads := []object{}
	for id, place := range s.threads {
		if !s.archived[id] && !s.core.Gone(place) {
			threads = append(threads, s.channel(place))
		}
	}
	return ok(object{"threads": threads})
}

func (s *Server) member(r *http.Request) fakechat.Reply {
	a := s.core.Accounts[r.PathValue("user")]
	if a == nil {
		return refuse(http.StatusNotFound, 10007, "Unknown Member")
	}
	return ok(object{"user": s.user(a.ID), "roles": a.Groups})
}

func (s *Server) typing(chat.Place, *http.Request) fakechat.Reply {
	s.core.Counts["typing"]++
	return fakechat.Reply{Status: http.StatusNoContent}
}

func (s *Server) unarchive(p chat.Place, r *http.Request) fakechat.Reply {
	var body struct{ Archived *bool }
	if json.NewDecoder(r.Body).Decode(&body) != nil || body.Archived == nil {
		return s.wrong("this fake changes only whether a thread is archived")
	}
	s.archived[p.Thread] = *body.Archived
	return ok(s.channel(p))
}

// history gives the messages that come next after an id, or just before one, newest first.
func (s *Server) history(p chat.Place, r *http.Request) fakechat.Reply {
	limit := cmp.Or(number(r.FormValue("limit")), 50)
	if limit > 100 {
		return s.wrong("limit is over 100")
	}
	page := []object{}
	messages := s.core.Messages(p)
	if before := number(r.FormValue("before")); before > 0 {
		messages = slices.DeleteFunc(slices.Clone(messages), func(m *fakechat.Message) bool { return number(m.ID) >= before })
		messages = messages[max(len(messages)-int(limit), 0):]
	}
	for _, m := range messages {
		if number(m.ID) > number(r.FormValue("after")) && uint64(len(page)) < limit {
			page = append(page, s.encode(m))
		}
	}
	slices.Reverse(page)
	return ok(page)
}

func (s *Server) startThread(p chat.Place, r *http.Request) fakechat.Reply {
	var body struct{ Name string }
	thread := chat.Place{Chat: p.Chat, Thread: r.PathValue("message")}
	switch err := json.NewDecoder(r.Body).Decode(&body); {
	case err != nil || body.Name == "" || utf8.RuneCountInString(body.Name) > 100:
		return s.wrong("a thread's name must be 1 to 100 characters")
	case p.Thread != "" || s.core.Chats[p.Chat].With != "":
		return refuse(http.StatusBadRequest, 50024, "Cannot execute action on this channel type")
	case s.core.Find(p.Chat, thread.Thread) == nil:
		return refuse(http.StatusNotFound, 10008, "Unknown Message")
	}
	s.core.OpenThread(thread)
	if s.threads[thread.Thread] == thread {
		return refuse(http.StatusBadRequest, 160004, "A thread has already been created for this message")
	}
	s.threads[thread.Thread] = thread
	s.dispatch("THREAD_CREATE", s.channel(thread))
	return fakechat.Reply{Status: http.StatusCreated, Body: s.channel(thread)}
}
