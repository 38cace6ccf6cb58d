package openai

import (
	"slices"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/model/llm"
)

// bridge stands between results and a user's words, since Mistral's models,
// wherever they run, refuse the one straight after the other.
var bridge = []llm.Block{{Text: "I have the results."}}

func chatParams(r llm.Request) sdk.ChatCompletionNewParams {
	p := sdk.ChatCompletionNewParams{Model: r.Model, ReasoningEffort: shared.ReasoningEffort(r.Reasoning)}
	if !r.Quirks[llm.NoStreamOptions] {
		p.StreamOptions.IncludeUsage = sdk.Bool(true)
	}
	// A server that wants the new name says so. One that wants the old ignores the new.
	if r.MaxTokens > 0 && r.Quirks[llm.NewTokenLimit] {
		p.MaxCompletionTokens = sdk.Int(r.MaxTokens)
	} else if r.MaxTokens > 0 {
		p.MaxTokens = sdk.Int(r.MaxTokens)
	}
	for _, t := range r.Tools {
		p.Tools = append(p.Tools, sdk.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: t.Name, Description: sdk.String(t.Description), Parameters: t.Schema,
		}))
	}
	w := chatWriter{quirks: r.Quirks, alwaysReasoning: r.Quirks[llm.AlwaysReasoning] || hasReasoningContent(r)}
	if r.System != "" {
		w.messages = append(w.messages, sdk.SystemMessage(r.System))
	}
	for _, m := range r.Messages {
		if m.Assistant {
			w.assistant(m.Blocks)
		} else {
			w.user(m.Blocks)
		}
	}
	p.Messages = w.messages
	return p
}

// hasReasoningContent reports whether the server has used that field. DeepSeek
// then wants it in every message of the model's.
func hasReasoningContent(r llm.Request) bool {
	return slices.ContainsFunc(r.Messages, func(m llm.Message) bool {
		return slices.ContainsFunc(m.Blocks, func(b llm.Block) bool { return b.Signature == "reasoning_content" })
	})
}

type chatWriter struct {
	quirks          map[llm.Quirk]bool
	alwaysReasoning bool
	messages        []sdk.ChatCompletionMessageParamUnion
}

func (w *chatWriter) callID(b llm.Block) string {
	if w.quirks[llm.ShortIDs] {
		return events.Digest([]byte(b.ID))[:9]
	}
	return b.ID
}

func (w *chatWriter) assistant(blocks []llm.Block) {
	var m sdk.ChatCompletionAssistantMessageParam
	var texts []string
	kept := extrasOf(blocks)
	thoughts := map[string]string{}
	for _, b := range blocks {
		switch b.Kind {
		case llm.Text:
			texts = append(texts, b.Text)
		case llm.Thought:
			thoughts[b.Signature] += b.Text
		case llm.Call:
			call := &sdk.ChatCompletionMessageFunctionToolCallParam{ID: w.callID(b)}
			call.Function.Name = b.Name
			call.Function.Arguments = b.Text
			if extra := kept.Calls[len(m.ToolCalls)]; extra != nil {
				call.SetExtraFields(map[string]any{"extra_content": extra})
			} else if len(m.ToolCalls) == 0 && w.quirks[llm.AlwaysSigned] {
				call.SetExtraFields(map[string]any{"extra_content": unsigned})
			}
			m.ToolCalls = append(m.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: call})
		}
	}
	if len(texts) > 0 {
		m.Content.OfString = sdk.String(strings.Join(texts, "\n\n"))
	}
	fields := map[string]any{}
	if w.alwaysReasoning {
		fields["reasoning_content"] = thoughts["reasoning_content"]
	}
	if thought := thoughts["reasoning"]; thought != "" && len(m.ToolCalls) > 0 {
		fields["reasoning"] = thought // Servers that use this field want back only the reasoning behind calls.
	}
	if len(kept.Details) > 0 {
		fields["reasoning_details"] = kept.Details
	}
	m.SetExtraFields(fields)
	w.messages = append(w.messages, sdk.ChatCompletionMessageParamUnion{OfAssistant: &m})
}

// user sends plain text where it can, since not every server takes parts.
func (w *chatWriter) user(blocks []llm.Block) {
	var texts []string
	var parts []sdk.ChatCompletionContentPartUnionParam
	for _, b := range blocks {
		switch b.Kind {
		case llm.Result:
			w.messages = append(w.messages, sdk.ToolMessage(b.Text, w.callID(b)))
		case llm.Image:
			parts = append(parts, sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: dataURL(b)}))
		default:
			texts = append(texts, b.Text)
			parts = append(parts, sdk.TextContentPart(b.Text))
		}
	}
	if len(parts) == 0 {
		return
	}
	if len(parts) < len(blocks) {
		w.assistant(bridge)
	}
	if len(parts) > len(texts) {
		w.messages = append(w.messages, sdk.UserMessage(parts))
	} else {
		w.messages = append(w.messages, sdk.UserMessage(strings.Join(texts, "\n\n")))
	}
}
