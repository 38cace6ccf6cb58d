package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// message is one of Slack's, from an event or from history. What has many shapes is
// kept as JSON, so that a new kind of block cannot make a message or a page unreadable.
type message struct {
	Type        string                `json:"type"`
	Subtype     string                `json:"subtype"`
	Channel     string                `json:"channel"`
	User        string                `json:"user"`
	BotID       string                `json:"bot_id"`
	Text        string                `json:"text"`
	ID          string                `json:"ts"`
	Thread      string                `json:"thread_ts"`
	LatestReply string                `json:"latest_reply"`
	Edited      *struct{ TS string }  `json:"edited"`
	Username    string                `json:"username"`
	BotProfile  struct{ Name string } `json:"bot_profile"`

	// Changed and Previous are the message that an event is about, as it is and as it was.
	Changed  *message `json:"message"`
	Previous *message `json:"previous_message"`
	Deleted  string   `json:"deleted_ts"`

	Files       json.RawMessage `json:"files"`
	Blocks      json.RawMessage `json:"blocks"`
	Attachments json.RawMessage `json:"attachments"`
	Metadata    json.RawMessage `json:"metadata"`
}

// place puts a root in its channel, although history gives it a thread once it has replies.
func (m message) place() chat.Place {
	if m.Thread == m.ID {
		return chat.Place{Chat: m.Channel}
	}
	return chat.Place{Chat: m.Channel, Thread: m.Thread}
}

func isDirect(channel string) bool { return strings.HasPrefix(channel, "D") }

// maxTyped is the length at which Slack splits what a person sends.
const maxTyped = 4000

// writtenSubtypes are what people send. Every other one is Slack's own word about a channel or a message.
var writtenSubtypes = []string{"", "file_share", "thread_broadcast", "me_message"}

// fromPerson is false for an app's message, even one that it sends in a person's name.
func (m message) fromPerson(me string) bool {
	return slices.Contains(writtenSubtypes, m.Subtype) && m.BotID == "" &&
		m.User != "" && m.User != me && m.User != "USLACKBOT"
}

// read finds a mention in the text, so that the two events of one mention and its copy in history all read alike.
func (l *listener) read(ctx context.Context, m message) chat.Message {
	in := chat.Message{
		ID:          m.ID,
		Place:       m.place(),
		From:        chat.Account{ID: m.User},
		Sent:        timeOf(m.ID),
		Direct:      isDirect(m.Channel),
		Attachments: l.files(ctx, gjson.ParseBytes(m.Files)),
	}
	in.Text, in.Mentioned = l.typed(ctx, m.Text, l.me)
	in.Sequel = chatio.SequelOfText(unescape(m.Text), maxTyped)
	if m.Edited != nil {
		in.Edited = timeOf(m.Edited.TS)
	}
	for _, block := range gjson.ParseBytes(m.Blocks).Array() {
		// The text repeats the rich text, and leaves out all other blocks.
		if block.Get("type").String() != "rich_text" || m.Text == "" {
			in.Quotes = append(in.Quotes, chat.Quote{Kind: chat.Shared, Text: l.flatten(ctx, block)})
		}
	}
	for _, a := range gjson.ParseBytes(m.Attachments).Array() {
		forwarded := a.Get("is_share").Bool() || a.Get("is_msg_unfurl").Bool()
		if !forwarded && a.Get("from_url").Exists() {
			continue // a link's preview, which only history has, since Slack adds it later
		}
		q := l.attachment(ctx, a)
		if forwarded {
			q.Kind = chat.Forwarded
		}
		in.Quotes = append(in.Quotes, q)
	}
	if chatio.Empty(in) {
		in.Unreadable = "this kind of message"
	}
	return in
}

// attachment reads a shared message, a pasted table or an app's card.
func (p *Platform) attachment(ctx context.Context, a gjson.Result) chat.Quote {
	field := func(path string) string { return p.mrkdwn(ctx, a.Get(path).String()) }
	body := chatio.Join("\n", field("text"), p.flatten(ctx, a.Get("blocks")))
	if body == "" {
		body = p.flatten(ctx, a.Get("message_blocks.#.message.blocks"))
	}
	parts := []string{field("pretext"), chatio.Link(field("title"), a.Get("title_link").String()), body}
	for _, f := range a.Get("fields").Array() {
		parts = append(parts, chatio.Join(": ", f.Get("title").String(), p.mrkdwn(ctx, f.Get("value").String())))
	}
	for _, inner := range a.Get("attachments").Array() {
		parts = append(parts, p.attachment(ctx, inner).Text)
	}
	return chat.Quote{
		Kind:        chat.Shared,
		From:        cmp.Or(a.Get("author_name").String(), a.Get("author_subname").String()),
		Text:        cmp.Or(chatio.Join("\n", parts...), field("fallback")),
		Attachments: p.files(ctx, a.Get("files")),
	}
}

func (p *Platform) fileInfo(ctx context.Context, id string) (gjson.Result, error) {
	var info struct{ File json.RawMessage }
	_, err := p.call(ctx, "files.info", url.Values{"file": {id}}, &info)
	if is(err, "missing_scope") {
		return gjson.Result{}, fmt.Errorf("%w: %w", chat.ErrRejected, p.inDoubt(err))
	}
	return gjson.ParseBytes(info.File), p.failure(err)
}

func (p *Platform) files(ctx context.Context, list gjson.Result) (files []chat.Attachment) {
	for _, f := range list.Array() {
		// In a channel that is shared between organisations, an event has only the file's id.
		if !f.Get("url_private").Exists() {
			if whole, err := p.fileInfo(ctx, f.Get("id").String()); err == nil {
				f = whole
			}
		}
		ref := cmp.Or(f.Get("url_private").String(), f.Get("id").String())
		files = append(files, chat.Attachment{
			Name:      cmp.Or(f.Get("name").String(), f.Get("id").String()),
			MediaType: f.Get("mimetype").String(),
			Size:      f.Get("size").Int(),
			Voice:     f.Get("subtype").String() == "slack_audio",
			Ref:       ref,
			Open:      func(ctx context.Context) (io.ReadCloser, error) { return p.Fetch(ctx, ref) },
		})
	}
	return files
}

// Fetch implements [chat.Fetcher]. It sends the token only to Slack.
// A file that is shared from another service has that service's address.
func (p *Platform) Fetch(ctx context.Context, address string) (io.ReadCloser, error) {
	if !strings.Contains(address, ":") {
		f, err := p.fileInfo(ctx, address)
		if err != nil {
			return nil, err
		}
		address = f.Get("url_private").String()
	}
	if !chatio.Trusted(address, p.base, "slack.com", "slack-gov.com") {
		return nil, fmt.Errorf("%w: the file is not stored in Slack", chat.ErrRejected)
	}
	return chatio.Download(ctx, p.http, address, "Bearer "+p.opts.BotToken)
}
