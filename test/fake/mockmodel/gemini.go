package mockmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strings"
)

// gemini is Google's generateContent API.
type gemini struct{}

type geminiContent struct {
	Role  string
	Parts []struct {
		Text             string
		FunctionResponse *struct{ Response json.RawMessage }
	}
}

func (gemini) parse(r *Request) error {
	var body struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	if len(body.Contents) == 0 {
		return errors.New("contents is required")
	}
	model, method, _ := strings.Cut(path.Base(r.Path), ":")
	r.Model, r.Stream = model, method == "streamGenerateContent"
	for _, tool := range body.Tools {
		for _, function := range tool.FunctionDeclarations {
			r.Tools = append(r.Tools, function.Name)
		}
	}
	for _, part := range body.SystemInstruction.Parts {
		r.add("system", part.Text)
	}
	for _, c := range body.Contents {
		for _, part := range c.Parts {
			switch {
			case part.FunctionResponse != nil:
				r.add("tool", string(part.FunctionResponse.Response))
			case c.Role == "model":
				r.add("assistant", part.Text)
			default:
				r.add("user", part.Text)
			}
		}
	}
	return nil
}

func (g gemini) stream(out *stream, reply Reply) {
	send := func(part object) {
		out.data(object{"candidates": []object{{"index": 0, "content": object{"role": "model", "parts": []object{part}}}}})
	}
	if len(reply.Think) > 0 {
		// Gemini sends a thought whole, under a subject in bold.
		send(object{"thought": true, "text": "**Plan** " + join(reply.Think)})
	}
	out.pieces(reply.Text, func(text string) { send(object{"text": text}) })
	interrupt(out.ctx, reply)
	switch {
	case reply.Abrupt:
	case reply.Fail != "":
		out.data(g.failure(http.StatusInternalServerError, failText))
	default:
		out.data(g.whole(out.request, Reply{Calls: reply.Calls, Truncated: reply.Truncated, Finish: reply.Finish}))
	}
}

func (gemini) whole(r Request, reply Reply) object {
	var parts []object
	if len(reply.Think) > 0 {
		parts = append(parts, object{"thought": true, "text": join(reply.Think)})
	}
	if len(reply.Text) > 0 || len(reply.Calls) == 0 {
		parts = append(parts, object{"text": join(reply.Text)})
	}
	for _, call := range reply.Calls {
		parts = append(parts, object{"functionCall": object{"name": call.Name, "args": call.args()}})
	}
	finish := cmp.Or(reply.Finish, "STOP")
	if reply.Truncated {
		finish = "MAX_TOKENS"
	}
	return object{
		"responseId": r.id("resp"), "modelVersion": r.Model,
		"candidates":    []object{{"index": 0, "content": object{"role": "model", "parts": parts}, "finishReason": finish}},
		"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens},
	}
}

func (gemini) failure(status int, message string) object {
	name := map[int]string{
		http.StatusBadRequest:      "INVALID_ARGUMENT",
		http.StatusUnauthorized:    "UNAUTHENTICATED",
		http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
	}[status]
	return object{"error": object{"code": status, "status": cmp.Or(name, "INTERNAL"), "message": message}}
}
