package events

import (
	"time"

	"github.com/belay/belay/internal/plain"
)

// Kind says what a command asks for.
type Kind string

// The kinds of command.
const (
	// KindOpen changes nothing. Its receipt shows that an owner has the session.
	KindOpen Kind = "open"
	// KindSubmit queues Prompt.
	KindSubmit Kind = "submit"
	// KindSteer adds Prompt to the running turn if the agent takes it in time.
	// Otherwise it runs as a turn of its own.
	KindSteer Kind = "steer"
	// KindCompress queues a turn in which the agent shortens its context.
	KindCompress Kind = "compress"
	// KindCancel cancels the admission Target, or else the turn of Generation.
	KindCancel Kind = "cancel"
	// KindAmend puts Prompt in the place of the sender's own queued admission Target, as an
	// input of its own, or with no Prompt takes Target out. It never touches a turn that has started.
	KindAmend Kind = "amend"
	// KindAnswer settles a gate with Answer.
	KindAnswer Kind = "answer"
	// KindDiscard goes on without the lost turn of Generation.
	KindDiscard Kind = "discard"
	// KindContinue discards the lost turn of Generation and starts one that
	// tells the agent it was cut off. If that turn has ended, with a request
	// that expired, it starts one in which the agent can ask again.
	KindContinue Kind = "continue"
	// KindConfigure applies Change.
	KindConfigure Kind = "configure"
	// KindRevoke ends the session's grant Target.
	KindRevoke Kind = "revoke"
	// KindReset empties the agent's context.
	KindReset Kind = "reset"
	// KindUndo takes the last Count turns out of the agent's context, and with Files their changes too.
	KindUndo Kind = "undo"
	// KindRedo takes the latest undo back.
	KindRedo Kind = "redo"
	// KindCommit makes a git commit of the session's changes, with Message.
	KindCommit Kind = "commit"
	// KindMerge merges the session's branch into its base.
	KindMerge Kind = "merge"
	// KindRetry undoes the last turn and runs its prompt as a new one.
	KindRetry Kind = "retry"
	// KindFork lets the session Target begin with a copy of this one's context,
	// or with Turn, of the context and the files as they were after that turn.
	KindFork Kind = "fork"
	// KindBind delivers the session's output to Binding from now on.
	KindBind Kind = "bind"
	// KindUnbind ends the binding Target, for Reason.
	KindUnbind Kind = "unbind"
	// KindAnnounce logs Prompt's text as a [Notice] with the code [Announced],
	// for bindings to deliver. The agent never sees it.
	KindAnnounce Kind = "announce"
	// KindHold sets the whole queue aside, for Reason. A restore sends it.
	KindHold Kind = "hold"
	// KindRelease puts the held inputs back in the queue.
	KindRelease Kind = "release"
	// KindDrop discards the held inputs.
	KindDrop Kind = "drop"
	// KindDelete erases the session, for Reason, leaving a tombstone.
	KindDelete Kind = "delete"
)

// Announced is the code of the [Notice] that comes just before the ending of a
// [KindAnnounce] command. MaxAnnouncement bounds its text, in bytes.
const (
	Announced       = "announced"
	MaxAnnouncement = 16 << 10
)

// Command is a request to change a session, as it is stored in the inbox.
// Every command ends in one [Receipt].
type Command struct {
	Kind Kind `json:"kind"`
	// InputID is the sender's name for the command. Sending it again changes
	// nothing and leads to the same receipt.
	InputID string `json:"input_id"`
	// Hash is [Command.ContentHash], taken before the prompt was abridged.
	Hash string    `json:"hash"`
	By   Principal `json:"by"`
	Sent time.Time `json:"sent,omitzero"`

	// Generation and Revision are fences: the command is refused as stale
	// unless the session is still there. Commands that name a turn or rewrite
	// the context need Generation; Revision is checked when it is not zero.
	Generation uint64 `json:"generation,omitempty"`
	Revision   uint64 `json:"revision,omitempty"`

	Prompt *Prompt `json:"prompt,omitempty"`
	// Instructions is how many bytes at the start of Prompt's text are the standing
	// instructions of the route or schedule that sends it. The owner takes them out.
	Instructions int `json:"instructions,omitempty"`
	// Mode is that of the route or schedule that sends the prompt. From anyone else it is ignored.
	Mode Mode `json:"mode,omitempty"`
	// Yes allows each permission that the prompt's turn asks for.
	Yes    bool    `json:"yes,omitempty"`
	Answer *Answer `json:"answer,omitempty"`
	Change *Change `json:"change,omitempty"`
	// Confirm accepts a change that the operator has marked as guarded, or a
	// rewind of changes that may not all be the agent's.
	Confirm bool     `json:"confirm,omitempty"`
	Target  string   `json:"target,omitempty"`
	Count   int      `json:"count,omitempty"`
	Binding *Binding `json:"binding,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	// Files has an undo or a retry rewind the files too.
	Files   bool   `json:"files,omitempty"`
	Turn    uint64 `json:"turn,omitempty"`
	Message string `json:"message,omitempty"`
	// ReplyTo is where the command's ending goes. A repeat's is ignored.
	ReplyTo *ReplyTo `json:"reply_to,omitempty"`
	// Trace is set by a client whose context has one.
	Trace *Trace `json:"trace,omitempty"`
}

// ContentHash identifies what the command asks for. It leaves out who sent
// it, when, and its fences, because an honest retry may differ in those.
func (c Command) ContentHash() string {
	return Digest(plain.JSON(struct {
		Kind    Kind     `json:"kind"`
		Prompt  *Prompt  `json:"prompt,omitempty"`
		Answer  *Answer  `json:"answer,omitempty"`
		Change  *Change  `json:"change,omitempty"`
		Target  string   `json:"target,omitempty"`
		Count   int      `json:"count,omitempty"`
		Binding *Binding `json:"binding,omitempty"`
		Files   bool     `json:"files,omitempty"`
		Turn    uint64   `json:"turn,omitempty"`
		Message string   `json:"message,omitempty"`
	}{c.Kind, c.Prompt, c.Answer, c.Change, c.Target, c.Count, c.Binding, c.Files, c.Turn, c.Message}))
}
