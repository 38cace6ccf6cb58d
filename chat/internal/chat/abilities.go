package chat

import (
	"context"
	"io"
)

// Fetcher is a platform whose files any copy of the edge can download, by their [Attachment.Ref].
// Without it, a message with files is never joined to another, and its voice notes are not transcribed.
type Fetcher interface {
	// Fetch is [Attachment.Open].
	Fetch(ctx context.Context, ref string) (io.ReadCloser, error)
}

// ThreadReader is a platform that can read what was said in a thread before the bot was called into it.
type ThreadReader interface {
	// ThreadBefore returns the thread's first message, and at most limit of the latest
	// before a given one, oldest first. Bots' messages count too.
	ThreadBefore(ctx context.Context, in Place, message string, limit int) ([]Quote, error)
}

// Rereader is a platform that spreads one person's messages over several copies of
// the edge, so that a part of a send may be late or lost with its copy.
type Rereader interface {
	// Reread hands to host what was written in a place from a message on.
	Reread(ctx context.Context, host Host, in Place, from string) error
}

// Menu is a platform that has a list of commands of its own.
type Menu interface {
	// SetCommands replaces the list. It leaves out those whose names the platform cannot have.
	SetCommands(ctx context.Context, commands []Command) error
}

// Directory is what the engine's [Host] also is. It is for a platform that must
// decide something before there is any message: whether to accept an invitation, or what to catch up on.
type Directory interface {
	// Knows reports whether an account has a role.
	Knows(ctx context.Context, account string) (bool, error)
	// Pairing reports whether a pairing code has been issued and can still be used.
	Pairing(ctx context.Context) (bool, error)
	// Threads lists the threads of a chat that sessions have lately been used in.
	Threads(ctx context.Context, chat string) ([]string, error)
}

// Transcriber turns a recording into text.
type Transcriber func(ctx context.Context, recording File) (string, error)
