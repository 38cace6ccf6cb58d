package chat

import (
	"context"
	"io"
	"strings"
	"time"
)

// Host is the engine, as a listening platform sees it. All copies of an edge
// share its state.
type Host interface {
	// Receive returns nil once the message is stored or needs nothing more; only
	// then may it be acknowledged. Any copy may be handed it any number of times.
	// Hand over the messages of one place one at a time, in order.
	Receive(ctx context.Context, m Message) error
	// Press is Receive for a click. The notice, if any, is plain text of at most
	// 200 characters, to be shown only to whoever pressed.
	Press(ctx context.Context, c Click) (notice string, err error)

	// CatchUp is for a platform that does not keep what is sent while nobody
	// listens. Call it, in a goroutine of its own, on each connection that may have
	// missed something, with a ctx that ends when the connection does or a Receive
	// is given up on. It calls read, again after any error, to hand to Receive
	// whatever was sent since a time; a margin for clocks is already taken off. It
	// then records that this copy is listening, until ctx ends.
	CatchUp(ctx context.Context, read func(ctx context.Context, since time.Time) error)
	// Chats lists the chats, not the threads, that sessions have been used in.
	Chats(ctx context.Context) ([]Chat, error)

	// Lead waits until no other copy leads under name, and then runs work, whose
	// ctx ends if the lead is lost. It returns what work returns.
	Lead(ctx context.Context, name string, work func(ctx context.Context) error) error
	// Load reads a small value of the platform's own, or nil.
	Load(ctx context.Context, key string) ([]byte, error)
	// Update stores what change makes of a value, by compare-and-set: change runs
	// again if another copy comes between. An error from it is returned, and nothing is stored.
	Update(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error
}

// Chat is a chat to catch up on.
type Chat struct {
	ID     string `json:"id"`
	Direct bool   `json:"direct,omitempty"`
	// FirstThread is the least id of a thread in it that was ever bound, or empty.
	FirstThread string `json:"first_thread,omitempty"`
}

// Account is a person on the platform.
type Account struct {
	// ID never changes, and is vouched for by the platform.
	ID string
}

// Message is something that a person wrote. What bots write is not a message.
type Message struct {
	// ID is unique in its chat, and the same however the message is delivered. Of
	// two messages in a place, the bot's included, the later has the longer id or,
	// at equal length, the greater: that is how an answer is matched to its card.
	ID    string
	Place Place
	From  Account
	// Sent is the platform's time for it.
	Sent time.Time
	// Text is as it was typed, without the platform's escapes and the bot's mention.
	// It holds only the sender's own words: they alone can be a command or an answer.
	Text string
	// Quotes are all other words that the sender sees with the message.
	Quotes      []Quote `json:",omitempty"`
	Attachments []Attachment
	// Unreadable names content that cannot be passed on, such as "a sticker", if there is
	// nothing else. The sender is told.
	Unreadable string `json:",omitempty"`
	// Direct says that only the sender and the bot are in the chat.
	Direct bool
	// Mentioned says that it names the bot, or replies to one of the bot's messages.
	Mentioned bool
	// ReplyTo is the id of the message that it quotes, if any.
	ReplyTo string
	// Slash says that it is a command sent through the platform's own menu, which
	// left no message behind. Its ID is unique, and nothing more.
	Slash bool
	// Reply, if set, shows a reply to the sender alone, in place of a post.
	Reply func(ctx context.Context, content Content) error `json:"-"`
	// Topics says that a direct conversation has threads, so that a new session can have its own.
	Topics bool `json:",omitempty"`

	// Sequel is set if the sender's client may have cut this from a larger send. The engine
	// then waits a moment for the rest. A platform that sets it must call [Host.CatchUp].
	Sequel Sequel `json:",omitempty"`

	// Edited is when the text was last changed, if it was. ID is the original's. An edit is
	// never an answer or a command: it reaches a prompt that is still queued.
	Edited time.Time `json:",omitzero"`
	// FromHistory says that an edited message was read and not pushed. If it has never
	// been handed over before, it is then a new prompt.
	FromHistory bool `json:",omitempty"`
	// Deleted says that the message with this ID, in this chat, is gone. Nothing else need be set.
	Deleted bool `json:",omitempty"`
}

// Sequel says what may follow a message as a part of the same send.
type Sequel string

// The kinds of sequel.
const (
	// MoreText is the rest of a text that may have been cut at the platform's limit.
	MoreText Sequel = "text"
	// MoreOfLine is the same, where the cut fell in the middle of a line.
	MoreOfLine Sequel = "line"
	// MoreItems is further files or forwards.
	MoreItems Sequel = "items"
	// MoreComment is those, or the sender's words about them.
	MoreComment Sequel = "comment"
)

// Quote is words that came with a message, and that its sender did not type there and then.
type Quote struct {
	Kind QuoteKind
	// From names whoever wrote them, if that is known.
	From string
	// Text is plain text or Markdown.
	Text        string
	Attachments []Attachment
}

// QuoteKind says how a [Quote] came to be with a message.
type QuoteKind string

// The kinds of quotation.
const (
	// Forwarded is a message from elsewhere, even if the sender once wrote it.
	Forwarded QuoteKind = "forwarded"
	// RepliedTo is the message that this one replies to, or the part of it that was picked.
	RepliedTo QuoteKind = "replied_to"
	// Shared is anything else: a pasted table, a poll, what another bot made for the sender.
	Shared QuoteKind = "shared"
	// Earlier is a message that was in a thread before the bot was called into it.
	Earlier QuoteKind = "earlier"
)

// Attachment is a file that came with a message.
type Attachment struct {
	Name      string
	MediaType string
	// Size is zero if it is not known.
	Size int64
	// Voice says that it is speech that was recorded as a message.
	Voice bool `json:",omitempty"`
	// Ref is how a [Fetcher] finds the file. It is stored, so it must hold no token.
	Ref string `json:",omitempty"`
	// Open downloads the file. It is called only for senders who are let in, and
	// fails with [ErrRejected] if the file can never be had.
	Open func(ctx context.Context) (io.ReadCloser, error) `json:"-"`
}

// Click is a press of a [Button].
type Click struct {
	// ID is unique to the press, and the same however it is delivered.
	ID string
	// Place and Message are where the button is.
	Place   Place
	Message string
	From    Account
	Data    string
	// Text is what the person wrote in a form, for a button that [AsksForText].
	Text string
}

// AsksForText reports whether a button needs some words, and gives a label for them. A
// platform that has forms shows one and sets [Click.Text]. On any other, the engine asks.
func AsksForText(data string) (label string, ok bool) {
	return "Why, or what should the agent do instead?", strings.HasPrefix(data, "reason:")
}
