package mockmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
)

// chat is OpenAI's chat completions.
type chat struct{}

func (chat) parse(r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		Tools    []struct{ Function struct{ Name string } }
		Messages []message
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	if body.Model == "" || len(body.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	r.Model, r.Stream = body.Model, body.Stream
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, m := range body.Messages {
		r.add(m.Role, m.Content.text())
	}
	return cmp.Or(checkNames(r.Tools), checkChat(body.Messages))
}

func (c chat) stream(out *stream, reply Reply) {
	r := out.request
	delta := func(delta object) {
		out.data(c.envelope(r, "chat.completion.chunk", object{"delta": delta, "finish_reason": nil}))
	}
	out.send(": a comment, as servers send while a model loads")
	delta(object{"role": "assistant"})
	if r.vendor.routes {
		detail := func(field, value string) []object {
			return []object{{"type": "reasoning.text", "index": 0, field: value}}
		}
		out.pieces(reply.Think, func(text string) {
			delta(object{"reasoning": text, "reasoning_details": detail("text", text)})
		})
		delta(object{"reasoning_details": detail("signature", digest(join(reply.Think)))})
	} else {
		out.pieces(reply.Think, func(text string) { delta(object{"reasoning_content": text}) })
	}
	out.pieces(reply.Text, func(text string) { delta(object{"content": text}) })
	interrupt(out.ctx, reply)
	if reply.Fail != "" {
		out.data(object{"error": object{"type": "server_error", "code": reply.Fail, "message": reply.failText()}})
	}
	if reply.Abrupt || reply.Fail != "" {
		return
	}
	for i, call := range c.calls(r, reply) {
		halves := reply.Calls[i].halves()
		call["function"].(object)["arguments"] = halves[0]
		delta(object{"tool_calls": []object{call}})
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": halves[1]}}}})
	}
	out.data(c.last(r, reply, "chat.completion.chunk", object{"delta": object{}}))
	out.send("data: [DONE]")
}

func (c chat) whole(r Request, reply Reply) object {
	return c.last(r, reply, "chat.completion", object{"message": object{
		"role": "assistant", "content": join(reply.Text), "reasoning_content": join(reply.Think), "tool_calls": c.calls(r, reply),
	}})
}

func (chat) envelope(r Request, kind string, choice object) object {
	choice["index"] = 0
	return object{"id": r.id("chatcmpl"), "object": kind, "created": 1, "model": r.Model, "choices": []object{choice}}
}

func (c chat) last(r Request, reply Reply, kind string, choice object) object {
	if choice["finish_reason"] = "stop"; reply.Truncated {
		choice["finish_reason"] = "length"
	} else if len(reply.Calls) > 0 {
		choice["finish_reason"] = "tool_calls"
	}
	if reply.Finish != "" {
		choice["finish_reason"] = reply.Finish
	}
	body := c.envelope(r, kind, choice)
	body["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	return body
}

func (chat) calls(r Request, reply Reply) (calls []object) {
	for i, call := range reply.Calls {
		calls = append(calls, object{
			"index": i, "id": cmp.Or(call.ID, r.callID(i)), "type": "function",
			"function": object{"name": call.Name, "arguments": encode(call.args())},
		})
	}
	if r.vendor.signsCalls && len(calls) > 0 {
		calls[0]["extra_content"] = object{"google": object{"thought_signature": r.callSignature()}}
	}
	return calls
}

func (chat) failure(status int, message string) object {
	kind, code := "invalid_request_error", any(nil)
	switch {
	case status == http.StatusUnauthorized:
		code = "invalid_api_key"
	case status == http.StatusTooManyRequests:
		kind, code = "requests", "rate_limit_exceeded"
	case status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return object{"error": object{"type": kind, "code": code, "message": message}}
}
