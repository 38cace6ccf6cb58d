package chat

import "github.com/belay/belay/chat/internal/chat"

// What a platform implements. Follow a link for the methods and their contracts.
type (
	// Platform is one chat service: transport and rendering, and no logic. See [chat.Platform].
	Platform = chat.Platform
	// Typist is a platform that can show that the bot is at work. See [chat.Typist].
	Typist = chat.Typist
	// Grouper is a platform whose accounts have groups, which may confer a role. See [chat.Grouper].
	Grouper = chat.Grouper
	// Fetcher is a platform whose files any copy of the edge can download. See [chat.Fetcher].
	Fetcher = chat.Fetcher
	// ThreadReader is a platform that can read a thread that the bot is called into. See [chat.ThreadReader].
	ThreadReader = chat.ThreadReader
	// Rereader is a platform that spreads one person's messages over several copies. See [chat.Rereader].
	Rereader = chat.Rereader
	// Menu is a platform that has a list of commands of its own. See [chat.Menu].
	Menu = chat.Menu
	// Traits are the fixed facts about a platform. See [chat.Traits].
	Traits = chat.Traits
)

// What the engine sends.
type (
	// Place is somewhere that people talk. See [chat.Place].
	Place = chat.Place
	// Once says which send a call is, so that repeating the call need not repeat the send. See [chat.Once].
	Once = chat.Once
	// Content is what a message shows. See [chat.Content].
	Content = chat.Content
	// Button is something to press under a message. See [chat.Button].
	Button = chat.Button
	// Style is a button's colour, where the platform has any.
	Style = chat.Style
	// File is a file to send. See [chat.File].
	File = chat.File
)

// The styles of a button, besides the zero value.
const (
	Primary = chat.Primary
	Danger  = chat.Danger
)

// What a platform hands to the engine.
type (
	// Host is the engine, as a listening platform sees it. See [chat.Host].
	Host = chat.Host
	// Directory is what the engine's [Host] also is. See [chat.Directory].
	Directory = chat.Directory
	// Chat is a chat to catch up on. See [chat.Chat].
	Chat = chat.Chat
	// Account is a person on the platform. See [chat.Account].
	Account = chat.Account
	// Message is something that a person wrote. See [chat.Message].
	Message = chat.Message
	// Quote is words that came with a message, and are not its sender's own. See [chat.Quote].
	Quote = chat.Quote
	// QuoteKind says how a [Quote] came to be with a message.
	QuoteKind = chat.QuoteKind
	// Sequel says what may follow a message as a part of the same send.
	Sequel = chat.Sequel
	// Attachment is a file that came with a message. See [chat.Attachment].
	Attachment = chat.Attachment
	// Click is a press of a [Button]. See [chat.Click].
	Click = chat.Click
)

// AsksForText reports whether a button needs some words, and gives a label for them. A
// platform that has forms shows one and sets [Click.Text]. On any other, the engine asks.
func AsksForText(data string) (label string, ok bool) { return chat.AsksForText(data) }

// The kinds of sequel.
const (
	MoreText    = chat.MoreText
	MoreOfLine  = chat.MoreOfLine
	MoreItems   = chat.MoreItems
	MoreComment = chat.MoreComment
)

// The kinds of quotation.
const (
	Forwarded = chat.Forwarded
	RepliedTo = chat.RepliedTo
	Shared    = chat.Shared
	Earlier   = chat.Earlier
)

// What a [Platform] wraps, with the service's own words, to say that a call had
// no effect and never will.
var (
	// ErrGone means that the place cannot be reached any more: the thread was
	// deleted, or the bot was blocked or removed. It ends the binding.
	ErrGone = chat.ErrGone
	// ErrClosed is an [ErrGone] that can be undone: a topic was closed, or the bot lost
	// a right. The binding stays, and what it has to show waits.
	ErrClosed = chat.ErrClosed
	// ErrNoMessage means that a message was deleted or can no longer be edited.
	ErrNoMessage = chat.ErrNoMessage
	// ErrRejected means that the service refuses this content, though the place
	// is fine. A bad token is not that: replies wait until it is mended.
	ErrRejected = chat.ErrRejected
)

// RateLimitError means that a call had no effect, and that the service wants a
// pause. A [Platform] returns a pointer to one. See [chat.RateLimitError].
type RateLimitError = chat.RateLimitError

// How the engine is set up.
type (
	// Options adjusts the engine. The zero value is ready to use. See [chat.Options].
	Options = chat.Options
	// Settings are for the sessions that start in a chat. See [chat.Settings].
	Settings = chat.Settings
	// Command is something to type after "!" or "/". See [chat.Command].
	Command = chat.Command
	// Handler runs a command, and returns a reply in Markdown. See [chat.Handler].
	Handler = chat.Handler
	// Transcriber turns a recording into text.
	Transcriber = chat.Transcriber
	// Call is a command that someone typed. See [chat.Call].
	Call = chat.Call
)
