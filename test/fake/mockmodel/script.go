package mockmodel

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// Script decides the reply to a request, whatever its wire format. It may be
// called from several goroutines.
type Script func(Request) Reply

// API names a wire format.
type API string

// The wire formats.
const (
	Chat      API = "chat"
	Responses API = "responses"
	Anthropic API = "anthropic"
	Gemini    API = "gemini"
)

// Request is one call of the model.
type Request struct {
	// Number counts the server's requests from 1.
	Number int
	API    API
	Path   string
	Header http.Header
	Body   []byte

	Model    string
	Stream   bool
	Tools    []string
	Messages []Message

	// Script names the script that replied, and Arg is the marker's argument.
	Script, Arg string
	// Results are the tool results since the marker, so their number is the
	// step that the script has reached.
	Results []string

	vendor Vendor
}

// Message is a piece of text in the conversation.
type Message struct {
	// Role is "user", "assistant", "tool" for a result, or the API's own name
	// for instructions.
	Role string
	Text string
}

// Text is the text of all the messages.
func (r Request) Text() string {
	var texts []string
	for _, m := range r.Messages {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "\n")
}

var marker = regexp.MustCompile(`\[mock:(\w+)(?: ([^\]]*))?\]`)

func (r *Request) findMarker() {
	for _, m := range r.Messages {
		switch m.Role {
		case "tool":
			r.Results = append(r.Results, m.Text)
		case "user":
			for _, match := range marker.FindAllStringSubmatch(m.Text, -1) {
				r.Script, r.Arg, r.Results = match[1], match[2], nil
			}
		}
	}
}

// run keeps ids apart from those of an earlier server, which a resumed agent
// still has in its conversation.
var run = strings.ToLower(rand.Text()[:8])

func (r Request) id(prefix string) string { return fmt.Sprintf("%s_%s%d", prefix, run, r.Number) }

func (r Request) callID(i int) string { return fmt.Sprintf("%s_%d", r.id("call"), i) }

// Reply is what the model does: it thinks, speaks and calls tools, in that order.
type Reply struct {
	// Each piece of Think and Text is an event of the stream, followed by Gap.
	Think, Text []string
	Gap         time.Duration
	Calls       []Call

	// Status, if set, makes the reply an HTTP error whose message is Text.
	Status int
	Header http.Header
	// After the text, Hang waits until the client leaves, and Cut breaks the
	// connection.
	Hang, Cut bool
	// In a stream, Abrupt ends the response cleanly after the text, and Truncated
	// reports the limit on tokens.
	Abrupt, Truncated bool
	// Fail, if set, is the code of an error that ends a stream after the text.
	Fail string
	// FailText replaces the message of that error, in all but Gemini.
	FailText string
	// Finish replaces the reason for finishing. In Responses it is why the reply is incomplete.
	Finish string
}

func (r Reply) failText() string { return cmp.Or(r.FailText, failText) }

// Call is a use of a tool.
type Call struct {
	Name string
	Args map[string]any
	// Namespace is the group of tools that Name is in, which only Responses has.
	Namespace string
	// Input replaces Args for a free-form tool, which only Responses has.
	Input string
	// In streams of all but Gemini, ID replaces the server's own, and Raw
	// replaces the JSON of Args.
	ID, Raw string
}

// halves are the arguments, in the two pieces that they are streamed in.
func (c Call) halves() [2]string {
	text := []rune(cmp.Or(c.Raw, encode(c.args())))
	return [2]string{string(text[:len(text)/2]), string(text[len(text)/2:])}
}

func (c Call) args() object {
	if c.Args == nil {
		return object{}
	}
	return c.Args
}

// Say is a reply of text alone.
func Say(pieces ...string) Reply { return Reply{Text: pieces} }

// Steps is a script that moves on by one reply with each tool result, and
// stays at the last.
func Steps(replies ...Reply) Script {
	return func(r Request) Reply { return replies[min(len(r.Results), len(replies)-1)] }
}
