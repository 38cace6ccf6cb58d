// Package openai speaks OpenAI's two APIs: Responses, and chat completions,
// which Ollama, vLLM, llama.cpp and most other vendors speak too.
package openai

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/openai/openai-go/v3/option"

	"github.com/belay/belay/internal/agents/model/llm"
)

// New returns a client of Responses for OpenAI itself, whose current models do
// not both reason and call tools in chat completions, and of those for any other server.
func New(server llm.Server) llm.Client {
	address, err := url.Parse(server.URL)
	if server.URL == "" || err == nil && strings.HasSuffix("."+address.Hostname(), ".api.openai.com") {
		return NewResponses(server)
	}
	return newChat(server)
}

// options are for one service, and not the SDK's client, which reads keys,
// addresses and headers from the environment.
func options(server llm.Server) []option.RequestOption {
	list := []option.RequestOption{
		option.WithEnvironmentProduction(),
		option.WithHTTPClient(llm.HTTP),
		option.WithMaxRetries(0),
		option.WithMiddleware(llm.Refusals),
	}
	if server.URL != "" {
		list = append(list, option.WithBaseURL(server.URL))
	}
	if server.Key != "" {
		list = append(list, option.WithAPIKey(server.Key))
	}
	return list
}

func dataURL(image llm.Block) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
