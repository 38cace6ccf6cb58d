// Package llm is one request to a model, in no vendor's terms. Each package
// below it speaks one vendor's APIs, through that vendor's SDK.
//
// go.mod holds both SDKs at older releases on purpose. The newest are four times
// the code, nearly all for APIs that Belay does not call, and every build, test
// binary and running process would pay for it. Run BenchmarkStart in test/bench,
// and time a cold build, before raising either.
package llm

import (
	"context"
)

// Client calls a model. It never retries, and is safe for concurrent use.
type Client interface {
	// Stream gives emit the reply's text and thoughts as they come. A Thought
	// with a Signature ends that thought. An error from emit ends the call.
	// The Usage of a reply is valid even with an error.
	Stream(ctx context.Context, r Request, emit func(Block) error) (Reply, error)
}

// Server says where a model is. Nothing is taken from the environment but proxy settings.
type Server struct {
	// URL is empty for the vendor's own.
	URL, Key string
}

// Request is a whole conversation. Its messages alternate, and begin and end
// with the user's.
type Request struct {
	Model, System string
	Messages      []Message
	Tools         []Tool
	// MaxTokens and Reasoning may be zero.
	MaxTokens int64
	Reasoning string
	Quirks    map[Quirk]bool
}

// Message is the model's, or else the user's. The results of a message's calls
// come first in the next one.
type Message struct {
	Assistant bool
	Blocks    []Block
}

// Kind says which of a block's fields are set.
type Kind int

// The kinds of block.
const (
	Text    Kind = iota // Text
	Thought             // Text, and the Signature that the server needs to take it back
	Image               // MediaType, Data
	Call                // ID, Name, and the arguments in Text
	Result              // ID, Text, Failed
)

// Block is a piece of a message.
type Block struct {
	Kind            Kind
	Text, Signature string
	ID, Name        string
	Failed          bool
	MediaType       string
	Data            []byte
}

// Tool is what the model may call. Schema is a JSON Schema of an object.
type Tool struct {
	Name, Description string
	Schema            map[string]any
	// Source names the MCP server that has the tool, and is empty for a built-in one.
	Source string
}

// Reply is what is left of a reply when its text has been streamed.
type Reply struct {
	Calls []Block
	Usage Usage
	// Truncated says that it reached a limit on tokens, and Refused that the
	// vendor stopped it.
	Truncated, Refused bool
	// UnknownFinish is the server's reason for ending it, if that is none of the usual.
	UnknownFinish string
}

// Usage counts tokens. Input leaves out those read from or written to a cache.
type Usage struct{ Input, Output, CacheRead, CacheWrite int64 }

// MaxArguments bounds the bytes of a reply's calls.
const MaxArguments = 16 << 20
