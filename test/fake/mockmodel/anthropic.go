package mockmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
)

// anthropic is Anthropic's messages API.
type anthropic struct{}

const thoughtSignature = "c2lnbmVk"

func (anthropic) parse(r *Request) error {
	var body struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Stream    bool
		System    content
		Tools     []struct{ Name string }
		Messages  []message
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	if body.Model == "" || len(body.Messages) == 0 || body.MaxTokens < 1 {
		return errors.New("model, messages and max_tokens are required")
	}
	r.Model, r.Stream = body.Model, body.Stream
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	r.add("system", body.System.text())
	for _, m := range body.Messages {
		for _, b := range m.Content {
			if b.Type == "tool_result" {
				r.add("tool", b.Content.text())
			} else {
				r.add(m.Role, b.Text)
			}
		}
	}
	return cmp.Or(checkNames(r.Tools), checkAnthropic(body.Messages))
}

func (a anthropic) stream(out *stream, reply Reply) {
	index := 0
	delta := func(kind, field, value string) {
		out.event("content_block_delta", object{"index": index, "delta": object{"type": kind, field: value}})
	}
	block := func(empty object, fill func()) {
		out.event("content_block_start", object{"index": index, "content_block": empty})
		fill()
		out.event("content_block_stop", object{"index": index})
		index++
	}
	out.event("message_start", object{"message": a.message(out.request, []object{}, nil, 1)})
	if len(reply.Think) > 0 {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, func() {
			out.pieces(reply.Think, func(text string) { delta("thinking_delta", "thinking", text) })
			delta("signature_delta", "signature", out.request.sign(reply))
		})
	}
	if len(reply.Text) > 0 {
		block(object{"type": "text", "text": ""}, func() {
			out.pieces(reply.Text, func(text string) { delta("text_delta", "text", text) })
			interrupt(out.ctx, reply)
		})
	}
	interrupt(out.ctx, reply)
	if reply.Fail != "" {
		out.event("error", object{"error": object{"type": reply.Fail, "message": reply.failText()}})
	}
	if reply.Abrupt || reply.Fail != "" {
		return
	}
	for i, call := range reply.Calls {
		block(object{"type": "tool_use", "id": cmp.Or(call.ID, out.request.callID(i)), "name": call.Name, "input": object{}}, func() {
			for _, half := range call.halves() {
				delta("input_json_delta", "partial_json", half)
			}
		})
	}
	out.event("message_delta", object{"delta": object{"stop_reason": a.stop(reply)}, "usage": object{"output_tokens": OutputTokens}})
	out.event("message_stop", object{})
}

func (a anthropic) whole(r Request, reply Reply) object {
	blocks := []object{}
	if len(reply.Think) > 0 {
		blocks = append(blocks, object{"type": "thinking", "thinking": join(reply.Think), "signature": r.sign(reply)})
	}
	if len(reply.Text) > 0 {
		blocks = append(blocks, object{"type": "text", "text": join(reply.Text)})
	}
	for i, call := range reply.Calls {
		blocks = append(blocks, object{"type": "tool_use", "id": r.callID(i), "name": call.Name, "input": call.args()})
	}
	return a.message(r, blocks, a.stop(reply), OutputTokens)
}

func (anthropic) message(r Request, blocks []object, stop any, tokens int) object {
	return object{
		"id": r.id("msg"), "type": "message", "role": "assistant", "model": r.Model, "content": blocks, "stop_reason": stop,
		"usage": object{"input_tokens": InputTokens, "output_tokens": tokens, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0},
	}
}

func (anthropic) stop(reply Reply) string {
	if reply.Finish != "" {
		return reply.Finish
	}
	if reply.Truncated {
		return "max_tokens"
	}
	if len(reply.Calls) > 0 {
		return "tool_use"
	}
	return "end_turn"
}

func (anthropic) failure(status int, message string) object {
	kind := map[int]string{
		http.StatusBadRequest:      "invalid_request_error",
		http.StatusUnauthorized:    "authentication_error",
		http.StatusTooManyRequests: "rate_limit_error",
	}[status]
	return object{"type": "error", "error": object{"type": cmp.Or(kind, "api_error"), "message": message}}
}
