// Package relay is what `belay runner`, a web edge and an owner say to each other.
//
// The runner holds one link to an edge, which passes its messages on over NATS.
// The edge adds the one fact that the runner cannot be trusted with: which runner
// is speaking. That travels in the subject, as a [Key], and an owner takes from a
// key only packets whose sender's id holds it. Any message may be lost.
package relay

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

const (
	// Path is the route of the link, on a web edge.
	Path = "/v1/runner-link"
	// RefusedHeader marks the answer of an edge that knows runners and has refused the
	// token. A proxy's 401, or that of an edge which is yet to be upgraded, lacks it.
	RefusedHeader = "Belay-Runner-Refused"
	// MaxMessage has room for the largest packet.
	MaxMessage = 260 << 10
	maxControl = 64 << 10
)

// Key names one user's runner in subjects and ids. user is an [events.Principal.Identity].
func Key(user, name string) string {
	return keyPrefix + events.Digest([]byte(user + "\x00" + name))[:30]
}

// keyPrefix begins no place on an owner's machine, since those are in hex.
const keyPrefix = "r"

// NewID names the part of a remote runner that serves one session. made is by an owner's clock.
func NewID(made time.Time, key string) (string, error) {
	unique, err := ulid.New(ulid.Timestamp(made), ulid.DefaultEntropy())
	return unique.String() + "-" + key, err
}

// KeyOf returns the key in an id from [NewID], or "" for any other text.
func KeyOf(id string) string {
	unique, key, _ := strings.Cut(id, "-")
	if _, err := ulid.ParseStrict(unique); err != nil || !strings.HasPrefix(key, keyPrefix) {
		return ""
	}
	return key
}

// Message is a packet of package runner, or else a control.
type Message struct {
	// To is the id of an owner or of a session's runner. It is empty for the far end of the link.
	To      string
	Packet  []byte
	Control Control
}

// Control has one field set. Both ends pass over those that they do not know.
type Control struct {
	// From the runner to the edge.
	Hello *Hello `json:"hello,omitempty"`
	Seek  *Seek  `json:"seek,omitempty"`

	// From the edge to the runner. Gone is the id in a Seek whose session is no longer this runner's.
	Welcome *Welcome `json:"welcome,omitempty"`
	Gone    string   `json:"gone,omitempty"`

	// From an owner to the runner, and back.
	Launch   *Launch   `json:"launch,omitempty"`
	Launched *Launched `json:"launched,omitempty"`
}

// Hello is the first message of a link.
type Hello struct {
	Offer
	// Returning says that this process has had a link before. It then gives way to
	// another that is online, where a new process takes the other's place.
	Returning bool `json:"returning,omitempty"`
}

// Offer is what a runner's own file and machine say. Only the runner can change it.
type Offer struct {
	// Instance is new with each start of the process.
	Instance string `json:"instance,omitempty"`
	Host     string `json:"host,omitempty"`
	Version  string `json:"version,omitempty"`
	// Agents and Workspaces have their defaults first.
	Agents     []string `json:"agents,omitempty"`
	Workspaces []string `json:"workspaces,omitempty"`
	// Allow names who may prompt it besides its user.
	Allow []string `json:"allow,omitempty"`
	// Worktrees says that sessions get one unless they choose, and Setup that a command runs in each.
	Worktrees bool `json:"worktrees,omitempty"`
	Setup     bool `json:"setup,omitempty"`
	// These take the place of the owner's own in the approval policy.
	Home      string   `json:"home,omitempty"`
	TempDir   string   `json:"temp_dir,omitempty"`
	Protected []string `json:"protected,omitempty"`
}

// Welcome answers a [Hello].
type Welcome struct {
	Name   string `json:"name"`
	User   string `json:"user"`
	UserID string `json:"user_id,omitempty"`
	// Replaced refuses the link: another process is that runner now.
	Replaced bool `json:"replaced,omitempty"`
}

// Seek asks for the owner of a session whose runner has none.
type Seek struct {
	Session string `json:"session"`
	ID      string `json:"id"`
}

// Launch asks for a runner for one session. The runner chooses its id, so no
// repeated or late message can make a second one that passes for the first.
type Launch struct {
	// Request is the same in each repeat. Owner is where the answer goes.
	Request string    `json:"request"`
	Owner   string    `json:"owner"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	// Agent is empty for a runner that is to do one job.
	Agent string `json:"agent,omitempty"`
}

// Launched answers a [Launch] with an id, a reason to ask again later, or a refusal.
type Launched struct {
	Request string        `json:"request"`
	ID      string        `json:"id,omitempty"`
	Busy    string        `json:"busy,omitempty"`
	Error   *events.Error `json:"error,omitempty"`
}

// A message is its kind, the length of To, To, and then the packet or the control's JSON.
const (
	kindPacket  = 'p'
	kindControl = 'c'
	maxAddress  = 64
)

// Encode returns the message's bytes. To must be an id or empty.
func (m Message) Encode() []byte {
	kind := byte(kindPacket)
	body := m.Packet
	if body == nil {
		kind = kindControl
		body = plain.JSON(m.Control)
	}
	data := make([]byte, 0, 2+len(m.To)+len(body))
	data = append(data, kind, byte(len(m.To)))
	data = append(data, m.To...)
	return append(data, body...)
}

// ErrMalformed is from [Decode].
var ErrMalformed = errors.New("a message on the runner's link is malformed or too large")

// Decode reads a message. Its Packet shares data's memory.
func Decode(data []byte) (m Message, _ error) {
	if len(data) < 2 || len(data) > MaxMessage || data[1] > maxAddress || len(data) <= 2+int(data[1]) {
		return m, ErrMalformed
	}
	body := data[2+int(data[1]):]
	m.To = string(data[2 : 2+int(data[1])])
	switch {
	case data[0] == kindPacket && m.To != "":
		m.Packet = body
	case data[0] != kindControl || len(body) > maxControl || json.Unmarshal(body, &m.Control) != nil:
		return Message{}, ErrMalformed
	}
	return m, nil
}
