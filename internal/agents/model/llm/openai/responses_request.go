package openai

import (
	"encoding/json"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/belay/belay/internal/agents/model/llm"
)

type inputItem = responses.ResponseInputItemUnionParam

// minOutputTokens is the lowest limit that the API takes.
const minOutputTokens = 16

func responseParams(r llm.Request) responses.ResponseNewParams {
	p := responses.ResponseNewParams{Model: r.Model, Store: sdk.Bool(false)}
	if !r.Quirks[llm.NoEncryption] {
		p.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if r.System != "" {
		p.Instructions = sdk.String(r.System)
	}
	if r.MaxTokens > 0 {
		p.MaxOutputTokens = sdk.Int(max(r.MaxTokens, minOutputTokens))
	}
	p.Reasoning.Effort = shared.ReasoningEffort(r.Reasoning)
	if r.Reasoning != "" && r.Reasoning != "none" && !r.Quirks[llm.NoSummary] {
		p.Reasoning.Summary = shared.ReasoningSummaryAuto
	}
	for _, t := range r.Tools {
		// A strict tool, which is the default here, can have no optional argument.
		p.Tools = append(p.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name: t.Name, Description: sdk.String(t.Description), Parameters: t.Schema, Strict: sdk.Bool(false),
		}})
	}
	for _, m := range r.Messages {
		items := userItems
		if m.Assistant {
			items = assistantItems
		}
		p.Input.OfInputItemList = append(p.Input.OfInputItemList, items(m.Blocks)...)
	}
	return p
}

func assistantItems(blocks []llm.Block) (items []inputItem) {
	var phase string
	for _, b := range blocks {
		switch b.Kind {
		case llm.Text:
			item := responses.ResponseInputItemParamOfMessage(b.Text, responses.EasyInputMessageRoleAssistant)
			item.OfMessage.Phase = responses.EasyInputMessagePhase(phase)
			items = append(items, item)
		case llm.Call:
			items = append(items, responses.ResponseInputItemParamOfFunctionCall(b.Text, b.ID, b.Name))
		case llm.Thought:
			if data, ok := strings.CutPrefix(b.Signature, itemTag); ok {
				items = append(items, param.Override[inputItem](json.RawMessage(data)))
			} else if name, ok := strings.CutPrefix(b.Signature, phaseTag); ok {
				phase = name
			}
		}
	}
	return items
}

func userItems(blocks []llm.Block) (items []inputItem) {
	var parts responses.ResponseInputMessageContentListParam
	for _, b := range blocks {
		switch b.Kind {
		case llm.Result:
			items = append(items, responses.ResponseInputItemParamOfFunctionCallOutput(b.ID, b.Text))
		case llm.Image:
			part := responses.ResponseInputContentParamOfInputImage(responses.ResponseInputImageDetailAuto)
			part.OfInputImage.ImageURL = sdk.String(dataURL(b))
			parts = append(parts, part)
		default:
			parts = append(parts, responses.ResponseInputContentParamOfInputText(b.Text))
		}
	}
	if len(parts) > 0 {
		items = append(items, responses.ResponseInputItemParamOfMessage(parts, responses.EasyInputMessageRoleUser))
	}
	return items
}
