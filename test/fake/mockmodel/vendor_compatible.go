package mockmodel

import (
	"net/http"
	"regexp"
)

// Servers that speak chat completions.
var (
	Mistral  = Vendor{Rules: []Rule{mistralRoles, mistralIDs}}
	Gemini3  = Vendor{signsCalls: true, Rules: []Rule{signedCalls}}
	DeepSeek = Vendor{Rules: []Rule{reasoningReturned}}
	// OpenRouter is in front of a model that needs its reasoning back.
	OpenRouter = Vendor{routes: true, Rules: []Rule{detailsReturned}}
	// LlamaCpp runs a model with no vision, and a template with no system role.
	LlamaCpp = Vendor{Rules: []Rule{
		Without(`messages.#(content.#(type=="image_url"))`, http.StatusInternalServerError,
			"image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
		Without(`messages.#(role=="system")`, http.StatusInternalServerError, "System role not supported"),
	}}
)

func mistralRoles(r Request) *Refusal {
	roles := r.Get("messages.#.role").Array()
	for i := 1; i < len(roles); i++ {
		if roles[i-1].Str == "tool" && roles[i].Str == "user" {
			return badRequest("Unexpected role 'user' after role 'tool'")
		}
	}
	if last := roles[len(roles)-1].Str; last == "assistant" {
		return badRequest("Expected last role User or Tool but got assistant")
	}
	return nil
}

var mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

func mistralIDs(r Request) *Refusal {
	for _, id := range r.Get("messages.#.tool_calls.#.id|@flatten").Array() {
		if !mistralID.MatchString(id.Str) {
			return badRequest("Tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9.", id.Str)
		}
	}
	return nil
}

func (r Request) callSignature() string { return digest(r.Model) }

// signedCalls checks every reply. Google checks those since the last user's message.
func signedCalls(r Request) *Refusal {
	for _, call := range r.Get("messages.#.tool_calls.0").Array() {
		switch call.Get("extra_content.google.thought_signature").Str {
		case r.callSignature(), "skip_thought_signature_validator":
		case "":
			return badRequest("Function call is missing a thought_signature in functionCall parts.")
		default:
			return badRequest("Corrupted thought signature.")
		}
	}
	return nil
}

func reasoningReturned(r Request) *Refusal {
	for _, m := range r.Get(`messages.#(role=="assistant")#`).Array() {
		if !m.Get("reasoning_content").Exists() {
			return badRequest("The `reasoning_content` in the thinking mode must be passed back to the API.")
		}
	}
	return nil
}

func detailsReturned(r Request) *Refusal {
	for _, m := range r.Get(`messages.#(tool_calls)#`).Array() {
		details := m.Get("reasoning_details").Array()
		if len(details) != 1 || details[0].Get("signature").Str != digest(details[0].Get("text").Str) {
			return badRequest("Reasoning details must be preserved in each request.")
		}
	}
	return nil
}
