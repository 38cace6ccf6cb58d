package slack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/lazy"
)

var (
	reference = lazy.Regexp(`<[^<>]+>`)
	unescape  = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace
)

// typed undoes what Slack does to text: it wraps mentions and addresses, and
// escapes three characters. A mention of the user me is taken out.
func (p *Platform) typed(ctx context.Context, text, me string) (_ string, mentioned bool) {
	text = reference().ReplaceAllStringFunc(text, func(ref string) string {
		target, label, _ := strings.Cut(ref[1:len(ref)-1], "|")
		madeBySlack := []string{label, "http://" + label, "mailto:" + label, "tel:" + label}
		switch {
		case target == "@"+me:
			mentioned = true
			return ""
		case strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
			if label == "" {
				label = escape(p.name(ctx, target))
			}
			return target[:1] + label
		case strings.HasPrefix(target, "!"):
			return cmp.Or(label, "@"+target[1:])
		case slices.Contains(madeBySlack, target):
			return label // main.py becomes <http://main.py|main.py>
		}
		return chatio.Link(label, target)
	})
	return strings.TrimSpace(unescape(text)), mentioned
}

// mrkdwn is [Platform.typed] for someone else's words, in which a mention of the bot calls nobody.
func (p *Platform) mrkdwn(ctx context.Context, text string) string {
	text, _ = p.typed(ctx, text, "")
	return text
}

// nameWait bounds a look-up, since a message must be acknowledged within three seconds.
const nameWait = time.Second

// name is what people see for "@USER" or "#CHANNEL". It is the id if Slack will not say.
func (p *Platform) name(ctx context.Context, ref string) string {
	ctx, cancel := context.WithTimeout(ctx, nameWait)
	defer cancel()
	id := ref[1:]
	name, _ := p.names.Get(ref, time.Hour, func() (string, error) {
		name, err := p.lookUpName(ctx, ref)
		if _, refused := errors.AsType[slack.SlackErrorResponse](err); refused {
			return "", nil // asking again would not help
		}
		return name, err
	})
	return cmp.Or(name, id)
}

func (p *Platform) lookUpName(ctx context.Context, ref string) (string, error) {
	if ref[0] == '#' {
		channel, err := p.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: ref[1:]})
		if err != nil {
			return "", err
		}
		return channel.Name, nil
	}
	user, err := p.api.GetUserInfoContext(ctx, ref[1:])
	if err != nil {
		return "", err
	}
	return cmp.Or(user.Profile.DisplayName, user.RealName, user.Name), nil
}

// textFields hold the words of blocks and their elements, in the order that they are shown.
var textFields = strings.Fields(`title subtitle label text body description details output caption alt_text
	fields elements blocks child_blocks tasks`)

// flatten writes blocks as Markdown. It reads any type by its fields, so one that is new still gives its text.
func (p *Platform) flatten(ctx context.Context, node gjson.Result) string {
	if node.IsArray() {
		return chatio.Join("\n", p.flattenEach(ctx, node)...)
	}
	if !node.IsObject() {
		return node.String()
	}
	field := func(path string) string { return node.Get(path).String() }
	inline := func() string { return strings.Join(p.flattenEach(ctx, node.Get("elements")), "") }
	switch field("type") {
	case "mrkdwn":
		return p.mrkdwn(ctx, field("text"))
	case "text":
		return field("text")
	case "user":
		return "@" + p.name(ctx, "@"+field("user_id"))
	case "channel":
		return "#" + p.name(ctx, "#"+field("channel_id"))
	case "usergroup", "broadcast":
		return "@" + field("usergroup_id") + field("range")
	case "emoji":
		return ":" + field("name") + ":"
	case "rich_text_section":
		return inline()
	case "rich_text_quote":
		return chatio.Quoted(inline())
	case "rich_text_preformatted":
		return chatio.Fenced("", inline())
	case "rich_text_list":
		marker := strings.Repeat("  ", int(min(node.Get("indent").Uint(), 8))) + "- "
		return marker + strings.Join(p.flattenEach(ctx, node.Get("elements")), "\n"+marker)
	}
	var parts []string
	for _, name := range textFields {
		parts = append(parts, p.flatten(ctx, node.Get(name)))
	}
	var rows [][]string
	for _, row := range node.Get("rows").Array() {
		rows = append(rows, p.flattenEach(ctx, row))
	}
	text := chatio.Link(chatio.Join("\n", append(parts, chatio.Table(rows))...), field("url"))
	if node.Get("value").Type == gjson.Number {
		return cmp.Or(text, field("value"))
	}
	return cmp.Or(text, field("fallback"))
}

func (p *Platform) flattenEach(ctx context.Context, list gjson.Result) (texts []string) {
	for _, item := range list.Array() {
		texts = append(texts, p.flatten(ctx, item))
	}
	return texts
}
