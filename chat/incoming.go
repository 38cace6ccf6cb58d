package chat

import (
	"context"
	"io"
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

// Message is something that a person wrote. What bots write, and edits, are not messages.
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
	Text        string
	Attachments []Attachment
	// Direct says that only the sender and the bot are in the chat.
	Direct bool
	// Mentioned says that it names the bot.
	Mentioned bool
	// ReplyTo is the id of the message that it quotes, if any.
	ReplyTo string
	// Slash says that it is a command sent through the platform's own menu, which
	// left no message behind. Its ID is unique, and nothing more.
	Slash bool
}

// Attachment is a file that came with a message.
type Attachment struct {
	Name      string
	MediaType string
	// Size is zero if it is not known.
	Size int64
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
}
