package telegram

import (
	"cmp"
	"context"
	"io"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/edges/chatio"
)

// content is the text and files of a message.
type content struct {
	text  string
	files []chat.Attachment
	// mentioned says that the text named the bot, and forOtherBot that it is a command for another.
	mentioned, forOtherBot bool

	platform *Platform
	// botName is the username to take out of the text, or empty to leave the text whole.
	botName string
}

func (l *listener) content(m message, botName string) content {
	c := content{platform: l.Platform, botName: botName}
	c.text = strings.TrimSpace(chatio.Join("\n\n",
		c.formatted(m.str("text"), m.Get("entities").Array()),
		c.formatted(m.str("caption"), m.Get("caption_entities").Array()),
		c.blocks(m.Get("rich_message.blocks")),
	))
	c.addFiles(m.Result)
	return c
}

// formatted writes a text's entities as Markdown, where they change its meaning:
// a quoted or struck "yes" is no answer. Entities count in UTF-16, and may nest.
func (c *content) formatted(text string, entities []gjson.Result) string {
	units := utf16.Encode([]rune(text))
	before := map[int]string{} // what goes in front of a unit
	after := map[int]string{}  // and behind the one before it
	dropped := make([]bool, len(units))
	for _, e := range entities {
		from := int(e.Get("offset").Int())
		to := from + int(e.Get("length").Int())
		if from < 0 || to <= from || to > len(units) {
			continue
		}
		opening, closing := markers(e)
		before[from] += opening
		after[to] = closing + after[to]
		switch e.Get("type").String() {
		case "blockquote", "expandable_blockquote":
			for i := from; i < to-1; i++ {
				if units[i] == '\n' {
					before[i+1] += "> "
				}
			}
		case "mention", "bot_command":
			kept := c.withoutBot(string(utf16.Decode(units[from:to])), from == 0)
			for i := from + markup.UTF16(kept); i < to; i++ {
				dropped[i] = true
			}
		}
	}
	var out []uint16
	for i := range len(units) + 1 {
		out = append(out, utf16.Encode([]rune(after[i]+before[i]))...)
		if i < len(units) && !dropped[i] {
			out = append(out, units[i])
		}
	}
	return string(utf16.Decode(out))
}

// markers go round an entity, or round a piece of rich text of the same type.
func markers(e gjson.Result) (opening, closing string) {
	switch e.Get("type").String() {
	case "text_link":
		return "", " (" + e.Get("url").String() + ")"
	case "code":
		return "`", "`"
	case "pre":
		return "```" + e.Get("language").String() + "\n", "\n```"
	case "strikethrough":
		return "~~", "~~"
	case "blockquote", "expandable_blockquote":
		return "> ", ""
	}
	return "", ""
}

// withoutBot takes the bot's name off a mention or a command.
func (c *content) withoutBot(word string, first bool) string {
	command, username, named := strings.Cut(word, "@")
	switch {
	case !named || c.botName == "":
	case strings.EqualFold(username, c.botName):
		c.mentioned = true
		return command
	case command != "" && first:
		c.forOtherBot = true
	}
	return word
}

// fileKinds are the fields that hold a file, with what to assume if it has no name or type.
var fileKinds = []struct{ field, name, mediaType string }{
	{"photo", "photo.jpg", "image/jpeg"},
	{"live_photo.photo", "photo.jpg", "image/jpeg"},
	{"animation", "animation.mp4", "video/mp4"},
	{"document", "file", "application/octet-stream"},
	{"audio", "audio.mp3", "audio/mpeg"},
	{"voice", "voice.ogg", "audio/ogg"},
	{"voice_note", "voice.ogg", "audio/ogg"},
	{"video", "video.mp4", "video/mp4"},
	{"video_note", "video.mp4", "video/mp4"},
}

// addFiles adds the file of a message or of a block, once: an animation is given as a document too.
func (c *content) addFiles(holder gjson.Result) {
	for _, kind := range fileKinds {
		sizes := holder.Get(kind.field).Array() // they ascend
		if len(sizes) == 0 {
			continue
		}
		f := sizes[len(sizes)-1]
		id := f.Get("file_id").String()
		platform := c.platform
		c.files = append(c.files, chat.Attachment{
			Name:      cmp.Or(f.Get("file_name").String(), kind.name),
			MediaType: cmp.Or(f.Get("mime_type").String(), kind.mediaType),
			Size:      f.Get("file_size").Int(),
			Voice:     strings.HasPrefix(kind.field, "voice"),
			Ref:       id,
			Open:      func(ctx context.Context) (io.ReadCloser, error) { return platform.Fetch(ctx, id) },
		})
		return
	}
}
