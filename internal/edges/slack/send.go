package slack

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/edges/chatio"
)

// postEvent is the type of the metadata that holds a post's key. Slack ignores a type with a dot in it.
const postEvent = "belay_post"

// Post implements [chat.Platform]. Slack has no idempotency key, so each post
// carries its key as metadata, and a repeat first looks for that.
func (p *Platform) Post(ctx context.Context, to chat.Place, once chat.Once, c chat.Content) (string, error) {
	id, err := p.findSent(ctx, to, once, func(m message) bool {
		return gjson.GetBytes(m.Metadata, "event_type").String() == postEvent &&
			gjson.GetBytes(m.Metadata, "event_payload.key").String() == once.Key
	})
	if id != "" || err != nil {
		return id, err
	}
	options := append(content(c), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
		slack.MsgOptionMetadata(slack.SlackMetadata{
			EventType:    postEvent,
			EventPayload: map[string]any{"key": once.Key},
		}))
	if to.Thread != "" {
		options = append(options, slack.MsgOptionTS(to.Thread))
	}
	_, id, err = p.api.PostMessageContext(ctx, to.Chat, options...)
	return id, p.failure(err)
}

// Edit implements [chat.Platform].
func (p *Platform) Edit(ctx context.Context, in chat.Place, id string, c chat.Content) error {
	_, _, _, err := p.api.UpdateMessageContext(ctx, in.Chat, id, content(c)...)
	return p.methodFailure(err)
}

// content always names the blocks, because an edit keeps those that it leaves out.
// Without parse=none and verbatim, Slack would turn a plain @here into a mention.
func content(c chat.Content) []slack.MsgOption {
	var blocks []slack.Block
	if len(c.Buttons) > 0 {
		var buttons []slack.BlockElement
		for i, b := range c.Buttons {
			label := slack.NewTextBlockObject(slack.PlainTextType, b.Label, false, false)
			buttons = append(buttons, slack.NewButtonBlockElement("belay"+strconv.Itoa(i), b.Data, label).WithStyle(slack.Style(b.Style)))
		}
		text := &slack.TextBlockObject{Type: slack.MarkdownType, Text: c.Text, Verbatim: true}
		blocks = []slack.Block{slack.NewSectionBlock(text, nil, nil, slack.SectionBlockOptionExpand(true)), slack.NewActionBlock("", buttons...)}
	}
	return []slack.MsgOption{slack.MsgOptionText(c.Text, false), slack.MsgOptionParse(false), slack.MsgOptionBlocks(blocks...)}
}

// Upload implements [chat.Platform]. A file can carry no metadata, so its title ends with a mark made from the key.
func (p *Platform) Upload(ctx context.Context, to chat.Place, once chat.Once, f chat.File) error {
	if len(f.Data) == 0 {
		return fmt.Errorf("%w: Slack takes no empty file", chat.ErrRejected)
	}
	sum := sha256.Sum256([]byte(once.Key))
	mark := fmt.Sprintf(" (%x)", sum[:4])
	name := cmp.Or(f.Name, "file")
	id, err := p.findSent(ctx, to, once, func(m message) bool {
		return strings.HasSuffix(gjson.GetBytes(m.Files, "0.title").String(), mark)
	})
	if id != "" || err != nil {
		return err
	}
	_, err = p.api.UploadFileContext(ctx, slack.UploadFileParameters{
		Channel:         to.Chat,
		ThreadTimestamp: to.Thread,
		Filename:        name,
		Title:           name + mark,
		FileSize:        len(f.Data),
		Reader:          bytes.NewReader(f.Data),
	})
	if is(err, "missing_scope") || is(err, closedCodes...) { // The place may still be good for text.
		return fmt.Errorf("%w: %w", chat.ErrRejected, p.inDoubt(err))
	}
	return p.methodFailure(err)
}

// findSent returns the id of the bot's message that an earlier call with this key made, if any.
func (p *Platform) findSent(
	ctx context.Context, in chat.Place, once chat.Once, matches func(message) bool,
) (string, error) {
	if once.Since.IsZero() {
		return "", nil
	}
	me, err := p.whoAmI(ctx)
	if err != nil {
		return "", err
	}
	oldest := cmp.Or(once.After, timestamp(once.Since.Add(-chatio.ClockMargin)))
	for cursor := ""; ; {
		page, next, err := p.page(ctx, in, oldest, cursor)
		for _, m := range page {
			if m.User == me.UserID && matches(m) {
				return m.ID, nil
			}
		}
		cursor = next
		if err != nil || cursor == "" {
			return "", err
		}
	}
}

// OpenThread implements [chat.Platform]. Any message is the root of a thread.
func (p *Platform) OpenThread(
	ctx context.Context, chatID, root, title string, once chat.Once,
) (_ chat.Place, err error) {
	if root == "" {
		text := renderLine([]markup.Span{{Text: cmp.Or(strings.Join(strings.Fields(title), " "), "Session"), Bold: true}})
		if root, err = p.Post(ctx, chat.Place{Chat: chatID}, once, chat.Content{Text: text}); err != nil {
			return chat.Place{}, err
		}
	}
	return chat.Place{Chat: chatID, Thread: root}, nil
}

// Direct implements [chat.Platform].
func (p *Platform) Direct(ctx context.Context, account string) (chat.Place, error) {
	return p.directs.Get(account, time.Hour, func() (chat.Place, error) {
		channel, _, _, err := p.api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{account}})
		if err != nil {
			return chat.Place{}, p.methodFailure(err)
		}
		return chat.Place{Chat: channel.ID}, nil
	})
}

// Typing implements [chat.Typist]. Slack has a status only for threads.
func (p *Platform) Typing(ctx context.Context, in chat.Place, on bool) error {
	if in.Thread == "" {
		return nil
	}
	status := slack.AssistantThreadsSetStatusParameters{ChannelID: in.Chat, ThreadTS: in.Thread}
	if on {
		status.Status = "is working…"
	}
	return p.methodFailure(p.api.SetAssistantThreadsStatusContext(ctx, status))
}
