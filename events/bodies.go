package events

import "time"

// Body is the content of an event. Only this package's types are bodies, since
// no other could be read back; tell them apart with a type switch or [TypeOf].
type Body interface {
	typeName() string
}

// Events about the session and its holder.
type (
	// SessionCreated is the first event, with the agent and workspace decided.
	SessionCreated struct {
		Spec     Spec     `json:"spec"`
		Settings Settings `json:"settings"`
		// Worktree is set if the workspace is a git worktree made for the session.
		Worktree *Worktree `json:"worktree,omitempty"`
		// Notices say how the session falls short of what was asked. Its first turn repeats them.
		Notices []Notice `json:"notices,omitempty"`
	}
	// SessionClaimed begins an epoch.
	SessionClaimed struct {
		Holder string `json:"holder"`
		// From is the holder that was taken over from, if it had not released.
		From string `json:"from,omitempty"`
	}
	// SessionReleased lets any owner claim at once.
	SessionReleased struct{}
	// SessionConfigured changes settings.
	SessionConfigured struct {
		Change Change    `json:"change"`
		By     Principal `json:"by"`
		// Deferred says that the options wait for the running turn to end.
		Deferred bool `json:"deferred,omitempty"`
		// GatesExpire, with a change of the gate timeout, is when the open gates now expire. Zero is never.
		GatesExpire time.Time `json:"gates_expire,omitzero"`
	}
	// SessionRewound makes the agent's context end at the turn Tip. The log keeps every turn.
	SessionRewound struct {
		Tip uint64    `json:"tip"`
		By  Principal `json:"by"`
		// Removed previews the prompts that an undo took out, oldest first.
		Removed []string `json:"removed,omitempty"`
		// From is the tip that a redo would return to. A reset has none.
		From uint64 `json:"from,omitempty"`
		// Redo says that it takes the latest undo back.
		Redo bool `json:"redo,omitempty"`
		// Files is set if the files were rewound too. Otherwise Kept lists those
		// that the turns changed, which stay as they are.
		Files *Rewind `json:"files,omitempty"`
		Kept  *Stat   `json:"kept,omitempty"`
	}
	// SessionForked says that Child may copy the context up to the turn Tip.
	SessionForked struct {
		Child string    `json:"child"`
		Tip   uint64    `json:"tip"`
		By    Principal `json:"by"`
		// Files is as in [Fork].
		Files bool `json:"files,omitempty"`
	}
	// SessionDeleted is the tombstone. It is alone in the last commit, and
	// folds without the commits before it.
	SessionDeleted struct {
		Pool string `json:"pool"`
		// Cause is what every other command is refused with: [ErrDeleted], or
		// why the session could not be created.
		Cause Error     `json:"cause"`
		By    Principal `json:"by"`
		// Receipt is that of the delete command.
		Receipt *Receipt `json:"receipt,omitempty"`
		// Kept lists the agents' own copies that they did not delete.
		Kept []AgentSession `json:"kept,omitempty"`
	}
	// BindingAdded begins delivery to a place.
	BindingAdded struct {
		Binding Binding `json:"binding"`
	}
	// BindingRemoved ends it.
	BindingRemoved struct {
		Binding string    `json:"binding"`
		Reason  string    `json:"reason,omitempty"`
		By      Principal `json:"by"`
	}
	// EventLost stands in for an event that damage to the store has destroyed, so
	// that the others keep their numbers. Only a repair writes it.
	EventLost struct{}
	// Notice is Belay's own remark to the people watching.
	Notice struct {
		Code string `json:"code"`
		Text string `json:"text"`
	}
)

// Worktree is a git worktree and branch that belong to one session.
type Worktree struct {
	Repo   string `json:"repo"`
	Path   string `json:"path"`
	Branch string `json:"branch"`
	// Base is the branch that it started from, and that a merge goes into.
	Base string `json:"base,omitempty"`
	// Unnamed says that the session had no name or title yet. Its first turn renames the branch.
	Unnamed bool `json:"unnamed,omitempty"`
}

// Events about commands.
type (
	// InputQueued puts an admission at the back of the queue. A continuation
	// goes to the front.
	InputQueued struct {
		Admission Admission `json:"admission"`
	}
	// InputWaiting says why the head of the queue cannot start yet.
	InputWaiting struct {
		Reason string `json:"reason"`
	}
	// QueuePaused keeps queued inputs from starting until a usage limit resets.
	// With no time, it ends the pause.
	QueuePaused struct {
		Until time.Time `json:"until,omitzero"`
	}
	// InputsHeld sets the whole queue aside. Later inputs go past it.
	InputsHeld struct {
		Reason string `json:"reason"`
	}
	// InputsReleased puts the held inputs at the back of the queue.
	InputsReleased struct {
		By Principal `json:"by"`
	}
	// InputSettled ends a command that had no turn of its own.
	InputSettled struct {
		Receipt Receipt   `json:"receipt"`
		By      Principal `json:"by"`
		ReplyTo *ReplyTo  `json:"reply_to,omitempty"`
		Trace   *Trace    `json:"trace,omitempty"`
	}
	// InputRepeated records a command that was dropped because its id was
	// known. With Conflict, its content differed from the first one's.
	InputRepeated struct {
		Admission string    `json:"admission"`
		Conflict  bool      `json:"conflict,omitempty"`
		By        Principal `json:"by"`
	}
)

// Events that begin and end turns.
type (
	// TurnStarted is stored before the agent is given the prompt.
	TurnStarted struct {
		Generation uint64 `json:"generation"`
		Admission  string `json:"admission"`
	}
	// TurnSteered adds a queued steer command to the running turn.
	TurnSteered struct {
		Admission string `json:"admission"`
	}
	// TurnStopping is stored before the agent is told to stop.
	TurnStopping struct {
		Outcome Outcome    `json:"outcome"`
		Cause   Error      `json:"cause"`
		By      *Principal `json:"by,omitempty"`
	}
	// TurnLost marks a turn that was cut off and cannot be carried on.
	TurnLost struct {
		Generation uint64     `json:"generation"`
		Leftovers  *Leftovers `json:"leftovers,omitempty"`
	}
	// TurnEnded settles a turn, and holds it in condensed form.
	TurnEnded struct {
		Receipt Receipt `json:"receipt"`
		Turn    Turn    `json:"turn"`
		// By is who discarded a lost turn.
		By *Principal `json:"by,omitempty"`
		// Reply, if set, has the text of [Turn.FinalReply], so that a receipt need not read Turn whole.
		Reply *Blob `json:"reply,omitempty"`
	}
	// TurnCopied is a turn that a fork began with, or one that is [Turn.Ungated].
	TurnCopied struct {
		Turn Turn `json:"turn"`
	}
)

// Events that come from the agent. They belong to the running turn, if any.
type (
	// Chunk is a streamed piece of a message, thought, memo or tool's output.
	Chunk struct {
		Kind PartKind `json:"kind"`
		// ID is the message's or the tool call's.
		ID   string `json:"id,omitempty"`
		Text string `json:"text"`
	}
	// TextReplaced says that the message with this ID was cut off, and will be
	// given again from its start.
	TextReplaced struct {
		ID string `json:"id"`
	}
	// ToolUpdated replaces all that was known of a tool call.
	ToolUpdated struct {
		Tool Tool `json:"tool"`
	}
	// PlanUpdated replaces the plan.
	PlanUpdated struct {
		Steps []PlanStep `json:"steps"`
	}
	// ImageShown is an image in the agent's reply.
	ImageShown struct {
		Image Attachment `json:"image"`
	}
	// UsageAdded is what was consumed since the last such event.
	UsageAdded struct {
		Usage Usage `json:"usage"`
		// Model is the one that was used, and CacheWrites are those of the cached tokens
		// that were written and not read. A driver gives them if it knows, for the price.
		Model       string `json:"model,omitempty"`
		CacheWrites int64  `json:"cache_writes,omitempty"`
		// Charge is set by the owner, if the turn's prompter has a cap.
		Charge *Charge `json:"charge,omitempty"`
	}
	// TitleSuggested is the agent's title for the session.
	TitleSuggested struct {
		Title string `json:"title"`
	}
	// ContextCompressed summarises every turn before the running one.
	ContextCompressed struct {
		Summary string `json:"summary"`
	}
	// AgentAttached says which of the agent's own sessions holds the context.
	AgentAttached struct {
		// Handle is the driver's way to find that session again.
		Handle string `json:"handle"`
		// Primed says that the agent had lost or never had the conversation,
		// and was given it from the transcript.
		Primed bool `json:"primed,omitempty"`
	}
	// AgentDescribed replaces what is known of the agent's abilities.
	AgentDescribed struct {
		Name     string         `json:"name,omitempty"`
		Version  string         `json:"version,omitempty"`
		Options  []Option       `json:"options,omitempty"`
		Commands []AgentCommand `json:"commands,omitempty"`
		// Tools is empty if the agent does not list its tools.
		Tools []string `json:"tools,omitempty"`
	}
)

// Option is something that can be chosen about an agent. The model's ID is
// always "model".
type Option struct {
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
	Current string `json:"current,omitempty"`
	// Choices is empty if any value will do.
	Choices []Choice `json:"choices,omitempty"`
}

// AgentCommand is a slash command of the agent's own.
type AgentCommand struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Hint        string `json:"hint,omitempty"`
}

// Events about gates and grants.
type (
	// GateOpened asks a person.
	GateOpened struct {
		Gate Gate `json:"gate"`
	}
	// GateSettled is stored before the agent is given the verdict.
	GateSettled struct {
		Resolution Resolution `json:"resolution"`
		Grant      *Grant     `json:"grant,omitempty"`
	}
	// GateDecided is a gate that a grant, mode or rule settled as it opened.
	GateDecided struct {
		Gate       Gate       `json:"gate"`
		Resolution Resolution `json:"resolution"`
	}
	// GateWithdrawn closes a gate with no verdict.
	GateWithdrawn struct {
		Gate   string `json:"gate"`
		Reason string `json:"reason"`
	}
	// VerdictReported says what became of a verdict.
	VerdictReported struct {
		Gate     string   `json:"gate"`
		Delivery Delivery `json:"delivery"`
	}
	// GrantRevoked ends a grant early.
	GrantRevoked struct {
		Grant string    `json:"grant"`
		By    Principal `json:"by"`
	}
)

// AdminAct is an entry in the system log.
type AdminAct struct {
	// Act is "user.added", "grant.revoked" or the like; Subject is what it was done to.
	Act     string    `json:"act"`
	Subject string    `json:"subject"`
	Detail  string    `json:"detail,omitempty"`
	By      Principal `json:"by"`
}

// Unrecognised is an event from a newer Belay. The fold passes over it.
type Unrecognised struct {
	Name string `json:"-"`
}
