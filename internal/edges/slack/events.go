package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// listener turns envelopes and history into calls to the engine.
type listener struct {
	*Platform
	host chat.Host
	me   string // the bot's user id
}

// message has only the fields that are used, so that a new kind of block cannot make it unreadable.
type message struct {
	Type    string    `json:"type"`
	Subtype string    `json:"subtype"`
	Channel string    `json:"channel"`
	User    string    `json:"user"`
	BotID   string    `json:"bot_id"`
	Text    string    `json:"text"`
	ID      string    `json:"ts"`
	Thread  string    `json:"thread_ts"`
	Edited  *struct{} `json:"edited"`
	Files   []file    `json:"files"`
}

type file struct {
	Name      string `json:"name"`
	MediaType string `json:"mimetype"`
	Size      int64  `json:"size"`
	URL       string `json:"url_private"`
}

type interaction struct {
	Type    string
	User    struct{ ID string }
	Channel struct{ ID string }
	Message message
	Actions []struct {
		Value string
		Time  string `json:"action_ts"`
	}
}

type slashCommand struct {
	Trigger string `json:"trigger_id"`
	Channel string `json:"channel_id"`
	User    string `json:"user_id"`
	Text    string `json:"text"`
}

// place puts a root in its channel, although history gives it a thread once it has replies.
func (m message) place() chat.Place {
	if m.Thread == m.ID {
		return chat.Place{Chat: m.Channel}
	}
	return chat.Place{Chat: m.Channel, Thread: m.Thread}
}

func isDirect(channel string) bool { return strings.HasPrefix(channel, "D") }

// route says how to handle an envelope, and what it must not overtake. One that
// is unknown or unreadable is only acknowledged.
func (l *listener) route(e envelope) (handle func(context.Context) error, lanes []string) {
	var (
		callback struct{ Event message }
		click    interaction
		command  slashCommand
	)
	switch m := &callback.Event; {
	case e.Type == "events_api" && json.Unmarshal(e.Payload, &callback) == nil && (m.Type == "message" || m.Type == "app_mention") && m.Edited == nil:
		// The second key keeps a reply behind the root that starts its session.
		return func(ctx context.Context) error { return l.receive(ctx, *m) }, []string{m.Channel + m.Thread, m.Channel + m.ID}
	case e.Type == "interactive" && json.Unmarshal(e.Payload, &click) == nil && click.Type == "block_actions" && len(click.Actions) > 0:
		click.Message.Channel = click.Channel.ID
		return func(ctx context.Context) error { return l.press(ctx, click) }, []string{click.Channel.ID + click.Message.place().Thread}
	case e.Type == "slash_commands" && json.Unmarshal(e.Payload, &command) == nil:
		return func(ctx context.Context) error { return l.command(ctx, command) }, []string{command.Channel}
	}
	return func(context.Context) error { return nil }, nil
}

// receive finds a mention in the text, so that the two events of one mention and its copy in history all read alike.
func (l *listener) receive(ctx context.Context, m message) error {
	written := slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message"}, m.Subtype)
	if !written || m.BotID != "" || m.User == "" || m.User == l.me || m.User == "USLACKBOT" {
		return nil
	}
	in := chat.Message{ID: m.ID, Place: m.place(), From: chat.Account{ID: m.User}, Sent: timeOf(m.ID), Direct: isDirect(m.Channel)}
	in.Text, in.Mentioned = l.typed(m.Text)
	for _, f := range m.Files {
		in.Attachments = append(in.Attachments, chat.Attachment{
			Name: f.Name, MediaType: f.MediaType, Size: f.Size,
			Open: func(ctx context.Context) (io.ReadCloser, error) { return l.download(ctx, f.URL) },
		})
	}
	return l.host.Receive(ctx, in)
}

func (l *listener) press(ctx context.Context, c interaction) error {
	place := c.Message.place()
	notice, err := l.host.Press(ctx, chat.Click{
		ID: c.User.ID + "-" + c.Actions[0].Time, Place: place, Message: c.Message.ID,
		From: chat.Account{ID: c.User.ID}, Data: c.Actions[0].Value,
	})
	if err != nil || notice == "" {
		return err
	}
	options := []slack.MsgOption{slack.MsgOptionText(literal(notice), false), slack.MsgOptionParse(false)}
	if place.Thread != "" {
		options = append(options, slack.MsgOptionTS(place.Thread))
	}
	// The press is stored, so a failure costs only the notice.
	if _, err := l.api.PostEphemeralContext(ctx, place.Chat, c.User.ID, options...); err != nil {
		l.opts.Log.Debug("a press was not answered", "error", l.failure(err))
	}
	return nil
}

// command reads "/belay list" as "/list". Slack offers no slash commands in threads.
func (l *listener) command(ctx context.Context, c slashCommand) error {
	text, _ := l.typed(c.Text)
	return l.host.Receive(ctx, chat.Message{
		ID: c.Trigger, Place: chat.Place{Chat: c.Channel}, From: chat.Account{ID: c.User}, Sent: time.Now(),
		Text: "/" + cmp.Or(text, "help"), Direct: isDirect(c.Channel), Mentioned: true, Slash: true,
	})
}

var (
	reference = regexp.MustCompile(`<[^<>]+>`)
	unescape  = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace
)

// typed undoes what Slack does to text: it wraps mentions and addresses, and escapes three characters.
func (l *listener) typed(text string) (_ string, mentioned bool) {
	text = reference.ReplaceAllStringFunc(text, func(ref string) string {
		target, label, _ := strings.Cut(ref[1:len(ref)-1], "|")
		switch {
		case target == "@"+l.me:
			mentioned = true
			return ""
		case label == "" && strings.HasPrefix(target, "!"):
			return "@" + target[1:]
		case label == "":
			return target
		case strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
			return target[:1] + label
		case strings.HasPrefix(target, "!"), slices.Contains([]string{label, "http://" + label, "mailto:" + label, "tel:" + label}, target):
			return label // Slack made the link: main.py becomes <http://main.py|main.py>.
		}
		return label + " (" + target + ")"
	})
	return strings.TrimSpace(unescape(text)), mentioned
}

// download sends the token only to Slack. A file that is shared from another service has that service's address.
func (p *Platform) download(ctx context.Context, address string) (io.ReadCloser, error) {
	if !chatio.Trusted(address, p.base, "slack.com", "slack-gov.com") {
		return nil, fmt.Errorf("%w: the file is not stored in Slack", chat.ErrRejected)
	}
	return chatio.Download(ctx, p.http, address, "Bearer "+p.opts.BotToken)
}
