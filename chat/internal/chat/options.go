package chat

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Options adjusts the engine. The zero value is ready to use. Every copy of an
// edge should have the same.
type Options struct {
	// Defaults apply to every chat, and Chats overrides them by a chat's id.
	Defaults Settings
	Chats    map[string]Settings
	// Groups gives a role, by a group's id, to members who are not in the user
	// directory. The platform must be a [Grouper].
	Groups map[string]events.Role

	// Commands add to the built-in ones or replace them; Disabled turns some off.
	Commands []Command
	Disabled []string
	// CatchAll, if set, gets each command that neither Belay nor the agent knows.
	CatchAll Handler

	// NotifyAfter is how long a gate waits before it goes to the direct messages
	// of the session's creator. The default is 30 seconds.
	NotifyAfter time.Duration
	// Automatic verdicts share a notice, sent after BatchQuiet without another and
	// BatchWait at most. The defaults are 1.5 and 10 seconds.
	BatchQuiet, BatchWait time.Duration
	// ErrorDebounce is how long a repeated error is counted in the first one's
	// message, unless its turn has shown a reply. The default is a minute.
	ErrorDebounce time.Duration
	// LongReply is how many messages a reply may fill before it becomes a file.
	// The default is 6.
	LongReply int

	// Transcribe, if set, turns voice notes into text.
	Transcribe Transcriber

	// Metrics, if set, gets the edge's metrics, labelled with the platform's name.
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Settings are for the sessions that start in a chat. An empty field has its default.
type Settings struct {
	Agent, Workspace, Pool string
	// Runner names a remote runner, if the sessions are to be on one.
	Runner string
	// Quiet hides tool activity and plans.
	Quiet *bool
}

// Command is something to type after "!" or "/".
type Command struct {
	// Name is one word, in any case. Hint shows the arguments of Run in the help.
	Name, Hint, Description string
	// Run handles it. If that is nil, Prompt is submitted, with the arguments in place of "{args}".
	Run    Handler
	Prompt string
}

// Handler runs a command for anyone who is let in, and returns a reply in
// Markdown, which may be empty. An error is shown as one line. It runs a second
// time only if its process stops before the reply is stored.
type Handler func(ctx context.Context, call Call) (reply string, err error)

// Call is a command that someone typed.
type Call struct {
	// Name is in lower case, and Args is all that follows it.
	Name, Args string
	// InputID is the same each time that this message is handled.
	InputID string
	Place   Place
	// Client acts as the sender. Session is the place's, or nil.
	Client  *client.Client
	Session *client.Session
}
