package fakediscord

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

// payload is the body of a message, an edit or a response.
type payload struct {
	Content      string
	Flags        int
	Nonce        string
	EnforceNonce bool `json:"enforce_nonce"`
	Mentions     struct {
		Parse        *[]string
		Users, Roles []string
	} `json:"allowed_mentions"`
	Components *[]struct {
		Components []struct {
			Label string
			Style int
			ID    string `json:"custom_id"`
		}
	}
	Attachments []struct{ Description string }
}

// into applies the payload to m, or says what is wrong with it. Components that are left out stay as they were.
func (p payload) into(m *fakechat.Message) (fault string) {
	if a := p.Mentions; a.Parse == nil || len(*a.Parse)+len(a.Users)+len(a.Roles) > 0 {
		return "allowed_mentions lets the message notify someone"
	}
	if len(p.Nonce) > 25 {
		return "the nonce is over 25 characters"
	}
	if m.Raw = strings.TrimSpace(p.Content); m.Raw != "" || len(m.Files) == 0 {
		var err error
		if m.Text, err = Read(p.Content); err != nil {
			return err.Error()
		}
	}
	if p.Components == nil {
		return ""
	}
	m.Buttons = nil
	ids := map[string]bool{}
	for i, row := range *p.Components {
		if n := len(row.Components); i >= 5 || n == 0 || n > 5 {
			return "there may be five rows of one to five buttons"
		}
		for _, b := range row.Components {
			if b.ID == "" || len(b.ID) > 100 || ids[b.ID] || b.Label == "" || utf8.RuneCountInString(b.Label) > 80 || b.Style < 1 || b.Style > 4 {
				return "a button is malformed or repeats a custom_id"
			}
			ids[b.ID] = true
			m.Buttons = append(m.Buttons, chat.Button{Label: b.Label, Data: b.ID, Style: map[int]chat.Style{1: chat.Primary, 4: chat.Danger}[b.Style]})
		}
	}
	return ""
}

func readPayload(r *http.Request) (p payload, files []chat.File, _ error) {
	if r.Header.Get("Content-Type") == "application/json" {
		err := json.NewDecoder(r.Body).Decode(&p)
		return p, nil, err
	}
	part, header, err := r.FormFile("files[0]")
	if err != nil {
		return p, nil, err
	}
	defer part.Close()
	data, _ := io.ReadAll(part)
	err = json.Unmarshal([]byte(r.FormValue("payload_json")), &p)
	return p, []chat.File{{Name: header.Filename, MediaType: http.DetectContentType(data), Data: data}}, err
}

func (s *Server) create(place chat.Place, r *http.Request) fakechat.Reply {
	p, files, err := readPayload(r)
	if err != nil {
		return s.wrong(err.Error())
	}
	m := &fakechat.Message{Place: place, Files: files}
	if fault := p.into(m); fault != "" {
		return s.wrong(fault)
	}
	if len(files) > 0 && len(files[0].Data) > 10<<20 {
		s.core.Violate("an upload of %d bytes", len(files[0].Data))
		return refuse(http.StatusRequestEntityTooLarge, 40005, "Request entity too large")
	}
	// A nonce belongs to the author, whatever the channel.
	if earlier := s.nonces[p.Nonce]; earlier != nil && p.EnforceNonce && p.Nonce != "" {
		if s.core.Find(earlier.Place.Chat, earlier.ID) == nil {
			return refuse(http.StatusNotFound, 10008, "Unknown Message")
		}
		return ok(s.encode(earlier))
	}
	if len(p.Attachments) > 0 {
		m.Tag = p.Attachments[0].Description
	}
	s.nonces[p.Nonce] = s.core.Add(m)
	s.deliver(m) // A bot hears its own messages.
	return ok(s.encode(m))
}

func (s *Server) edit(place chat.Place, r *http.Request) fakechat.Reply {
	m := s.core.Find(place.Chat, r.PathValue("message"))
	p, _, err := readPayload(r)
	switch {
	case err != nil:
		return s.wrong(err.Error())
	case m == nil || m.Place != place:
		return refuse(http.StatusNotFound, 10008, "Unknown Message")
	case m.From != "":
		return s.wrong("the message is another user's")
	case place.Thread != "" && s.archived[place.Thread]:
		return refuse(http.StatusBadRequest, 50083, "Thread is archived")
	}
	edited := *m
	if fault := p.into(&edited); fault != "" {
		return s.wrong(fault)
	}
	*m = edited
	s.dispatch("MESSAGE_UPDATE", s.encode(m))
	return ok(s.encode(m))
}

// encode gives a message as history has it: with no nonce and no guild.
func (s *Server) encode(m *fakechat.Message) object {
	out := object{"id": m.ID, "type": 0, "channel_id": channelID(m.Place), "author": s.user(m.From), "content": m.Raw}
	if m.From != "" {
		out["content"] = m.Text
	}
	if m.Mention {
		out["content"], out["mentions"] = "<@"+BotUser+"> "+m.Text, []object{s.user("")}
	}
	if m.ReplyTo != "" {
		out["type"], out["message_reference"] = 19, object{"message_id": m.ReplyTo}
		if quoted := s.core.Find(m.Place.Chat, m.ReplyTo); quoted != nil {
			mentions, _ := out["mentions"].([]object)
			out["mentions"] = append(mentions, s.user(quoted.From))
			out["referenced_message"] = s.encode(quoted)
		}
	}
	out["edited_timestamp"] = json.RawMessage("null")
	if !m.Edited.IsZero() {
		out["edited_timestamp"] = m.Edited.Format(time.RFC3339Nano)
	}
	if m.Voice {
		out["flags"] = 1 << 13
	}
	attachments := []object{}
	for i, f := range m.Files {
		link := fmt.Sprintf("%s/attachments/%s/%s/%d?hm=signature", s.core.URL, m.Place.Chat, m.ID, i)
		attachments = append(attachments, object{"filename": f.Name, "description": m.Tag, "content_type": f.MediaType, "size": len(f.Data), "url": link})
	}
	out["attachments"] = attachments
	return m.WithExtra(out)
}

// deliver also opens the thread, if a person is the first to write in it, and wakes it.
func (s *Server) deliver(m *fakechat.Message) {
	if id := m.Place.Thread; id != "" {
		s.threads[id], s.archived[id] = m.Place, false
	}
	event := s.encode(m)
	if s.core.Chats[m.Place.Chat].With == "" {
		event["guild_id"] = guildID
	}
	s.dispatch("MESSAGE_CREATE", event)
}

func (s *Server) serveAttachment(w http.ResponseWriter, r *http.Request) {
	s.core.Serve(w, func() fakechat.Reply {
		if r.Header.Get("Authorization") != "" {
			s.core.Violate("the token was sent to the file host")
		}
		m := s.core.Find(r.PathValue("channel"), r.PathValue("message"))
		n := number(r.PathValue("n"))
		if m == nil || n >= uint64(len(m.Files)) || r.FormValue("hm") != "signature" {
			return fakechat.Reply{Status: http.StatusNotFound}
		}
		return ok(m.Files[n].Data)
	})
}
