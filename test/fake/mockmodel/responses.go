package mockmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"strings"
)

// responses is OpenAI's Responses API.
type responses struct{}

type responsesItem struct {
	Type, Role      string
	Content, Output content
}

// responsesInput takes a string for one message from the user.
type responsesInput []responsesItem

func (in *responsesInput) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]responsesItem)(in))
	}
	*in = responsesInput{{Role: "user"}}
	return json.Unmarshal(data, &(*in)[0].Content)
}

func (responses) parse(r *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Tools               []struct{ Name, Type string }
		Input               responsesInput
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	if body.Model == "" || len(body.Input) == 0 {
		return errors.New("model and input are required")
	}
	r.Model, r.Stream = body.Model, body.Stream
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, cmp.Or(tool.Name, tool.Type))
	}
	r.add("system", body.Instructions)
	for _, item := range body.Input {
		if strings.HasSuffix(item.Type, "_call_output") {
			r.add("tool", item.Output.text())
		} else if item.Role != "" {
			r.add(item.Role, item.Content.text())
		}
	}
	return nil
}

func (f responses) stream(out *stream, reply Reply) {
	event := func(name string, body object) {
		body["sequence_number"] = out.count
		out.event("response."+name, body)
	}
	event("created", object{"response": f.response(out.request, "in_progress", []object{})})
	for i, item := range f.items(out.request, reply) {
		within := func(name string, body object) {
			body["output_index"], body["item_id"] = i, item["id"]
			event(name, body)
		}
		added := func(emptied object) {
			begun := maps.Clone(item)
			maps.Copy(begun, emptied)
			begun["status"] = "in_progress"
			event("output_item.added", object{"output_index": i, "item": begun})
		}
		switch item["type"] {
		case "reasoning":
			added(object{"summary": []object{}})
			within("reasoning_summary_part.added", object{"summary_index": 0, "part": object{"type": "summary_text", "text": ""}})
			out.pieces(reply.Think, func(text string) {
				within("reasoning_summary_text.delta", object{"summary_index": 0, "delta": text})
			})
		case "message":
			added(object{"content": []object{}})
			within("content_part.added", object{"content_index": 0, "part": f.text("")})
			out.pieces(reply.Text, func(text string) { within("output_text.delta", object{"content_index": 0, "delta": text}) })
			interrupt(out.ctx, reply)
		default:
			interrupt(out.ctx, reply)
			added(nil)
		}
		event("output_item.done", object{"output_index": i, "item": item})
	}
	interrupt(out.ctx, reply)
	response := f.whole(out.request, reply)
	switch {
	case reply.Abrupt:
	case reply.Fail != "":
		response["status"] = "failed"
		response["error"] = object{"code": reply.Fail, "message": reply.failText()}
		event("failed", object{"response": response})
	case reply.Truncated || reply.Finish != "":
		response["status"] = "incomplete"
		response["incomplete_details"] = object{"reason": cmp.Or(reply.Finish, "max_output_tokens")}
		event("incomplete", object{"response": response})
	default:
		event("completed", object{"response": response})
	}
}

func (f responses) whole(r Request, reply Reply) object {
	body := f.response(r, "completed", f.items(r, reply))
	body["usage"] = object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	return body
}

func (responses) response(r Request, status string, output []object) object {
	return object{"id": r.id("resp"), "object": "response", "created_at": 1, "model": r.Model, "status": status, "output": output}
}

func (responses) text(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (f responses) items(r Request, reply Reply) []object {
	items := []object{}
	if len(reply.Think) > 0 {
		summary := []object{{"type": "summary_text", "text": join(reply.Think)}}
		item := object{"type": "reasoning", "id": r.id("rs"), "summary": summary}
		if r.vendor.encrypts && r.includes("reasoning.encrypted_content") {
			item["encrypted_content"] = r.encrypted()
		}
		items = append(items, item)
	}
	if len(reply.Text) > 0 {
		item := object{"type": "message", "id": r.id("msg"), "role": "assistant", "status": "completed"}
		item["content"] = []object{f.text(join(reply.Text))}
		if r.vendor.encrypts && len(reply.Calls) > 0 {
			item["phase"] = "commentary"
		} else if r.vendor.encrypts {
			item["phase"] = "final_answer"
		}
		items = append(items, item)
	}
	for i, call := range reply.Calls {
		item := object{"id": "fc_" + r.callID(i), "name": call.Name, "status": "completed"}
		item["call_id"] = cmp.Or(call.ID, r.callID(i))
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
		if call.Input != "" {
			item["type"], item["input"] = "custom_tool_call", call.Input
		} else {
			item["type"], item["arguments"] = "function_call", cmp.Or(call.Raw, encode(call.args()))
		}
		items = append(items, item)
	}
	return items
}

func (responses) failure(status int, message string) object { return chat{}.failure(status, message) }
