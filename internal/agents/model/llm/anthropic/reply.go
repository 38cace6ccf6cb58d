package anthropic

import (
	"cmp"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go"

	"github.com/belay/belay/internal/agents/model/llm"
)

// decoder makes a reply of a stream's events.
type decoder struct {
	emit    func(llm.Block) error
	binding string // goes before each signature

	reply    llm.Reply
	block    sdk.ContentBlockStartEventContentBlockUnion
	held     strings.Builder // the open block's signature or arguments
	bytes    int
	finished bool
}

func (d *decoder) event(e sdk.MessageStreamEventUnion) error {
	if d.bytes > llm.MaxArguments {
		return llm.ErrTooLong
	}
	switch e.Type {
	case "message_start":
		u := e.Message.Usage
		d.count(u.InputTokens, u.OutputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens)
	case "content_block_start":
		d.block = e.ContentBlock
		d.bytes += 1 << 10
		d.held.Reset()
	case "content_block_delta":
		piece := e.Delta.PartialJSON + e.Delta.Signature
		d.held.WriteString(piece)
		d.bytes += len(piece)
		if e.Delta.Text != "" {
			return d.emit(llm.Block{Text: e.Delta.Text})
		}
		if e.Delta.Thinking != "" {
			return d.emit(llm.Block{Kind: llm.Thought, Text: e.Delta.Thinking})
		}
	case "content_block_stop":
		return d.endBlock()
	case "message_delta":
		u := e.Usage
		d.count(u.InputTokens, u.OutputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens)
		d.stop(string(e.Delta.StopReason))
	case "message_stop":
		d.finished = true
	}
	return nil
}

// count takes totals, of which any may be missing.
func (d *decoder) count(input, output, cacheRead, cacheWrite int64) {
	had := d.reply.Usage
	d.reply.Usage = llm.Usage{
		Input: cmp.Or(input, had.Input), Output: cmp.Or(output, had.Output),
		CacheRead: cmp.Or(cacheRead, had.CacheRead), CacheWrite: cmp.Or(cacheWrite, had.CacheWrite),
	}
}

func (d *decoder) endBlock() error {
	switch d.block.Type {
	case "thinking":
		return d.emit(llm.Block{Kind: llm.Thought, Signature: d.binding + signed + d.held.String()})
	case "redacted_thinking":
		return d.emit(llm.Block{Kind: llm.Thought, Signature: d.binding + redacted + d.block.Data})
	case "tool_use":
		call := llm.Block{Kind: llm.Call, ID: d.block.ID, Name: d.block.Name, Text: d.held.String()}
		d.reply.Calls = append(d.reply.Calls, call)
	}
	return nil
}

func (d *decoder) stop(reason string) {
	switch reason {
	case "", "end_turn", "tool_use", "stop_sequence":
	case "max_tokens", "model_context_window_exceeded":
		d.reply.Truncated = true
	case "refusal":
		d.reply.Refused = true
	default:
		d.reply.UnknownFinish = reason
	}
}
