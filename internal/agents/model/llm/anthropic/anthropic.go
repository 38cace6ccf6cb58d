// Package anthropic speaks Anthropic's messages API.
package anthropic

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/belay/belay/internal/agents/model/llm"
)

const defaultMaxTokens = 8192

type client struct{ messages sdk.MessageService }

// New returns a client. It makes the one service, and not the SDK's client,
// which reads keys, addresses and profiles from the environment.
func New(server llm.Server) llm.Client {
	options := []option.RequestOption{
		option.WithEnvironmentProduction(), option.WithHTTPClient(llm.HTTP), option.WithMaxRetries(0), option.WithMiddleware(llm.Refusals),
	}
	if server.URL != "" {
		options = append(options, option.WithBaseURL(server.URL))
	}
	if server.Key != "" {
		options = append(options, option.WithAPIKey(server.Key))
	}
	return &client{sdk.NewMessageService(options...)}
}

func (c *client) Stream(ctx context.Context, r llm.Request, emit func(llm.Block) error) (llm.Reply, error) {
	d := decoder{emit: emit}
	r.Messages, d.binding = keepValidThoughts(r)
	var response *http.Response
	if err := c.messages.NewStreaming(ctx, params(r), option.WithResponseInto(&response)).Err(); err != nil {
		return llm.Reply{}, err
	}
	err := llm.ReadEvents(response, d.event)
	if !d.finished {
		return d.reply, cmp.Or(err, llm.ErrCutShort)
	}
	return d.reply, nil
}

func params(r llm.Request) sdk.MessageNewParams {
	p := sdk.MessageNewParams{Model: r.Model, MaxTokens: cmp.Or(r.MaxTokens, defaultMaxTokens)}
	if !r.Quirks[llm.NoCache] {
		// Each request begins with the whole of the last one.
		p.CacheControl = sdk.NewCacheControlEphemeralParam()
	}
	if r.System != "" {
		p.System = []sdk.TextBlockParam{{Text: r.System}}
	}
	switch r.Reasoning {
	case "":
	case "none":
		p.Thinking.OfDisabled = new(sdk.NewThinkingConfigDisabledParam())
	default:
		p.Thinking.OfAdaptive = &sdk.ThinkingConfigAdaptiveParam{Display: sdk.ThinkingConfigAdaptiveDisplaySummarized}
		p.OutputConfig.Effort = sdk.OutputConfigEffort(r.Reasoning)
	}
	for _, t := range r.Tools {
		schema := sdk.ToolInputSchemaParam{Properties: t.Schema["properties"], ExtraFields: maps.Clone(t.Schema)}
		p.Tools = append(p.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{Name: t.Name, Description: sdk.String(t.Description), InputSchema: schema}})
	}
	for _, m := range r.Messages {
		message := sdk.NewUserMessage
		if m.Assistant {
			message = sdk.NewAssistantMessage
		}
		p.Messages = append(p.Messages, message(content(m.Blocks)...))
	}
	return p
}

func content(blocks []llm.Block) (out []sdk.ContentBlockParamUnion) {
	for _, b := range blocks {
		switch b.Kind {
		case llm.Text:
			out = append(out, sdk.NewTextBlock(b.Text))
		case llm.Image:
			out = append(out, sdk.NewImageBlockBase64(b.MediaType, base64.StdEncoding.EncodeToString(b.Data)))
		case llm.Call:
			out = append(out, sdk.NewToolUseBlock(b.ID, json.RawMessage(b.Text), b.Name))
		case llm.Result:
			out = append(out, sdk.NewToolResultBlock(b.ID, b.Text, b.Failed))
		case llm.Thought:
			if data, ok := strings.CutPrefix(b.Signature, redacted); ok {
				out = append(out, sdk.NewRedactedThinkingBlock(data))
			} else if signature, ok := strings.CutPrefix(b.Signature, signed); ok && signature != "" {
				out = append(out, sdk.NewThinkingBlock(signature, b.Text))
			}
		}
	}
	return out
}
