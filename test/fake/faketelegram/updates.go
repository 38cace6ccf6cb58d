package faketelegram

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/test/fake/fakechat"
)

type update struct {
	id   int64
	body object
}

type webhook struct{ url, secret string }

// Inject queues an update that Say and Press cannot make. The fake gives it its id.
func (s *Server) Inject(body map[string]any) {
	s.core.Lock()
	defer s.core.Unlock()
	s.enqueue(maps.Clone(body))
}

// Renumber starts the ids of updates again from a lower one, as Telegram may after an idle week.
func (s *Server) Renumber() {
	s.core.Lock()
	defer s.core.Unlock()
	s.nextUpdate = 1
}

// Pending counts the updates that the bot has not confirmed.
func (s *Server) Pending() int {
	s.core.Lock()
	defer s.core.Unlock()
	return len(s.updates)
}

func (s *Server) enqueue(body object) {
	s.nextUpdate++
	body["update_id"] = s.nextUpdate
	s.updates = append(s.updates, update{s.nextUpdate, body})
	s.wake()
}

func (s *Server) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) deliver(m *fakechat.Message) {
	if len(m.Files) > 1 {
		s.t.Error("a Telegram message holds one file")
	}
	s.enqueue(object{"message": s.encode(m)})
}

func (s *Server) press(c fakechat.Click) {
	id := strconv.Itoa(c.N)
	s.queries[id] = c
	message := s.encode(&fakechat.Message{ID: c.Message, Place: c.Place, Sent: c.At})
	s.enqueue(object{"callback_query": object{"id": id, "from": s.user(c.From.ID), "message": message, "chat_instance": "1", "data": c.Data}})
}

func (s *Server) user(id string) object {
	if id == "" {
		return object{"id": botID, "is_bot": true, "first_name": "Belay", "username": Username}
	}
	return object{"id": number(id), "is_bot": false, "first_name": s.core.Accounts[id].Name}
}

var entity = regexp.MustCompile(`(?:^|\s)(/\w+(?:@\w+)?|@\w+)`)

func (s *Server) encode(m *fakechat.Message) object {
	in := object{"id": number(m.Place.Chat), "type": "private"}
	if s.core.Chats[m.Place.Chat].With == "" {
		in["type"], in["is_forum"] = "supergroup", !s.plain[m.Place.Chat]
	}
	out := object{"message_id": number(m.ID), "date": m.Sent.Unix(), "chat": in, "from": s.user(m.From)}
	// A chain of replies has a thread id too, and in a topic every message replies to something.
	if root := cmp.Or(m.Place.Thread, m.ReplyTo); root != "" {
		out["message_thread_id"], out["is_topic_message"] = number(root), m.Place.Thread != ""
		out["reply_to_message"] = object{"message_id": number(cmp.Or(m.ReplyTo, root)), "date": m.Sent.Unix(), "chat": in}
	}
	if parent := s.core.Find(m.Place.Chat, m.ReplyTo); parent != nil {
		quoted := s.encode(parent)
		delete(quoted, "reply_to_message")
		out["reply_to_message"] = quoted
	}
	text, textKey, entitiesKey := m.Text, "text", "entities"
	if m.Mention {
		text = "@" + Username + " " + text
	}
	if len(m.Files) > 0 {
		textKey, entitiesKey = "caption", "caption_entities"
		s.attach(out, m.Files[0])
	}
	if m.Voice {
		out["voice"] = out["document"]
		delete(out, "document")
	}
	units := func(s string) int { return len(utf16.Encode([]rune(s))) }
	var entities []object
	for _, at := range entity.FindAllStringSubmatchIndex(text, -1) {
		kind := map[byte]string{'/': "bot_command", '@': "mention"}[text[at[2]]]
		entities = append(entities, object{"type": kind, "offset": units(text[:at[2]]), "length": at[3] - at[2]})
	}
	out[textKey], out[entitiesKey] = text, entities
	return m.WithExtra(out)
}

// attach sends a JPEG as a photo, which has several sizes and no name.
func (s *Server) attach(out object, f chat.File) {
	add := func(f chat.File) object {
		s.files = append(s.files, f)
		return object{"file_id": strconv.Itoa(len(s.files)), "file_size": len(f.Data)}
	}
	if f.MediaType == "image/jpeg" {
		out["photo"] = []object{add(chat.File{Data: []byte("thumbnail")}), add(f)}
		return
	}
	document := add(f)
	document["file_name"], document["mime_type"] = f.Name, f.MediaType
	out["document"] = document
}

// getUpdates gives up the lock while it waits.
func (s *Server) getUpdates(r *http.Request) fakechat.Reply {
	s.poller++
	s.wanted = r.FormValue("allowed_updates")
	s.wake()
	me, offset := s.poller, number(r.FormValue("offset"))
	timeout := time.After(time.Duration(min(number(r.FormValue("timeout")), 50)) * time.Second)
	s.updates = slices.DeleteFunc(s.updates, func(u update) bool { return u.id < offset })
	for waiting := true; ; {
		switch {
		case s.webhook.url != "":
			return refuse(http.StatusConflict, "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first")
		case s.poller != me && waiting:
			s.core.Counts["conflict"]++
			return refuse(http.StatusConflict, "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running")
		case len(s.updates) > 0 || !waiting:
			batch := []object{}
			for _, u := range s.updates[:min(len(s.updates), 100)] {
				batch = append(batch, u.body)
			}
			return ok(batch)
		}
		changed := s.changed
		s.core.Unlock()
		select {
		case <-changed:
		case <-timeout:
			waiting = false
		case <-r.Context().Done():
			waiting = false
		}
		s.core.Lock()
	}
}

var (
	secretShape = regexp.MustCompile(`^[\w-]{0,256}$`)
	// Telegram wants HTTPS. The fake calls only loopback.
	loopback = regexp.MustCompile(`^(http://127\.0\.0\.1:\d+(/.*)?)?$`)
)

func (s *Server) setWebhook(r *http.Request) fakechat.Reply {
	hook := webhook{r.FormValue("url"), r.FormValue("secret_token")}
	if !secretShape.MatchString(hook.secret) || !loopback.MatchString(hook.url) {
		return badRequest("bad webhook")
	}
	if r.FormValue("drop_pending_updates") == "true" {
		s.updates = nil
	}
	s.webhook = hook
	s.wanted = r.FormValue("allowed_updates")
	s.wake()
	return ok(true)
}

// push sends updates to the webhook in order, each until it is answered with a 2xx.
func (s *Server) push() {
	for s.core.Ctx.Err() == nil {
		s.core.Lock()
		hook, changed, next := s.webhook, s.changed, slices.Clone(s.updates[:min(len(s.updates), 1)])
		s.core.Unlock()
		var retry <-chan time.Time
		if hook.url != "" && len(next) > 0 {
			if s.post(hook, next[0]) {
				continue
			}
			retry = time.After(100 * time.Millisecond)
		}
		select {
		case <-changed:
		case <-retry:
		case <-s.core.Ctx.Done():
		}
	}
}

func (s *Server) post(hook webhook, u update) bool {
	req, err := http.NewRequestWithContext(s.core.Ctx, http.MethodPost, hook.url, bytes.NewReader(fakechat.JSON(u.body)))
	if err != nil {
		return false
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Telegram-Bot-Api-Secret-Token", hook.secret)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	if resp.Body.Close(); resp.StatusCode/100 != 2 {
		return false
	}
	s.core.Lock()
	defer s.core.Unlock()
	s.updates = slices.DeleteFunc(s.updates, func(other update) bool { return other.id == u.id })
	return true
}
