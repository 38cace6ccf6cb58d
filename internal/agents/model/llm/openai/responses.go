package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/belay/belay/internal/agents/model/llm"
)

// What Responses wants back is stored as a thought's signature, after one of these.
const (
	itemTag  = "item:"  // a reasoning item, as JSON
	phaseTag = "phase:" // the phase of the text that follows
)

type responder struct{ service responses.ResponseService }

// NewResponses returns a client of the Responses API. It has the server store
// nothing, so the log stays the only memory.
func NewResponses(server llm.Server) llm.Client {
	return &responder{responses.NewResponseService(options(server)...)}
}

func (c *responder) Stream(ctx context.Context, r llm.Request, emit func(llm.Block) error) (llm.Reply, error) {
	var response *http.Response
	if err := c.service.NewStreaming(ctx, responseParams(r), option.WithResponseInto(&response)).Err(); err != nil {
		return llm.Reply{}, err
	}
	d := responseDecoder{emit: emit}
	err := llm.ReadEvents(response, d.event)
	if !d.finished {
		return d.reply, cmp.Or(err, llm.ErrCutShort)
	}
	return d.reply, nil
}

// responseEvent has the few fields that are read, of the SDK's union of fifty events.
type responseEvent struct {
	Type         string
	Delta        string
	SummaryIndex int `json:"summary_index"`
	Item         struct {
		reasoningItem
		Phase, Name, Arguments string
		CallID                 string `json:"call_id"`
	}
	Response struct {
		Usage      responses.ResponseUsage
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
	}
}

// reasoningItem has no id. With one, the server would look for the ids of the items after it.
type reasoningItem struct {
	Type      string            `json:"type"`
	Summary   []json.RawMessage `json:"summary"`
	Content   []json.RawMessage `json:"content,omitempty"`
	Encrypted string            `json:"encrypted_content,omitempty"`
}

type responseDecoder struct {
	emit     func(llm.Block) error
	reply    llm.Reply
	bytes    int
	finished bool
}

func (d *responseDecoder) event(e responseEvent) error {
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		return d.piece(llm.Text, e.Delta)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		return d.piece(llm.Thought, e.Delta)
	case "response.reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			return d.piece(llm.Thought, "\n\n")
		}
	case "response.output_item.added":
		if e.Item.Phase != "" {
			return d.emit(llm.Block{Kind: llm.Thought, Signature: phaseTag + e.Item.Phase})
		}
	case "response.output_item.done":
		return d.endItem(e)
	case "response.completed", "response.incomplete", "response.failed":
		return d.end(e)
	}
	return nil
}

func (d *responseDecoder) piece(kind llm.Kind, text string) error {
	if text == "" {
		return nil
	}
	return d.emit(llm.Block{Kind: kind, Text: text})
}

func (d *responseDecoder) endItem(e responseEvent) error {
	switch item := e.Item; {
	case item.Type == "function_call":
		d.bytes += 1<<10 + len(item.Arguments)
		if d.bytes > llm.MaxArguments {
			return llm.ErrTooLong
		}
		call := llm.Block{Kind: llm.Call, ID: item.CallID, Name: item.Name, Text: item.Arguments}
		d.reply.Calls = append(d.reply.Calls, call)
	case item.Type == "reasoning" && (item.Encrypted != "" || len(item.Content) > 0):
		if item.Summary == nil {
			item.Summary = []json.RawMessage{} // The field is required.
		}
		data, err := json.Marshal(item.reasoningItem)
		if err != nil {
			return err
		}
		return d.emit(llm.Block{Kind: llm.Thought, Signature: itemTag + string(data)})
	}
	return nil
}

func (d *responseDecoder) end(e responseEvent) error {
	u := e.Response.Usage
	cached := u.InputTokensDetails.CachedTokens
	d.reply.Usage = llm.Usage{Input: u.InputTokens - cached, CacheRead: cached, Output: u.OutputTokens}
	if e.Type == "response.failed" {
		return llm.ParseError(string(e.Response.Error))
	}
	switch reason := e.Response.Incomplete.Reason; {
	case reason == "max_output_tokens":
		d.reply.Truncated = true
	case reason == "content_filter":
		d.reply.Refused = true
	case e.Type == "response.incomplete":
		d.reply.UnknownFinish = cmp.Or(reason, "incomplete")
	}
	d.finished = true
	return nil
}
