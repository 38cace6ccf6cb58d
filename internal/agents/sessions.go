package agents

import (
	"context"

	"github.com/belay/belay/events"
)

// SessionStore is a [Driver] whose agents keep sessions of their own, which people
// may also use without Belay. Each call that takes a context starts an agent in
// workspace, gives it no prompt, and returns once it is dead. What the agent
// cannot do fails with [events.ErrUnsupported].
type SessionStore interface {
	Driver
	// SessionID is the agent's name for the session in a handle. It is a handle too.
	SessionID(handle string) string
	// ListSessions returns up to limit sessions of the workspace, newest first.
	ListSessions(ctx context.Context, workspace string, limit int) ([]events.AgentSession, error)
	// FindSession looks in every folder, and fails with [events.ErrNotFound].
	FindSession(ctx context.Context, workspace, id string) (events.AgentSession, error)
	// ReadSession returns the turns that the agent has a record of, oldest first, and
	// fails if they pass limit bytes. Each has a prompt, parts, an outcome and perhaps
	// a summary. Its input id, and the id of each part, are the same at every reading.
	ReadSession(ctx context.Context, workspace, id string, limit int) ([]events.Turn, error)
	// DeleteSessions succeeds for a session that is already gone.
	DeleteSessions(ctx context.Context, workspace string, ids []string) error
	// Terminal says how to open a session in the agent's terminal program.
	Terminal(workspace, id string) (events.TerminalProgram, error)
}

// Instructed is an [Agent] that may see to [Launch.Instructions] itself. For any
// other, the runner puts them before each prompt.
type Instructed interface {
	TakesInstructions() bool
}
