package dendrite

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/internal/retry"
)

// view is what a client would show of the bot's events. It is made from what Dendrite serves, and not from what the bot sent.
type view struct {
	sync.Mutex
	seen    map[id.EventID]*event.Event
	shown   map[chat.Place][]*shown
	byEvent map[id.EventID]*shown // a message, by its id or that of a reaction to it
	threads map[string][]chat.Place
	notices []string
}

type shown struct {
	chattest.Shown
	reactions []id.EventID // one for each button
}

// watch follows the bot's rooms until the test ends.
func (s *Service) watch() {
	s.view.Lock()
	s.view.seen = map[id.EventID]*event.Event{}
	s.view.shown = map[chat.Place][]*shown{}
	s.view.byEvent = map[id.EventID]*shown{}
	s.view.threads = map[string][]chat.Place{}
	s.view.Unlock()
	request := mautrix.ReqSync{Timeout: 30_000, FilterID: `{"room":{"timeline":{"limit":5000}}}`}
	for s.ctx.Err() == nil {
		batch, err := s.Bot.FullSyncRequest(s.ctx, request)
		if err != nil { // the server is restarting
			_ = retry.Sleep(s.ctx, 50*time.Millisecond)
			continue
		}
		request.Since = batch.NextBatch
		for room, update := range batch.Rooms.Join {
			for _, e := range update.Timeline.Events {
				s.see(room, e)
			}
		}
	}
}

func (s *Service) see(room id.RoomID, e *event.Event) {
	v := &s.view
	v.Lock()
	defer v.Unlock()
	if v.seen[e.ID] != nil {
		return
	}
	v.seen[e.ID] = e
	var c event.MessageEventContent
	if e.Sender != s.Bot.UserID || e.StateKey != nil || !s.ok(json.Unmarshal(e.Content.VeryRaw, &c)) {
		return
	}
	switch target := c.RelatesTo.GetReplaceID(); {
	case e.Type.Type == event.EventRedaction.Type:
		if m := v.byEvent[e.Redacts]; m != nil {
			if i := slices.Index(m.reactions, e.Redacts); i >= 0 {
				m.reactions = slices.Delete(m.reactions, i, i+1)
				m.Buttons = slices.Delete(m.Buttons, i, i+1)
			}
		}
	case e.Type.Type == event.EventReaction.Type:
		if m := v.byEvent[c.RelatesTo.GetAnnotationID()]; m != nil {
			m.reactions = append(m.reactions, e.ID)
			m.Buttons = append(m.Buttons, chat.Button{Label: c.RelatesTo.Key, Data: c.RelatesTo.Key})
			v.byEvent[e.ID] = m
		}
	case c.MsgType == event.MsgNotice:
		v.notices = append(v.notices, s.read(c))
	case v.byEvent[target] != nil:
		s.read(c)
		v.byEvent[target].Text = s.read(*c.NewContent)
	default:
		s.seeMessage(room, e, c)
	}
}

func (s *Service) seeMessage(room id.RoomID, e *event.Event, c event.MessageEventContent) {
	v := &s.view
	place := chat.Place{Chat: room.String()}
	if root := v.seen[c.RelatesTo.GetThreadParent()]; root != nil {
		place.Thread = messageID(root)
		if !slices.Contains(v.threads[place.Chat], place) {
			v.threads[place.Chat] = append(v.threads[place.Chat], place)
		}
	}
	m := &shown{Shown: chattest.Shown{ID: messageID(e), Text: s.read(c)}}
	if c.URL != "" {
		m.Text = ""
		m.Files = []chat.File{{Name: c.GetFileName(), MediaType: c.Info.MimeType, Data: s.download(c.URL.ParseOrIgnore())}}
	}
	v.shown[place] = append(v.shown[place], m)
	v.byEvent[e.ID] = m
}

func (s *Service) download(file id.ContentURI) []byte {
	address := s.Bot.BuildURL(mautrix.MediaURLPath{"v3", "download", file.Homeserver, file.FileID})
	data, err := s.Bot.MakeRequest(s.ctx, "GET", address, nil, nil)
	s.ok(err)
	return data
}

// read returns a message's text, and records what is wrong with it.
func (s *Service) read(c event.MessageEventContent) string {
	if c.Mentions == nil || c.Mentions.Room || len(c.Mentions.UserIDs) > 0 || strings.Contains(c.Body, "@room") {
		s.violate("a message may notify those whom it names: %.200q", c.Body)
	}
	if c.Format != event.FormatHTML {
		return c.Body
	}
	text, err := textOf(c.FormattedBody)
	if err != nil {
		s.violate("malformed HTML: %v in %.200q", err, c.FormattedBody)
	}
	return text
}

// textOf reads HTML strictly, as a browser would lay it out.
func textOf(formatted string) (string, error) {
	d := xml.NewDecoder(strings.NewReader("<div>" + strings.ReplaceAll(formatted, "<br>", "<br/>") + "</div>"))
	d.Entity = map[string]string{"nbsp": " "}
	var b strings.Builder
	preformatted := false
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return strings.TrimSpace(b.String()), nil
		}
		if err != nil {
			return b.String(), err
		}
		var tag string
		switch t := token.(type) {
		case xml.CharData:
			if !preformatted {
				t = []byte(strings.ReplaceAll(string(t), "\n", " "))
			}
			b.Write(t)
		case xml.StartElement:
			tag = t.Name.Local
		case xml.EndElement:
			tag = "/" + t.Name.Local
		}
		switch tag {
		case "pre", "/pre":
			preformatted = tag == "pre"
			b.WriteByte('\n')
		case "br", "blockquote", "/blockquote":
			b.WriteByte('\n')
		case "", "div", "a", "code", "del", "em", "strong":
		default:
			if tag[0] != '/' {
				return b.String(), fmt.Errorf("the tag %s", tag)
			}
		}
	}
}

// Shown implements [chattest.Service].
func (s *Service) Shown(in chat.Place) (list []chattest.Shown) {
	s.view.Lock()
	defer s.view.Unlock()
	for _, m := range s.view.shown[in] {
		list = append(list, chattest.Shown{ID: m.ID, Text: m.Text, Buttons: slices.Clone(m.Buttons), Files: m.Files})
	}
	return list
}

// Threads implements [chattest.Service].
func (s *Service) Threads(room string) []chat.Place {
	s.view.Lock()
	defer s.view.Unlock()
	return slices.Clone(s.view.threads[room])
}

// Notices implements [chattest.Service]. On Matrix the whole room sees one, so it names its person. The empty account matches all.
func (s *Service) Notices(account string) []string {
	s.view.Lock()
	defer s.view.Unlock()
	return slices.DeleteFunc(slices.Clone(s.view.notices), func(text string) bool { return !strings.HasPrefix(text, account) })
}
