package mockmodel

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// GPT is one of OpenAI's reasoning models, at OpenAI or on Azure, in either API.
var GPT = Vendor{encrypts: true, Rules: []Rule{openAITools, newTokenLimit, pairedCalls, statelessReasoning}}

// NoReasoningWithTools is what GPT-5.6 adds to [GPT] in chat completions.
func NoReasoningWithTools(r Request) *Refusal {
	if r.API == Chat && len(r.Tools) > 0 && r.Get("reasoning_effort").Str != "none" {
		return badRequest("Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. "+
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'.", r.Model)
	}
	return nil
}

func newTokenLimit(r Request) *Refusal {
	if r.Get("max_tokens").Exists() {
		return badRequest("Unsupported parameter: 'max_tokens' is not supported with this model. " +
			"Use 'max_completion_tokens' instead.")
	}
	return nil
}

func openAITools(r Request) *Refusal {
	if len(r.Tools) > 128 {
		return badRequest("Invalid 'tools': array too long. Expected an array with maximum length 128, "+
			"but got an array with length %d instead.", len(r.Tools))
	}
	for i, tool := range r.Get("tools").Array() {
		if r.API == Chat {
			tool = tool.Get("function")
		}
		schema := tool.Get("parameters")
		switch {
		case hasAny(schema, "oneOf", "anyOf", "allOf", "enum", "not"):
			return badRequest("Invalid schema for function '%s': schema must have type 'object' and not have "+
				"'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.", r.Tools[i])
		case lacksItems(schema):
			return badRequest("Invalid schema for function '%s': array schema missing items.", r.Tools[i])
		case len(tool.Get("description").Str) > 1024:
			return badRequest("Invalid 'tools[%d].function.description': string too long. "+
				"Expected a string with maximum length 1024.", i)
		}
	}
	return nil
}

func lacksItems(schema gjson.Result) bool {
	lacks := schema.Get("type").Str == "array" && !schema.Get("items").Exists()
	schema.ForEach(func(_, value gjson.Result) bool {
		lacks = lacks || value.Type == gjson.JSON && lacksItems(value)
		return !lacks
	})
	return lacks
}

func pairedCalls(r Request) *Refusal {
	var calls ledger
	var err error
	for _, item := range r.Get("input").Array() {
		switch item.Get("type").Str {
		case "function_call":
			err = errors.Join(err, calls.call(item.Get("call_id").Str), checkNames([]string{item.Get("name").Str}))
		case "function_call_output":
			err = errors.Join(err, calls.result(item.Get("call_id").Str))
		}
	}
	if err := cmp.Or(err, calls.settled()); err != nil {
		return badRequest("%v", err)
	}
	return nil
}

// encrypted can be read only by the model, and with the key, that made it.
func (r Request) encrypted() string {
	return "gAAAA" + digest(r.Model, r.Header.Get("Authorization"))
}

func (r Request) includes(name string) bool {
	return slices.ContainsFunc(r.Get("include").Array(), func(v gjson.Result) bool { return v.Str == name })
}

func statelessReasoning(r Request) *Refusal {
	items := r.Get("input").Array()
	for i, item := range items {
		if item.Get("type").Str != "reasoning" {
			continue
		}
		content := item.Get("encrypted_content").Str
		followed := i+1 < len(items) && items[i+1].Get("role").Str != "user"
		switch {
		case !item.Get("summary").IsArray():
			return badRequest("Missing required parameter: 'input[%d].summary'.", i)
		case content == "":
			return &Refusal{Status: http.StatusNotFound, Message: "Item with id '" + item.Get("id").Str +
				"' not found. Items are not persisted when `store` is set to false."}
		case content != r.encrypted():
			return badRequest("The encrypted content %.8s... could not be verified.", content)
		case !followed || item.Get("id").Exists() && !items[i+1].Get("id").Exists():
			return badRequest("Item of type 'reasoning' was provided without its required following item.")
		}
	}
	return nil
}
