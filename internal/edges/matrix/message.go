package matrix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/lazy"
)

func (l listener) onMessage(ctx context.Context, room id.RoomID, e *event.Event) error {
	c := contentOf(e)
	var edited time.Time
	if target := c.RelatesTo.GetReplaceID(); target != "" {
		original, err := l.lookUp(ctx, room, target)
		if original == nil || original.Sender != e.Sender || c.New == nil {
			return err
		}
		before := contentOf(original)
		if before.MsgType == "" || before.New != nil {
			return nil // it is redacted, or itself an edit
		}
		edited = time.UnixMilli(e.Timestamp)
		e = original
		c = *c.New
		c.RelatesTo = before.RelatesTo
		c.Forwarded = c.Forwarded || before.Forwarded
	}
	redacted := len(e.Content.Raw) == 0
	if c.MsgType == event.MsgNotice || redacted { // a notice is what bots send
		return nil
	}
	m := l.read(e, c)
	m.Edited = edited
	if err := l.situate(ctx, room, &m, e, c); err != nil {
		return err
	}
	return l.host.Receive(ctx, m)
}

func (l listener) onRedaction(ctx context.Context, room id.RoomID, e *event.Event) error {
	inContent, _ := e.Content.Raw["redacts"].(string) // from version 11 of rooms on
	gone, err := l.lookUp(ctx, room, cmp.Or(e.Redacts, id.EventID(inContent)))
	if gone == nil || gone.Type.Type != event.EventMessage.Type || gone.Sender == l.api.UserID {
		return err
	}
	return l.host.Receive(ctx, chat.Message{
		ID:      messageID(gone.Timestamp, gone.ID),
		Place:   chat.Place{Chat: room.String()},
		Deleted: true,
	})
}

// read gives what a message says by itself.
func (b bot) read(e *event.Event, c content) chat.Message {
	m := chat.Message{
		ID:        messageID(e.Timestamp, e.ID),
		From:      chat.Account{ID: e.Sender.String()},
		Sent:      time.UnixMilli(e.Timestamp),
		Mentioned: c.Mentions.Has(b.api.UserID),
	}
	if e.Type.Type != event.EventMessage.Type {
		shared, unreadable := describeEvent(e)
		m.Unreadable = unreadable
		if shared != "" {
			m.Quotes = []chat.Quote{{Kind: chat.Shared, Text: shared}}
		}
		return m
	}
	if c.RelatesTo.GetReplyTo() != "" {
		c.Body = event.TrimReplyFallbackText(c.Body)
		c.FormattedBody = event.TrimReplyFallbackHTML(c.FormattedBody)
	}
	switch c.MsgType {
	case event.MsgText, event.MsgNotice:
		m.Text = c.Body
	case event.MsgEmote:
		m.Text = "* " + c.Body
	case event.MsgImage, event.MsgVideo, event.MsgAudio, event.MsgFile:
		m.Text = c.GetCaption()
		b.attach(&m, &c.MessageEventContent)
	case event.MsgUnstableGallery:
		m.Text = c.Body
		b.attach(&m, slices.Concat(c.GalleryItems, c.UnstableGalleryItems)...)
	case event.MsgLocation:
		m.Quotes = []chat.Quote{{Kind: chat.Shared, Text: chatio.Join(" ", "A location:", c.Body, c.GeoURI)}}
	case event.MsgVerificationRequest:
		m.Unreadable = "a request to verify keys"
	default: // The body is what a client shows of a kind that it does not know.
		m.Quotes = []chat.Quote{{Kind: chat.Shared, Text: c.Body}}
	}
	if c.Forwarded {
		m.Quotes = append(m.Quotes, chat.Quote{Kind: chat.Forwarded, Text: m.Text, Attachments: m.Attachments})
		m.Text = ""
		m.Attachments = nil
		m.Mentioned = false
		m.Sequel = chat.MoreComment
	} else if text, found := withoutMention(m.Text, c.FormattedBody, b.api.UserID); found {
		m.Text = text
		m.Mentioned = true
	}
	if m.Unreadable == "" && chatio.Empty(m) {
		m.Unreadable = "this kind of message"
	}
	return m
}

// attach adds files. Clients send several as a message each, with nothing to say that more is coming.
func (b bot) attach(m *chat.Message, files ...*event.MessageEventContent) {
	for _, file := range files {
		if file == nil || file.File != nil {
			m.Unreadable = "an encrypted file"
			continue
		}
		ref := string(file.URL)
		a := chat.Attachment{
			Name:  cmp.Or(file.GetFileName(), "file"),
			Voice: file.MSC3245Voice != nil,
			Ref:   ref,
			Open:  func(ctx context.Context) (io.ReadCloser, error) { return b.Fetch(ctx, ref) },
		}
		if file.Info != nil {
			a.MediaType = file.Info.MimeType
			a.Size = int64(max(file.Info.Size, 0))
		}
		m.Attachments = append(m.Attachments, a)
		switch {
		case a.Voice:
		case m.Text == "":
			m.Sequel = chat.MoreComment
		default:
			m.Sequel = chat.MoreItems
		}
	}
}

var pill = lazy.Regexp(`<a href=["']https://matrix\.to/#/([^"'?]+)[^>]*>([^<]*)</a>`)

// withoutMention takes the bot's name out of a body. Clients write a mention there as the
// name that they show, as a Markdown link or as the id, and link to the id in the HTML.
func withoutMention(body, formatted string, me id.UserID) (_ string, found bool) {
	var names []string
	for _, match := range pill().FindAllStringSubmatch(formatted, -1) {
		if target, _ := url.PathUnescape(match[1]); target == me.String() {
			name := html.UnescapeString(match[2])
			names = append(names, "["+name+"](https://matrix.to/#/"+match[1]+")", "@"+name, name)
			found = true
		}
	}
	if address := me.Localpart() + ":"; strings.HasPrefix(body, address+" ") {
		names = append(names, address)
	}
	names = slices.Insert(names, min(1, len(names)), me.String())
	for _, name := range names {
		before, after, ok := strings.Cut(body, name)
		if !ok || name == "" || name == me.String() && continuesID().MatchString(after) {
			continue
		}
		if strings.TrimSpace(before) == "" {
			after = strings.TrimLeft(after, ":,")
		}
		return strings.TrimSpace(before + strings.TrimPrefix(after, " ")), true
	}
	return body, found
}

// continuesID matches what makes an id that of an account on another server.
var continuesID = lazy.Regexp(`^[.:-]?\w`)

// situate adds what a message's room and relations say about it.
func (l listener) situate(ctx context.Context, room id.RoomID, m *chat.Message, e *event.Event, c content) (err error) {
	m.Place, err = l.placeOf(ctx, room, c)
	if err != nil {
		return err
	}
	others, err := l.company(ctx, room)
	if err != nil && !hidden(err) {
		return unlessLimited(err)
	}
	m.Direct = len(others) == 1 && others[0] == e.Sender
	target := c.RelatesTo.GetNonFallbackReplyTo()
	if target == "" {
		return nil
	}
	replied, err := l.lookUp(ctx, room, target)
	if replied == nil {
		// It is still a reply, and so no answer to whichever card is open.
		m.Quotes = append(m.Quotes, chat.Quote{Kind: chat.RepliedTo, Text: "[a message that the bot cannot see]"})
		m.ReplyTo = messageID(0, target)
		return err
	}
	m.ReplyTo = messageID(replied.Timestamp, replied.ID)
	m.Mentioned = m.Mentioned || replied.Sender == l.api.UserID
	quote, err := l.quote(ctx, room, chat.RepliedTo, replied)
	m.Quotes = append(m.Quotes, quote)
	return err
}

// placeOf takes a thread whose root the bot may not see for its room.
func (b bot) placeOf(ctx context.Context, room id.RoomID, c content) (chat.Place, error) {
	place := chat.Place{Chat: room.String()}
	root := c.RelatesTo.GetThreadParent()
	if len(root) != eventIDLength {
		return place, nil
	}
	var err error
	place.Thread, err = b.messageIDOf(ctx, room, root)
	if refused(err) {
		return place, nil
	}
	return place, unlessLimited(err)
}

// quote gives a message as it now stands.
func (b bot) quote(ctx context.Context, room id.RoomID, kind chat.QuoteKind, e *event.Event) (chat.Quote, error) {
	versions, err := b.versions(ctx, room, e, math.MaxInt64)
	if err != nil {
		return chat.Quote{}, err
	}
	m := b.read(e, versions[0])
	q := chat.Quote{Kind: kind, From: b.nameOf(ctx, room, e.Sender), Text: m.Text, Attachments: m.Attachments}
	for _, inner := range m.Quotes {
		q.Text = chatio.Join("\n", q.Text, inner.Text)
		q.Attachments = append(q.Attachments, inner.Attachments...)
	}
	if q.Text == "" && m.Unreadable != "" {
		q.Text = "[" + m.Unreadable + "]"
	}
	return q, nil
}

// ThreadBefore implements [chat.ThreadReader].
func (p *Platform) ThreadBefore(ctx context.Context, in chat.Place, message string, limit int) ([]chat.Quote, error) {
	b, err := p.signIn(ctx)
	if err != nil {
		return nil, err
	}
	room := id.RoomID(in.Chat)
	var earlier []*event.Event
	for e, err := range b.related(ctx, room, eventOf(in.Thread), event.RelThread) {
		if err != nil {
			return nil, b.failure(ctx, room, err)
		}
		if len(earlier) == limit {
			break
		}
		if messageID(e.Timestamp, e.ID) < message {
			earlier = append(earlier, e)
		}
	}
	root, err := b.lookUp(ctx, room, eventOf(in.Thread))
	if err != nil {
		return nil, err
	}
	if root != nil {
		earlier = append(earlier, root)
	}
	var quotes []chat.Quote
	for _, e := range slices.Backward(earlier) {
		q, err := b.quote(ctx, room, chat.Earlier, e)
		if err != nil {
			return nil, err
		}
		quotes = append(quotes, q)
	}
	return quotes, nil
}

// mediaAddress is the form that the specification allows. Any other could be a path to elsewhere in the API.
var mediaAddress = lazy.Regexp(`^mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)$`)

// Fetch implements [chat.Fetcher]. A file comes through the bot's own homeserver, wherever it is kept.
func (p *Platform) Fetch(ctx context.Context, ref string) (io.ReadCloser, error) {
	b, err := p.signIn(ctx)
	if err != nil {
		return nil, err
	}
	parts := mediaAddress().FindStringSubmatch(ref)
	if parts == nil {
		return nil, fmt.Errorf("%w: the file's address is malformed", chat.ErrRejected)
	}
	authorization := "Bearer " + p.opts.Token
	file, err := chatio.Download(ctx, p.http, b.api.BuildClientURL("v1", "media", "download", parts[1], parts[2]), authorization)
	if errors.Is(err, chat.ErrRejected) { // The server may be older than version 1.11 of the specification.
		return chatio.Download(ctx, p.http, b.api.BuildURL(mautrix.MediaURLPath{"v3", "download", parts[1], parts[2]}), authorization)
	}
	return file, err
}
