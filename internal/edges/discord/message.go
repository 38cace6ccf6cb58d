package discord

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/lazy"
)

// Types of message.
const (
	plainMessage  = 0
	replyMessage  = 19
	threadStarter = 21
)

type message struct {
	ID          string       `json:"id"`
	Type        int          `json:"type"`
	Channel     string       `json:"channel_id"`
	Author      user         `json:"author"`
	Webhook     string       `json:"webhook_id"`
	Content     string       `json:"content"`
	Edited      time.Time    `json:"edited_timestamp"`
	Flags       int          `json:"flags"`
	Mentions    []user       `json:"mentions"`
	Attachments []attachment `json:"attachments"`
	Reference   struct {
		Message string `json:"message_id"`
	} `json:"message_reference"`
	// Parent is the message that a reply or a thread's starter refers to.
	Parent   *message `json:"referenced_message"`
	Forwards []struct {
		Message message `json:"message"`
	} `json:"message_snapshots"`

	Embeds     []embed                 `json:"embeds"`
	Components []component             `json:"components"`
	Stickers   []struct{ Name string } `json:"sticker_items"`
	Poll       *poll                   `json:"poll"`
}

type attachment struct {
	Name        string `json:"filename"`
	Description string `json:"description"`
	MediaType   string `json:"content_type"`
	Size        int64  `json:"size"`
	URL         string `json:"url"`
}

type embed struct {
	Title, Description, URL string
	Author                  struct{ Name string }
	Fields                  []struct{ Name, Value string }
	Footer                  struct{ Text string }
}

// component is a part of an app's message, which may hold its text.
type component struct {
	Content    string
	Components []component
}

type poll struct {
	Question struct{ Text string }
	Answers  []struct {
		Media struct{ Text string } `json:"poll_media"`
	}
}

// written reports whether a person wrote it. Every other type is Discord's own word, or an app's.
func (m message) written() bool {
	return (m.Type == plainMessage || m.Type == replyMessage) && !m.Author.Bot && m.Webhook == ""
}

// read leaves out the embeds of a person's own message, which are previews of its links.
func (l *listener) read(ctx context.Context, m message, c channel) chat.Message {
	in := chat.Message{
		ID:          m.ID,
		Place:       c.place(),
		From:        chat.Account{ID: m.Author.ID},
		Sent:        timeOf(m.ID),
		Direct:      c.direct(),
		Attachments: l.files(m),
		Edited:      m.Edited,
	}
	in.Text, in.Mentioned = l.typed(ctx, m, c.Guild, l.me)
	for _, forward := range m.Forwards {
		in.Quotes = append(in.Quotes, l.quote(ctx, chat.Forwarded, forward.Message, c.Guild))
		in.Sequel = chat.MoreComment
	}
	if m.Poll != nil {
		in.Quotes = append(in.Quotes, chat.Quote{Kind: chat.Shared, Text: m.Poll.describe()})
	}
	if chatio.Empty(in) {
		in.Unreadable = "this kind of message"
		if len(m.Stickers) > 0 {
			in.Unreadable = "a sticker"
		}
	}
	if m.Type == replyMessage {
		in.ReplyTo = m.Reference.Message
	}
	if m.Type == replyMessage && m.Parent != nil {
		in.Quotes = append(in.Quotes, l.quote(ctx, chat.RepliedTo, *m.Parent, c.Guild))
		in.Mentioned = in.Mentioned || m.Parent.Author.ID == l.me
	}
	return in
}

// quote takes all of a message as someone else's. A mention of the bot in it calls nobody.
func (p *Platform) quote(ctx context.Context, kind chat.QuoteKind, m message, guild string) chat.Quote {
	q := chat.Quote{Kind: kind, From: m.Author.name(), Attachments: p.files(m)}
	parts := []string{m.Content, componentText(m.Components)}
	for _, e := range m.Embeds {
		parts = append(parts, e.Author.Name, chatio.Link(e.Title, e.URL), e.Description)
		for _, f := range e.Fields {
			parts = append(parts, f.Name+": "+f.Value)
		}
		parts = append(parts, e.Footer.Text)
	}
	if m.Poll != nil {
		parts = append(parts, m.Poll.describe())
	}
	for _, sticker := range m.Stickers {
		parts = append(parts, "Sticker: "+sticker.Name)
	}
	for _, forward := range m.Forwards {
		inner := p.quote(ctx, kind, forward.Message, guild)
		parts = append(parts, inner.Text)
		q.Attachments = append(q.Attachments, inner.Attachments...)
	}
	m.Content = chatio.Join("\n", parts...)
	q.Text, _ = p.typed(ctx, m, guild, "")
	return q
}

func componentText(components []component) string {
	var parts []string
	for _, c := range components {
		parts = append(parts, c.Content, componentText(c.Components))
	}
	return chatio.Join("\n", parts...)
}

func (p *poll) describe() string {
	text := "Poll: " + p.Question.Text
	for _, answer := range p.Answers {
		text += "\n- " + answer.Media.Text
	}
	return text
}

// tag matches a user, a role, a channel, a custom emoji, a command or a time.
var tag = lazy.Regexp(`<(@!?|@&|#|a?:\w+:|/[^:<>]+:|t:)(\d+)(?::\w)?>`)

// typed gives a message's text as its reader sees it. A mention of the user me, or
// of that bot's own role, is taken out. Only the text tells a real mention: a
// reply lists the author whom it quotes among its mentions too.
func (p *Platform) typed(ctx context.Context, m message, guild, me string) (text string, mentioned bool) {
	text = tag().ReplaceAllStringFunc(m.Content, func(whole string) string {
		match := tag().FindStringSubmatch(whole)
		kind, id := match[1], match[2]
		switch kind {
		case "@", "@!":
			if id == me {
				mentioned = true
				return ""
			}
			if i := slices.IndexFunc(m.Mentions, func(u user) bool { return u.ID == id }); i >= 0 {
				return "@" + m.Mentions[i].name()
			}
			return "@" + id
		case "@&":
			r := p.role(ctx, guild, id)
			if me != "" && r.Tags.Bot == me {
				mentioned = true
				return ""
			}
			return "@" + cmp.Or(r.Name, id)
		case "#":
			c, _ := p.channel(ctx, id) // one that the bot cannot see keeps its id
			return "#" + cmp.Or(c.Name, id)
		case "t:":
			return time.Unix(int64(number(id)), 0).UTC().Format(time.RFC3339)
		}
		if kind[0] == '/' {
			return strings.TrimSuffix(kind, ":")
		}
		return strings.TrimPrefix(kind, "a")
	})
	return strings.TrimSpace(text), mentioned
}

type role struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Tags struct {
		Bot string `json:"bot_id"`
	} `json:"tags"`
}

// role is empty if Discord will not say.
func (p *Platform) role(ctx context.Context, guild, id string) role {
	if guild == "" {
		return role{}
	}
	roles, _ := p.guildRoles.Get(guild, 10*time.Minute, func() (roles []role, err error) {
		err = p.call(ctx, http.MethodGet, "/guilds/"+url.PathEscape(guild)+"/roles", nil, &roles)
		return roles, err
	})
	if i := slices.IndexFunc(roles, func(r role) bool { return r.ID == id }); i >= 0 {
		return roles[i]
	}
	return role{}
}

func (p *Platform) files(m message) (files []chat.Attachment) {
	for _, a := range m.Attachments {
		mediaType, _, _ := strings.Cut(a.MediaType, ";")
		files = append(files, chat.Attachment{
			Name:      a.Name,
			MediaType: mediaType,
			Size:      a.Size,
			Voice:     m.Flags&flagVoice != 0,
			Ref:       a.URL,
			Open:      func(ctx context.Context) (io.ReadCloser, error) { return p.Fetch(ctx, a.URL) },
		})
	}
	return files
}

// Fetch implements [chat.Fetcher]. It sends no token: the address is signed, for about a day.
func (p *Platform) Fetch(ctx context.Context, address string) (io.ReadCloser, error) {
	if !chatio.Trusted(address, p.base, "discordapp.com", "discordapp.net", "discord.com") {
		return nil, fmt.Errorf("%w: the file is not stored in Discord", chat.ErrRejected)
	}
	return chatio.Download(ctx, p.http, address, "")
}
