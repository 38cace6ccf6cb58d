// Package replies takes each input's ending from the log to the target that was
// stored with it: a signed callback, or a comment on GitHub.
//
// A session's replies go in order, at least once. One that keeps failing holds
// back those after it until it becomes a dead letter.
package replies

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/webhook/payloads"
)

// Kind names this edge in bindings and reply targets.
const Kind = "webhook"

const (
	defaultRetryFor = 24 * time.Hour
	sendTimeout     = 20 * time.Second
)

// Target is where one input's ending goes. It is stored in the log for ever, so
// secrets, and addresses that come whole from the configuration, stay out of it.
type Target struct {
	// Source is "route:NAME" or "schedule:NAME", whose configuration has the rest.
	Source       string `json:"source,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	// InputID outlives the input, when a new turn continues a lost one.
	InputID string `json:"input_id,omitempty"`
	URL     string `json:"url,omitempty"`
	Repo    string `json:"repo,omitempty"`
	Number  string `json:"number,omitempty"`
	// Quiet says that the source has no sender, and wants only [Courier.Orphaned].
	Quiet bool `json:"quiet,omitempty"`
	// Resend, instead of all those, is the id of a dead letter.
	Resend string `json:"resend,omitempty"`
}

// ReplyTo is the target as an admission holds it.
func (t Target) ReplyTo() *events.ReplyTo {
	data, _ := json.Marshal(t) // it has only strings
	return &events.ReplyTo{Kind: Kind, Target: string(data)}
}

// Message is the body of a callback.
type Message struct {
	Type string `json:"type"`
	// ID is the same on every attempt.
	ID           string         `json:"delivery_id"`
	Timestamp    time.Time      `json:"timestamp"`
	Route        string         `json:"route,omitempty"`
	Schedule     string         `json:"schedule,omitempty"`
	Conversation string         `json:"conversation_id"`
	InputID      string         `json:"input_id"`
	Session      string         `json:"session_id"`
	Admission    string         `json:"admission_id"`
	Outcome      events.Outcome `json:"outcome"`
	Text         string         `json:"text"`
	Code         string         `json:"code,omitempty"`
	Reason       string         `json:"reason,omitempty"`
	// Denied counts the requests of the turn that were denied or expired.
	Denied int `json:"denied,omitempty"`
	// Expired counts those of them that nobody answered in time.
	Expired int `json:"expired,omitempty"`
	// Changes is nil unless the turn changed files.
	Changes *Changes `json:"changes,omitempty"`
	// Final is false if a new turn continues this one, and will have a message too.
	Final bool `json:"final"`
	// Unprompted marks a further message for the same input, from a turn that the agent began by itself.
	Unprompted bool `json:"unprompted,omitempty"`

	// printed says that Text is a command's output, and not Markdown.
	printed bool
}

// Changes is [events.Changes] without what only Belay's own machine could use.
type Changes struct {
	events.Stat
	Shared bool `json:"shared,omitempty"`
	Late   bool `json:"late,omitempty"`
}

// Sender is one route's way to reply.
type Sender interface {
	// Aim fills in the parts of a target that come from a payload.
	Aim(p payloads.Payload, t Target) (Target, error)
	// Describe says where a target leads, or with the zero Target where any may.
	Describe(t Target) string
	// Ready fails if a secret cannot be read.
	Ready() error

	send(ctx context.Context, t Target, m Message) error
	retryFor() time.Duration
}

// New returns the sender that an action configures, or nil. Its errors begin with the key at fault.
func New(a config.Action) (Sender, error) {
	switch {
	case a.Callback.URL != "":
		return newCallback(a.Callback)
	case !a.GitHub.Token.IsZero():
		return newGitHub(a.GitHub)
	}
	return nil, nil
}

// permanentError is a failure that trying again cannot mend.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

var errSettingsChanged error = permanentError{errors.New("the route's reply settings have changed since the input was accepted")}
