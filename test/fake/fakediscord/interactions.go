package fakediscord

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

// click is an interaction of any type.
type click struct {
	from     *fakechat.Account
	kind     int
	place    chat.Place
	message  string
	answered bool
	// form is the id of the form that it was answered with, until that is filled in.
	form string
}

func (s *Server) interact(id string, c *click, data object) {
	if s.clicks[id] == nil {
		s.clicks[id] = c
	}
	event := object{
		"id": id, "application_id": appID, "type": c.kind, "token": "interaction-" + id, "channel_id": channelID(c.place),
		"message": object{"id": c.message}, "data": data,
	}
	if s.core.Chats[c.place.Chat].With == "" {
		event["guild_id"] = guildID
		event["member"] = object{"user": s.user(c.from.ID), "roles": c.from.Groups}
	} else {
		event["user"] = s.user(c.from.ID)
	}
	s.dispatch("INTERACTION_CREATE", event)
}

func (s *Server) press(c fakechat.Click) {
	s.interact(strconv.Itoa(c.N), &click{from: c.From, kind: 3, place: c.Place, message: c.Message}, object{"component_type": 2, "custom_id": c.Data})
}

// Slash has a person use one of the bot's commands, given as "name text". What only they are shown is in their notices.
func (s *Server) Slash(account string, in chat.Place, text string) {
	s.change(func() {
		name, text, _ := strings.Cut(text, " ")
		data := object{"name": name}
		if text != "" {
			data["options"] = []object{{"type": 3, "name": "text", "value": text}}
		}
		if !slices.Contains(s.menu, name) {
			s.core.Violate("the bot has no command %q", name)
		}
		s.interact(s.nextID(), &click{from: s.core.Accounts[account], kind: 2, place: in}, data)
	})
}

// Fill implements [chattest.Forms].
func (s *Server) Fill(account, text string) (filled bool) {
	s.change(func() {
		for _, c := range s.clicks {
			if c.form != "" && c.from.ID == account {
				field := object{"type": 18, "component": object{"type": 4, "custom_id": "text", "value": text}}
				data := object{"custom_id": c.form, "components": []object{field}}
				c.form = ""
				s.interact(s.nextID(), &click{from: c.from, kind: 5, place: c.place, message: c.message}, data)
				filled = true
				return
			}
		}
	})
	return filled
}

type form struct {
	ID         string `json:"custom_id"`
	Title      string
	Components []struct {
		Type      int
		Label     string
		Component struct{ Type int }
	}
}

func (f form) valid() bool {
	return f.ID != "" && len(f.ID) <= 100 && f.Title != "" && len(f.Title) <= 45 && len(f.Components) == 1 &&
		f.Components[0].Type == 18 && len(f.Components[0].Label) <= 45 && f.Components[0].Component.Type == 4
}

func (s *Server) respond(r *http.Request) fakechat.Reply {
	var body struct {
		Type int
		Data json.RawMessage
	}
	var data payload
	var f form
	c := s.clicks[r.PathValue("id")]
	err := json.NewDecoder(r.Body).Decode(&body)
	private := json.Unmarshal(body.Data, &data) == nil && data.Flags&64 != 0
	switch {
	case c == nil || r.PathValue("token") != "interaction-"+r.PathValue("id"):
		return refuse(http.StatusNotFound, 10062, "Unknown interaction")
	case c.answered:
		return refuse(http.StatusBadRequest, 40060, "Interaction has already been acknowledged.")
	case err == nil && body.Type == 6 && c.kind != 2, body.Type == 5 && private:
	case body.Type == 9 && c.kind != 5 && json.Unmarshal(body.Data, &f) == nil && f.valid():
		c.form = f.ID
	case body.Type == 4 && private:
		if fault := c.show(data); fault != "" {
			return s.wrong(fault)
		}
	default:
		return s.wrong("this fake takes only a silent response, an ephemeral one or a form")
	}
	c.answered = true
	return fakechat.Reply{Status: http.StatusNoContent}
}

func (c *click) show(p payload) (fault string) {
	var m fakechat.Message
	if fault = p.into(&m); fault == "" {
		c.from.Notices = append(c.from.Notices, m.Text)
	}
	return fault
}

func (s *Server) followUp(r *http.Request) fakechat.Reply {
	c := s.clicks[strings.TrimPrefix(r.PathValue("token"), "interaction-")]
	if c == nil || !c.answered {
		return refuse(http.StatusNotFound, 10015, "Unknown Webhook")
	}
	p, _, err := readPayload(r)
	if err != nil || r.Method == http.MethodPost && p.Flags&64 == 0 {
		return s.wrong("a follow-up is malformed or public")
	}
	if fault := c.show(p); fault != "" {
		return s.wrong(fault)
	}
	return ok(object{"id": s.nextID()})
}

// Menu lists the commands that the bot has set.
func (s *Server) Menu() (names []string) {
	s.change(func() { names = s.menu })
	return names
}

var commandName = regexp.MustCompile(`^[-_\p{Ll}\p{Lo}\p{N}]{1,32}$`)

func (s *Server) setCommands(r *http.Request) fakechat.Reply {
	type named struct{ Name, Description string }
	var commands []struct {
		named
		Options []named
	}
	if json.NewDecoder(r.Body).Decode(&commands) != nil || len(commands) > 100 {
		return s.wrong("there may be 100 commands")
	}
	s.menu = nil
	for _, c := range commands {
		for _, n := range append(c.Options, c.named) {
			if !commandName.MatchString(n.Name) || n.Description == "" || utf8.RuneCountInString(n.Description) > 100 {
				return s.wrong("a command or an option is malformed: " + n.Name)
			}
		}
		s.menu = append(s.menu, c.Name)
	}
	return ok(commands)
}
