package telegram

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/edges/chatio"
)

// blocks flattens a rich message to Markdown.
func (c *content) blocks(list gjson.Result) string {
	var parts []string
	for _, b := range list.Array() {
		parts = append(parts, c.block(b))
	}
	return chatio.Join("\n\n", parts...)
}

// block reads any type by its fields, so one that is new still gives its text.
func (c *content) block(b gjson.Result) string {
	c.addFiles(b)
	text := chatio.Join("\n\n",
		c.inline(b.Get("summary")),
		c.inline(b.Get("text")),
		b.Get("expression").String(),
		c.blocks(b.Get("blocks")),
		c.inline(b.Get("credit")),
	)
	switch b.Get("type").String() {
	case "heading":
		text = strings.Repeat("#", min(max(int(b.Get("size").Int()), 1), 6)) + " " + text
	case "pre":
		text = chatio.Fenced(b.Get("language").String(), text)
	case "blockquote", "expandable_blockquote", "pullquote":
		text = chatio.Quoted(text)
	case "divider":
		text = "---"
	case "list":
		text = c.list(b.Get("items"))
	case "table":
		text = c.table(b.Get("cells"))
	case "map":
		text = location(b.Get("location"))
	case "buttons":
		for _, button := range b.Get("buttons").Array() {
			text += "[" + c.inline(button) + "]"
		}
	}
	return chatio.Join("\n", text, c.inline(b.Get("caption")))
}

func (c *content) list(items gjson.Result) string {
	var lines []string
	for _, item := range items.Array() {
		marker := "- "
		if value := item.Get("value"); value.Exists() {
			marker = value.String() + ". "
		}
		if item.Get("has_checkbox").Bool() {
			marker += checkbox(item.Get("is_checked").Bool())
		}
		lines = append(lines, marker+strings.ReplaceAll(c.blocks(item.Get("blocks")), "\n", "\n  "))
	}
	return strings.Join(lines, "\n")
}

func (c *content) table(cells gjson.Result) string {
	var rows [][]string
	for _, row := range cells.Array() {
		var texts []string
		for _, cell := range row.Array() {
			texts = append(texts, c.inline(cell))
		}
		rows = append(rows, texts)
	}
	return chatio.Table(rows)
}

// inline flattens rich text, which is a string, a list, or an object round more of it.
func (c *content) inline(t gjson.Result) string {
	if t.IsArray() {
		var b strings.Builder
		for _, part := range t.Array() {
			b.WriteString(c.inline(part))
		}
		return b.String()
	}
	if !t.IsObject() {
		return t.String()
	}
	text := c.inline(t.Get("text")) + c.inline(t.Get("button")) + t.Get("expression").String() + t.Get("alternative_text").String()
	if kind := t.Get("type").String(); kind == "mention" || kind == "bot_command" {
		text = c.withoutBot(text, false)
	}
	opening, closing := markers(t)
	return opening + chatio.Link(text, t.Get("url").String()) + closing
}
