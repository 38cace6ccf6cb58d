package events

import "time"

// Commands about the session that the agent keeps for itself. They read and change
// the owner's files outside the gates, so each needs the admin role.
const (
	// KindImport takes up the agent's own session Target, and logs the turns of it that
	// the log lacks. It is also the kind of those turns.
	KindImport Kind = "import"
	// KindNative hands the session to the agent's terminal program, for as long as
	// its sender stays. It is also the kind of the turns that are taken there.
	KindNative Kind = "native"
	// KindReclaim takes the session back, and logs those turns. Target, if set,
	// is the [Native.ID] of the only hand-over that it may end.
	KindReclaim Kind = "reclaim"
)

// Ungated is the code of the notice that every turn with [Turn.Ungated] begins with.
const Ungated = "ungated"

// Native says that a session is in its agent's terminal program. No turn starts meanwhile.
type Native struct {
	// ID is the admission id of the command that handed it over.
	ID string    `json:"id"`
	By Principal `json:"by"`
	// Last names the end of the agent's own record at that time.
	Last string `json:"last,omitempty"`
}

type (
	// NativeOpened hands the session over. Its agent has been stopped.
	NativeOpened struct {
		Native Native `json:"native"`
	}
	// NativeClosed takes it back.
	NativeClosed struct {
		By Principal `json:"by"`
	}
	// TurnsImported follows the [TurnCopied] events of an import, a hand-over or its end.
	TurnsImported struct {
		Count int       `json:"count"`
		By    Principal `json:"by"`
		// Failure is why the agent's record could not be read, if it could not.
		Failure string `json:"failure,omitempty"`
	}
)

// AgentSession is a session that an agent keeps for itself.
type AgentSession struct {
	Agent string `json:"agent"`
	ID    string `json:"id"`
	// Workspace is empty if the agent does not say.
	Workspace string    `json:"workspace,omitempty"`
	Title     string    `json:"title,omitempty"`
	Updated   time.Time `json:"updated,omitzero"`
}

// AgentSessions is a list of them, most recently active first.
type AgentSessions struct {
	Sessions []AgentSession `json:"sessions"`
	// More says that older ones were left out.
	More bool `json:"more,omitempty"`
	// Problems has a sentence for each agent that could not be asked.
	Problems []string `json:"problems,omitempty"`
}

// TerminalProgram is how to run an agent's terminal program on one of its sessions. Env may
// hold secrets, so this type is never stored.
type TerminalProgram struct {
	Path string   `json:"path"`
	Args []string `json:"args"`
	Dir  string   `json:"dir"`
	// Env is what the owner gives the agent.
	Env []string `json:"env"`
	// Confined says that the operator has put the agent in a wrapper or a sandbox.
	Confined bool `json:"confined,omitempty"`
	// UID is the owner's user, whose files the agent's sessions are.
	UID int `json:"uid"`
}
