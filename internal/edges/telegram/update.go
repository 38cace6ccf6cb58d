package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// listener turns updates into calls to the engine.
type listener struct {
	*Platform
	host chat.Host
	me   *models.User
}

// update has only the fields that are used, so that a new kind of content elsewhere cannot make it unreadable.
type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
	Click   *struct {
		ID      string      `json:"id"`
		From    models.User `json:"from"`
		Message *message    `json:"message"`
		Data    string      `json:"data"`
	} `json:"callback_query"`
}

type message struct {
	ID              int                    `json:"message_id"`
	Thread          int                    `json:"message_thread_id"`
	InTopic         bool                   `json:"is_topic_message"`
	From            *models.User           `json:"from"`
	SenderChat      *models.Chat           `json:"sender_chat"`
	Chat            models.Chat            `json:"chat"`
	Date            int64                  `json:"date"`
	ReplyTo         *message               `json:"reply_to_message"`
	Text            string                 `json:"text"`
	Entities        []models.MessageEntity `json:"entities"`
	Caption         string                 `json:"caption"`
	CaptionEntities []models.MessageEntity `json:"caption_entities"`
	Photo           []file                 `json:"photo"`
	Document        *file                  `json:"document"`
	Audio           *file                  `json:"audio"`
	Voice           *file                  `json:"voice"`
	Video           *file                  `json:"video"`
}

type file struct {
	ID        string `json:"file_id"`
	Name      string `json:"file_name"`
	MediaType string `json:"mime_type"`
	Size      int64  `json:"file_size"`
}

// decode keeps whatever it can read. To refuse an update would hold up all that follow it.
func (l *listener) decode(raw []byte) (u update) {
	if err := json.Unmarshal(raw, &u); err != nil {
		l.opts.Log.Warn("part of an update is unreadable", "update", u.ID, "error", err)
	}
	return u
}

func (u update) lane() string {
	m := u.Message
	if u.Click != nil {
		m = u.Click.Message
	}
	if m == nil {
		return ""
	}
	return m.place().Chat + "/" + m.place().Thread
}

// place honours a thread only in a topic: a chain of replies has a thread id too.
func (m *message) place() chat.Place {
	place := chat.Place{Chat: strconv.FormatInt(m.Chat.ID, 10)}
	if m.InTopic {
		place.Thread = strconv.Itoa(m.Thread)
	}
	return place
}

func account(u models.User) chat.Account { return chat.Account{ID: strconv.FormatInt(u.ID, 10)} }

func (l *listener) handle(ctx context.Context, u update) error {
	if c := u.Click; c != nil && c.Message != nil {
		notice, err := l.host.Press(ctx, chat.Click{ID: c.ID, Place: c.Message.place(), Message: strconv.Itoa(c.Message.ID), From: account(c.From), Data: c.Data})
		if err != nil {
			return err
		}
		// The press is stored, so a query that is too old to answer costs only the notice.
		if _, err := l.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: c.ID, Text: notice, ShowAlert: notice != ""}); err != nil {
			l.opts.Log.Debug("a press was not answered", "error", l.failure(err))
		}
		return nil
	}
	m := u.Message
	// Whoever writes in the name of a chat has no account that can be trusted.
	if m == nil || m.From == nil || m.From.IsBot || m.SenderChat != nil {
		return nil
	}
	in := chat.Message{
		ID: strconv.Itoa(m.ID), Place: m.place(), From: account(*m.From), Sent: time.Unix(m.Date, 0),
		Direct: m.Chat.Type == models.ChatTypePrivate, Attachments: l.attachments(m),
	}
	var forOther bool
	in.Text, in.Mentioned, forOther = l.text(m.Text+m.Caption, append(m.Entities, m.CaptionEntities...))
	if forOther || in.Text == "" && !in.Mentioned && len(in.Attachments) == 0 {
		return nil
	}
	// In a topic, a message that quotes nothing is given as a reply to the topic's start.
	if m.ReplyTo != nil && (!m.InTopic || m.ReplyTo.ID != m.Thread) {
		in.ReplyTo = strconv.Itoa(m.ReplyTo.ID)
	}
	return l.host.Receive(ctx, in)
}

// text takes the bot's name out of what was typed, and writes out hidden links.
// forOther says that it is a command for another bot. Entities count in UTF-16.
func (l *listener) text(typed string, entities []models.MessageEntity) (text string, mentioned, forOther bool) {
	units, done := utf16.Encode([]rune(typed)), 0
	slice := func(from, to int) string { return string(utf16.Decode(units[from:to])) }
	for _, e := range entities {
		end := e.Offset + e.Length
		if e.Offset < done || e.Length <= 0 || end > len(units) {
			continue
		}
		part := slice(e.Offset, end)
		before, name, named := strings.Cut(part, "@")
		switch {
		case (e.Type == models.MessageEntityTypeMention || e.Type == models.MessageEntityTypeBotCommand) && strings.EqualFold(name, l.me.Username):
			part, mentioned = before, true
		case e.Type == models.MessageEntityTypeBotCommand && named && e.Offset == 0:
			return "", false, true
		case e.Type == models.MessageEntityTypeTextLink:
			part += " (" + e.URL + ")"
		case e.Type == models.MessageEntityTypeCode:
			part = "`" + part + "`"
		case e.Type == models.MessageEntityTypePre:
			part = "```" + e.Language + "\n" + part + "\n```"
		default:
			continue
		}
		text += slice(done, e.Offset) + part
		done = end
	}
	// Telegram sends /start for whoever opens the bot.
	if text = strings.TrimSpace(text + slice(done, len(units))); text == "/start" {
		text = "/help"
	}
	return text, mentioned, false
}

func (l *listener) attachments(m *message) (list []chat.Attachment) {
	add := func(f *file, name, mediaType string) {
		if f != nil {
			list = append(list, chat.Attachment{
				Name: cmp.Or(f.Name, name), MediaType: cmp.Or(f.MediaType, mediaType), Size: f.Size,
				Open: func(ctx context.Context) (io.ReadCloser, error) { return l.download(ctx, f.ID) },
			})
		}
	}
	if n := len(m.Photo); n > 0 {
		add(&m.Photo[n-1], "photo.jpg", "image/jpeg") // The sizes ascend.
	}
	add(m.Document, "file", "application/octet-stream")
	add(m.Audio, "audio.mp3", "audio/mpeg")
	add(m.Voice, "voice.ogg", "audio/ogg")
	add(m.Video, "video.mp4", "video/mp4")
	return list
}

func (p *Platform) download(ctx context.Context, id string) (io.ReadCloser, error) {
	f, err := p.api.GetFile(ctx, &bot.GetFileParams{FileID: id})
	if says(err, "file is too big") {
		return nil, fmt.Errorf("%w: Telegram gives a bot no file over 20 MB", chat.ErrRejected)
	}
	if err != nil {
		return nil, p.failure(err)
	}
	return chatio.Download(ctx, p.http, p.api.FileDownloadLink(f), "")
}
