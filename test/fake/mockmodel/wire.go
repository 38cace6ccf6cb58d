package mockmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// failText is the message of a [Reply] that has Fail.
const failText = "the model broke down"

// stream writes one reply as server-sent events.
type stream struct {
	ctx     context.Context
	w       http.ResponseWriter
	request Request
	reply   Reply
	count   int
}

// send abandons the handler if the client has gone.
func (s *stream) send(text string) {
	s.count++
	if _, err := fmt.Fprint(s.w, text, "\n\n"); err != nil || http.NewResponseController(s.w).Flush() != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *stream) data(body object) { s.send("data: " + encode(body)) }

// event sends an event that is named both in its header and in its body.
func (s *stream) event(name string, body object) {
	body["type"] = name
	s.send("event: " + name + "\ndata: " + encode(body))
}

// pieces calls send with each piece, at the reply's pace.
func (s *stream) pieces(pieces []string, send func(string)) {
	for _, piece := range pieces {
		send(piece)
		select {
		case <-time.After(s.reply.Gap):
		case <-s.ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// interrupt does not return if the reply is one that never finishes.
func interrupt(ctx context.Context, reply Reply) {
	if reply.Hang {
		<-ctx.Done()
	}
	if reply.Hang || reply.Cut {
		panic(http.ErrAbortHandler)
	}
}

// content is a message's content in the OpenAI and Anthropic formats, which
// all take a string for a single block of text.
type content []block

type block struct {
	Type    string
	Text    string
	Content content

	ID, Signature string
	ToolUseID     string `json:"tool_use_id"`
	Input         any
	Source        struct {
		MediaType string `json:"media_type"`
		Data      []byte
	}
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Text != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// add keeps a tool's result even if it is empty, since scripts count them.
func (r *Request) add(role, text string) {
	if text != "" || role == "tool" {
		r.Messages = append(r.Messages, Message{role, text})
	}
}

func join(pieces []string) string { return strings.Join(pieces, "") }
