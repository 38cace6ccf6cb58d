package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/belay/belay/internal/agents/model/llm"
)

// thoughtFields are where compatible servers put reasoning. A thought's
// signature is its field's name, so that it goes back the way it came.
var thoughtFields = []string{"reasoning_content", "reasoning"}

type chat struct{ service sdk.ChatCompletionService }

func newChat(server llm.Server) llm.Client {
	return &chat{sdk.NewChatCompletionService(options(server)...)}
}

func (c *chat) Stream(ctx context.Context, r llm.Request, emit func(llm.Block) error) (llm.Reply, error) {
	var response *http.Response
	if err := c.service.NewStreaming(ctx, chatParams(r), option.WithResponseInto(&response)).Err(); err != nil {
		return llm.Reply{}, err
	}
	d := chatDecoder{emit: emit, calls: map[int64]*call{}}
	err := llm.ReadEvents(response, d.chunk)
	if !d.finished || d.bytes > llm.MaxArguments {
		return d.reply, cmp.Or(err, llm.ErrCutShort)
	}
	return d.end()
}

type call struct {
	id, name string
	args     strings.Builder
	extra    json.RawMessage
}

type chatDecoder struct {
	emit     func(llm.Block) error
	reply    llm.Reply
	thinking string // the field of the thought that is open
	details  []detail
	calls    map[int64]*call
	order    []*call
	bytes    int
	finished bool
}

func (d *chatDecoder) sign() error {
	field := d.thinking
	d.thinking = ""
	if field == "" {
		return nil
	}
	return d.emit(llm.Block{Kind: llm.Thought, Signature: field})
}

func (d *chatDecoder) end() (llm.Reply, error) {
	kept := extras{Details: joinDetails(d.details), Calls: map[int]json.RawMessage{}}
	for i, c := range d.order {
		d.reply.Calls = append(d.reply.Calls, llm.Block{Kind: llm.Call, ID: c.id, Name: c.name, Text: c.args.String()})
		if c.extra != nil {
			kept.Calls[i] = c.extra
		}
	}
	if err := d.sign(); err != nil || len(d.order) == 0 || len(kept.Details)+len(kept.Calls) == 0 {
		return d.reply, err
	}
	return d.reply, d.emit(kept.block())
}

func (d *chatDecoder) chunk(chunk sdk.ChatCompletionChunk) error {
	if u := chunk.Usage; u.PromptTokens+u.CompletionTokens > 0 {
		cached := u.PromptTokensDetails.CachedTokens
		d.reply.Usage = llm.Usage{Input: u.PromptTokens - cached, CacheRead: cached, Output: u.CompletionTokens}
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	delta := chunk.Choices[0].Delta
	if err := d.think(delta); err != nil {
		return err
	}
	for _, piece := range delta.ToolCalls {
		d.addToCall(piece)
	}
	if d.bytes > llm.MaxArguments {
		return llm.ErrTooLong
	}
	if err := d.say(delta.Content + delta.Refusal); err != nil {
		return err
	}
	return d.finish(chunk.Choices[0].FinishReason)
}

func (d *chatDecoder) think(delta sdk.ChatCompletionChunkChoiceDelta) error {
	var details []detail
	if raw := delta.JSON.ExtraFields["reasoning_details"].Raw(); json.Unmarshal([]byte(raw), &details) == nil {
		d.details = append(d.details, details...)
		d.bytes += len(raw)
	}
	for _, field := range thoughtFields {
		var thought string
		if json.Unmarshal([]byte(delta.JSON.ExtraFields[field].Raw()), &thought) == nil && thought != "" {
			d.thinking = field
			return d.emit(llm.Block{Kind: llm.Thought, Text: thought}) // Some servers send both fields.
		}
	}
	return nil
}

func (d *chatDecoder) addToCall(piece sdk.ChatCompletionChunkChoiceDeltaToolCall) {
	// Some servers give every call the index 0, and tell them apart by id.
	c := d.calls[piece.Index]
	if c == nil || piece.ID != "" && piece.ID != c.id && piece.Function.Name != "" {
		c = &call{id: piece.ID}
		d.calls[piece.Index] = c
		d.order = append(d.order, c)
		d.bytes += 1 << 10
	}
	c.name = cmp.Or(c.name, piece.Function.Name)
	c.args.WriteString(piece.Function.Arguments)
	d.bytes += len(piece.Function.Arguments)
	if raw := piece.JSON.ExtraFields["extra_content"].Raw(); strings.HasPrefix(raw, "{") {
		c.extra = json.RawMessage(raw)
		d.bytes += len(raw)
	}
}

func (d *chatDecoder) say(text string) error {
	if text == "" {
		return nil
	}
	if err := d.sign(); err != nil {
		return err
	}
	return d.emit(llm.Block{Text: text})
}

func (d *chatDecoder) finish(reason string) error {
	switch reason {
	case "":
		return nil
	case "error", "abort", "insufficient_system_resource": // as OpenRouter, Mistral and DeepSeek report a failure
		return fmt.Errorf("the server gave up on the reply, with the finish reason %q", reason)
	case "stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence":
	case "length", "model_length":
		d.reply.Truncated = true
	case "content_filter":
		d.reply.Refused = true
	default:
		d.reply.UnknownFinish = reason
	}
	d.finished = true
	return nil
}
