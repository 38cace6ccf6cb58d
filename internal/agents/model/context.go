package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
	"github.com/belay/belay/internal/agents/model/tools"
)

// What the model is told in Belay's own words.
const (
	summaryLead = "[A summary of the conversation before this point]\n"
	elided      = "[This result was removed to make room. Make the call again if you need it.]"
	withheld    = "[The model's server would not take this result. The call was made. Do not repeat it unchanged.]"
	unknown     = "The outcome of this call is unknown: the turn was cut off, so it may have run wholly, partly or not at all. " +
		"Check before you repeat it."
)

var endings = map[events.Outcome]string{
	events.Cancelled: "[That turn was stopped before it finished.]",
	events.Failed:    "[That turn failed before it finished.]",
	events.Discarded: "[That turn was cut off before it finished.]",
}

// conversation makes valid messages of any turns, however they ended and
// whichever agent took them.
type conversation struct {
	model, server string
	noThoughts    bool

	messages []llm.Message
	files    map[string]events.Attachment // by the ID of the block that stands for each
	callIDs  map[string]bool

	// Of the turn being read: input that has had no reply, and the reply under way.
	input, reply, results []llm.Block
}

func (c *conversation) add(assistant bool, blocks ...llm.Block) {
	if n := len(c.messages); n > 0 && c.messages[n-1].Assistant == assistant {
		c.messages[n-1].Blocks = append(c.messages[n-1].Blocks, blocks...)
	} else if len(blocks) > 0 {
		c.messages = append(c.messages, llm.Message{Assistant: assistant, Blocks: blocks})
	}
}

// endReply drops thoughts that led to nothing, which servers refuse.
func (c *conversation) endReply() {
	for len(c.reply) > 0 && isThought(c.reply[len(c.reply)-1]) {
		c.reply = c.reply[:len(c.reply)-1]
	}
	if len(c.reply) > 0 {
		c.add(false, c.input...)
		c.add(true, c.reply...)
		c.add(false, c.results...)
		c.input = nil
	}
	c.reply = nil
	c.results = nil
}

func isThought(b llm.Block) bool { return b.Kind == llm.Thought }

func (c *conversation) prompt(p events.Prompt) {
	c.endReply()
	for _, a := range p.Attachments {
		key := digest(a)
		c.files[key] = a
		c.input = append(c.input, llm.Block{Kind: unread, ID: key})
	}
	if strings.TrimSpace(p.Text) != "" {
		c.input = append(c.input, llm.Block{Text: p.Text})
	} else if len(c.input) == 0 {
		c.input = append(c.input, llm.Block{Text: "[An empty message]"})
	}
}

func (c *conversation) turn(turn events.Turn) {
	if turn.Summary != "" {
		c.messages = []llm.Message{{Blocks: []llm.Block{{Text: summaryLead + turn.Summary}}}}
	}
	if turn.Admission.Kind == events.KindCompress || turn.Outcome == events.Refused {
		return
	}
	c.prompt(turn.Admission.Prompt)
	ending := endings[turn.Outcome]
	thought := ""
	for _, part := range turn.Parts {
		switch {
		case part.Replaced:
		case part.Kind == events.PartThought:
			thought += part.Text
		case part.Kind == events.PartText && strings.TrimSpace(part.Text) != "":
			if len(c.results) > 0 {
				c.endReply()
			}
			c.reply = append(c.reply, llm.Block{Text: part.Text})
		case part.Tool != nil:
			c.call(*part.Tool, part.Text)
		case part.Steer != nil:
			c.prompt(part.Steer.Prompt)
		case part.Kind == events.PartMemo:
			m := memoOf(part)
			c.note(m, thought)
			if m.Is == memoRejected {
				ending = ""
			}
			thought = ""
		}
	}
	c.endReply()
	c.add(false, c.input...)
	c.input = nil
	if ending != "" {
		c.add(false, llm.Block{Text: ending})
	}
}

func (c *conversation) note(m memo, thought string) {
	switch m.Is {
	case memoSigned:
		if m.Model == c.model && !c.noThoughts {
			c.reply = append(c.reply, llm.Block{Kind: llm.Thought, Text: thought, Signature: m.Signature})
		}
	case memoRound:
		c.endReply()
	case memoVoid:
		c.reply = nil
		c.results = nil
	case memoRejected:
		c.input = nil
		c.reply = nil
	case memoAdapted:
		if m.Model == c.model && m.Server == c.server {
			c.adapt(m.Change)
		}
	case memoElided:
		for _, message := range c.messages[:max(len(c.messages)-1, 0)] {
			for i, b := range message.Blocks {
				if b.Kind == llm.Result && len(b.Text) > len(elided) {
					message.Blocks[i].Text = elided
				}
			}
		}
	}
}

// adapt applies a change to what has been read so far.
func (c *conversation) adapt(kind change) {
	hideImages := func(blocks []llm.Block) {
		for i, b := range blocks {
			blocks[i].Failed = b.Failed || b.Kind == unread
		}
	}
	for i, message := range c.messages {
		switch kind {
		case dropThoughts:
			c.messages[i].Blocks = slices.DeleteFunc(message.Blocks, isThought)
		case dropOldImages, dropImages:
			hideImages(message.Blocks)
		}
	}
	if kind == dropImages {
		hideImages(c.input)
	}
}

// call relies on this driver giving an output to every call that it ends. One
// that failed with none was closed by the actor, which could not know what it did.
func (c *conversation) call(tool events.Tool, streamed string) {
	var args map[string]json.RawMessage
	if json.Unmarshal([]byte(tool.Input), &args) != nil || args == nil {
		tool.Input = "{}"
	}
	for !validID().MatchString(tool.ID) || c.callIDs[tool.ID] { // Other agents' ids may be anything.
		tool.ID = digest(fmt.Sprint(tool.ID, len(c.callIDs)))[:9]
	}
	c.callIDs[tool.ID] = true
	result := llm.Block{Kind: llm.Result, ID: tool.ID, Text: tool.Output, Failed: tool.Status != events.ToolCompleted}
	switch {
	case tool.Output != "":
	case !result.Failed:
		result.Text = cmp.Or(strings.TrimSpace(streamed), "(no output)")
	case streamed != "":
		result.Text = unknown + "\nIts output until then:\n" + streamed
	default:
		result.Text = unknown
	}
	c.reply = append(c.reply, llm.Block{Kind: llm.Call, ID: tool.ID, Name: tools.SafeName(tool.Name), Text: tool.Input})
	c.results = append(c.results, result)
}
