package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// listener turns gateway events and history into calls to the engine.
type listener struct {
	*Platform
	host chat.Host
	me   string // the bot's user id
}

type message struct {
	ID          string `json:"id"`
	Type        int    `json:"type"`
	Channel     string `json:"channel_id"`
	Author      user   `json:"author"`
	Webhook     string `json:"webhook_id"`
	Content     string `json:"content"`
	Mentions    []user `json:"mentions"`
	Attachments []struct {
		Name        string `json:"filename"`
		Description string `json:"description"`
		MediaType   string `json:"content_type"`
		Size        int64  `json:"size"`
		URL         string `json:"url"`
	} `json:"attachments"`
	Reference struct {
		Message string `json:"message_id"`
	} `json:"message_reference"`
}

// Types of message, of interaction and of the response to one.
const (
	plainMessage     = 0
	replyMessage     = 19
	componentPressed = 3
	respondWithText  = 4
	respondSilently  = 6
)

type interaction struct {
	ID      string `json:"id"`
	Type    int    `json:"type"`
	Token   string `json:"token"`
	Channel string `json:"channel_id"`
	// User is set in direct messages, and Member elsewhere.
	User    user                 `json:"user"`
	Member  *struct{ User user } `json:"member"`
	Message struct{ ID string }  `json:"message"`
	Data    struct {
		CustomID string `json:"custom_id"`
	} `json:"data"`
}

// route says how to handle an event, and what it must not overtake. It returns nil for one of no interest.
func (l *listener) route(f frame) (handle func(context.Context) error, lanes []string) {
	var m message
	var click interaction
	switch {
	case f.Event == "MESSAGE_CREATE" && json.Unmarshal(f.Data, &m) == nil && m.written():
		// A thread has the id of its root, so the second key keeps it behind the message that starts its session.
		return func(ctx context.Context) error { return l.receive(ctx, m) }, []string{m.Channel, m.ID}
	case f.Event == "INTERACTION_CREATE" && json.Unmarshal(f.Data, &click) == nil && click.Type == componentPressed:
		return func(ctx context.Context) error { return l.press(ctx, click) }, []string{click.Channel}
	}
	return nil, nil
}

// written reports whether a person wrote it.
func (m message) written() bool {
	return (m.Type == plainMessage || m.Type == replyMessage) && !m.Author.Bot && m.Webhook == ""
}

func (l *listener) receive(ctx context.Context, m message) error {
	if !m.written() {
		return nil
	}
	c, err := l.channel(ctx, m.Channel)
	if err != nil {
		return unlessGone(err)
	}
	// A reply lists the author whom it quotes among its mentions, so only the text tells a real one.
	text := strings.NewReplacer("<@"+l.me+">", "", "<@!"+l.me+">", "").Replace(m.Content)
	in := chat.Message{
		ID: m.ID, Place: c.place(), From: chat.Account{ID: m.Author.ID}, Sent: timeOf(m.ID),
		Direct: c.direct(), Mentioned: text != m.Content,
	}
	for _, u := range m.Mentions {
		text = strings.ReplaceAll(text, "<@"+u.ID+">", "@"+u.Username)
	}
	in.Text = strings.TrimSpace(text)
	if m.Type == replyMessage {
		in.ReplyTo = m.Reference.Message
	}
	for _, a := range m.Attachments {
		mediaType, _, _ := strings.Cut(a.MediaType, ";")
		in.Attachments = append(in.Attachments, chat.Attachment{
			Name: a.Name, MediaType: mediaType, Size: a.Size,
			Open: func(ctx context.Context) (io.ReadCloser, error) { return l.download(ctx, a.URL) },
		})
	}
	return l.host.Receive(ctx, in)
}

func (l *listener) press(ctx context.Context, click interaction) error {
	c, err := l.channel(ctx, click.Channel)
	if err != nil {
		return unlessGone(err)
	}
	from := click.User
	if click.Member != nil {
		from = click.Member.User
	}
	notice, err := l.host.Press(ctx, chat.Click{
		ID: click.ID, Place: c.place(), Message: click.Message.ID, From: chat.Account{ID: from.ID}, Data: click.Data.CustomID,
	})
	if err != nil {
		return err
	}
	response := object{"type": respondSilently}
	if notice != "" {
		data := payload(chat.Content{Text: escape(notice)})
		data["flags"] = flagEphemeral | flagNoEmbeds
		response = object{"type": respondWithText, "data": data}
	}
	// The press is stored, so an interaction that is too old to answer costs only the notice.
	if err := l.call(ctx, http.MethodPost, "/interactions/"+url.PathEscape(click.ID)+"/"+url.PathEscape(click.Token)+"/callback", response, nil); err != nil {
		l.opts.Log.Debug("a press was not answered", "error", err)
	}
	return nil
}

func unlessGone(err error) error {
	if errors.Is(err, chat.ErrGone) {
		return nil
	}
	return err
}

// download sends no token: the address is signed.
func (p *Platform) download(ctx context.Context, address string) (io.ReadCloser, error) {
	if !chatio.Trusted(address, p.base, "discordapp.com", "discordapp.net", "discord.com") {
		return nil, fmt.Errorf("%w: the file is not stored in Discord", chat.ErrRejected)
	}
	return chatio.Download(ctx, p.http, address, "")
}
