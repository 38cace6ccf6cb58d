package chat

import (
	"context"
	"time"

	"github.com/belay/belay/chat/markup"
)

// Platform is one chat service: transport and rendering, and no logic. Its
// methods are called concurrently, and from several processes at once.
//
// A method tries once, and neither sleeps nor retries. It fails with a
// [RateLimitError], [ErrGone], [ErrClosed], [ErrNoMessage] or [ErrRejected] where the
// service said so. Any other error leaves the call in doubt: it may have taken
// effect, and the engine will repeat it.
//
// A platform may also be a [Typist], a [Grouper], a [Fetcher], a [ThreadReader],
// a [Rereader] and a [Menu].
type Platform interface {
	Traits() Traits
	// Listen hands what people send to host until ctx ends. If it returns sooner
	// it is called again after a pause, unless the error is [ErrRejected], which
	// here means that trying again cannot help.
	Listen(ctx context.Context, host Host) error
	// Post sends a message, which must notify nobody whom it names, and returns its id.
	Post(ctx context.Context, to Place, once Once, content Content) (id string, err error)
	// Edit replaces a message's text and buttons. To change nothing is no error.
	Edit(ctx context.Context, in Place, id string, content Content) error
	// Upload sends a file of at most [Traits.FileBytes].
	Upload(ctx context.Context, to Place, once Once, file File) error
	// OpenThread starts a thread in a chat, under the message root or, if that is
	// empty, by itself. The title is plain text of at most 80 characters. Where a
	// chat cannot have threads, it returns the chat itself.
	OpenThread(ctx context.Context, chat, root, title string, once Once) (Place, error)
	// Direct returns the place of the bot's direct messages with an account. It
	// must equal the Place of a [Message] sent there.
	Direct(ctx context.Context, account string) (Place, error)
}

// Typist is a platform that can show that the bot is at work.
type Typist interface {
	// Typing turns the sign on, and is called again every [Traits.Typing]; or off.
	Typing(ctx context.Context, in Place, on bool) error
}

// Grouper is a platform whose accounts have groups, which may confer a role.
type Grouper interface {
	// InGroup decides access, so its answer may be at most a minute old.
	InGroup(ctx context.Context, account, group string) (bool, error)
}

// Traits are the fixed facts about a platform.
type Traits struct {
	// Name is one lower-case word. It names the platform in logs, bindings and users' accounts.
	Name string
	// Dialect renders Markdown into pieces. Each must fit a post and an edit, with buttons.
	Dialect markup.Dialect
	// PostsOnce says that Post honours [Once]. Without it the engine posts a
	// placeholder, stores its id and edits it, so that only a placeholder can repeat.
	// Cards and notifications are posted as they are, for a phone's preview, and so may repeat.
	PostsOnce bool
	// FileBytes is the largest upload. Zero means that there are no files.
	FileBytes int
	// Pace is the least time between two edits of text that is still growing.
	Pace time.Duration
	// Typing is how often a [Typist] must be told again.
	Typing time.Duration
}

// Place is somewhere that people talk. A session is bound to places.
type Place struct {
	// Chat is a channel, a group or a direct conversation. Rate limits and
	// settings apply to it and to its threads together.
	Chat string `json:"chat"`
	// Thread is a thread or topic in Chat, or empty for the chat itself.
	Thread string `json:"thread,omitempty"`
}

// Once says which send a call is, so that repeating the call need not repeat the send.
type Once struct {
	// Key is at most 25 lower-case letters and digits. Calls with the same key have the same content.
	Key string
	// Since is zero on the first call with this key. Otherwise it is when the
	// first began, and one of them may have taken effect: the platform looks for
	// that send, allowing for its clock to differ, and makes no second one.
	Since time.Time
	// After, if not empty, is a message in the same place that is older than this
	// send. It is the last one that the same binding posted.
	After string
}

// Content is what a message shows.
type Content struct {
	// Text is one piece as [markup.Split] rendered it. It is never empty.
	Text string
	// Buttons are at most ten, and have different Data.
	Buttons []Button
}

// Button is something to press under a message.
type Button struct {
	// Label is plain text of at most 60 characters.
	Label string `json:"label"`
	// Data is 1 to 64 bytes of printable ASCII, and comes back in a [Click].
	Data  string `json:"data"`
	Style Style  `json:"style,omitempty"`
}

// Style is a button's colour, where the platform has any.
type Style string

// The styles of a button, besides the zero value.
const (
	Primary Style = "primary"
	Danger  Style = "danger"
)

// File is a file to send.
type File struct {
	Name      string
	MediaType string
	Data      []byte
}
