// Package agents is the contract between a session's runner and the drivers
// that run agents. Each driver is a package below this one, and passes the
// suite in agenttest.
//
// A driver translates and nothing more. It holds no policy and stores nothing:
// it reports to a [Host], asks the host at every gate, and tells its agent
// "allow once" or "reject once", never "always".
package agents

import (
	"context"
	"errors"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/sandbox"
)

// Driver starts agents of one configured kind. It is safe for concurrent use.
type Driver interface {
	// Start readies an agent for one session. ctx bounds the start alone; the
	// agent lives until Close.
	Start(ctx context.Context, launch Launch) (Agent, error)
	// Resident reports whether an agent keeps a process between turns. Those
	// that do count against the owner's cap on agents.
	Resident() bool
}

// Resumer is a [Driver] whose agents have no memory but the log, so that a new
// one can carry on a turn unless a tool call was running. Asking again with the
// same [Request.Key] then leads to the same gate, or to its verdict.
type Resumer interface {
	Driver
	// Resumes only marks the driver.
	Resumes()
}

// Launch is what an agent starts with. When any of it changes, the runner
// closes the agent and starts another.
type Launch struct {
	Session   string
	Workspace string
	// Handle is from the last [events.AgentAttached]. If it is empty or cannot
	// be resumed, the driver gives the agent [Host.History] and reports that
	// with Primed.
	Handle string
	// Instructions add to the agent's system prompt, if it is [Instructed].
	Instructions string
	MCP          []events.MCPServer
	Host         Host
}

// Agent runs one session's turns, one at a time.
type Agent interface {
	// Run gives the agent one prompt, at most once, and returns when the turn
	// is over and all its output has been emitted.
	//
	// A nil error completes the turn. [events.ErrDenied] cancels it, and
	// [events.ErrUnsupported] refuses it. Any other error fails it, and its
	// text is the reason that people read.
	//
	// Cancelling ctx stops the turn, and Run returns within a few seconds
	// whatever the agent does. After any error but those two, or one marked
	// with [ErrIntact], the runner calls Close, so the next turn has a new agent.
	//
	// If the agent has died or been closed since the last turn, Run returns [ErrGone].
	Run(ctx context.Context, turn Turn) error
	// Close returns once the agent and all its descendants are dead. It may be
	// called more than once, and while Run is running, which then fails with
	// an error other than [ErrGone].
	Close() error
}

// ErrGone says that the agent was dead before it was given anything, so the
// runner may give the turn to a new one.
var ErrGone = errors.New("the agent had already exited")

// ErrIntact is in the chain of a failure that leaves the agent fit for the next turn.
var ErrIntact = errors.New("the agent is intact")

// Intact marks err with [ErrIntact], and leaves its text as it is.
func Intact(err error) error { return intact{err} }

type intact struct{ error }

func (e intact) Unwrap() []error { return []error{e.error, ErrIntact} }

// Turn is what an agent is asked to do.
type Turn struct {
	Generation uint64
	// Kind is [events.KindCompress] for a request to shorten the context, and
	// [events.KindContinue] after a lost turn. With [events.KindUnprompted] the agent
	// is given nothing, and the turn follows what it is doing until that is over.
	// Any other kind is a plain prompt.
	Kind events.Kind
	// Prompt is whole. For a continuation it holds Belay's words to the agent.
	Prompt events.Prompt
	// Resume is the turn so far, whole, if another agent began it. Only the agents
	// of a [Resumer] are given one.
	Resume *events.Turn
	// Options are the ones that people chose; the driver applies any that differ
	// from the agent's.
	Options map[string]string
	// Plan says that the session is in plan mode; see [Planner].
	Plan bool
	// Steers may be nil.
	Steers Steers
	// Yield is closed, in an unprompted turn, once a prompt waits behind it.
	Yield <-chan struct{}
}

// Host is the session, as a driver sees it. It is safe for concurrent use and
// valid until Close, between turns too. Calls take effect in the order made.
type Host interface {
	// Emit reports a [events.Chunk], [events.TextReplaced], [events.ToolUpdated],
	// [events.PlanUpdated], [events.ImageShown], [events.UsageAdded], [events.TitleSuggested],
	// [events.ContextCompressed], [events.AgentAttached],
	// [events.AgentDescribed], [events.BackgroundChanged] or [events.Notice], and
	// what [Planner] and [Steers] call for. Values
	// may be of any size, and must not be changed afterwards. The host coalesces
	// text, and closes tool calls that a turn leaves open.
	//
	// A driver whose agent has died with tasks says so in Stopped, with a clause
	// such as "the agent's process had ended". The host makes the sentence that people read.
	//
	// Emit blocks while too much waits to be stored, and a driver then stops
	// reading its agent. It fails once the session has gone.
	Emit(body events.Body) error
	// Sync returns once everything emitted so far is stored.
	Sync(ctx context.Context) error
	// Ask opens a gate and returns without waiting for the answer.
	Ask(request Request) Gate
	// RequestTurn says that the agent has begun to work with no turn running. Until
	// withdraw is called, the host owes it a call of Run: an unprompted turn, or one
	// with a prompt that was already on its way. The driver holds the agent's output
	// and requests back until then. A host that will give no turn closes the agent.
	RequestTurn() (withdraw func())
	// Afford returns nil if the session may spend more, first asking a person
	// if it is past its budget. The runner calls it before each turn; a driver
	// that calls a model itself calls it before each further request.
	Afford(ctx context.Context) error
	// Steering takes the messages that people have added to the running turn.
	// A driver that never calls it leaves them to run as turns of their own.
	Steering(ctx context.Context) ([]events.Prompt, error)

	// History returns the earlier turns of the context, oldest first and whole.
	// It begins at the latest turn that has a Summary. If limit is positive, it
	// leaves out older turns once it has about that many bytes. Of a turn
	// that is past [events.LargeTurn] it has only the end; see [events.TurnReader.Tail].
	History(ctx context.Context, limit int) ([]events.Turn, error)
	// Load reads an attachment's bytes; Save stores an image's.
	Load(ctx context.Context, blob events.Blob) ([]byte, error)
	Save(ctx context.Context, data []byte) (events.Blob, error)
}

// Request is what an agent asks: a permission if Tool is set, else questions.
type Request struct {
	// Key, if set, is the driver's own name for the request and becomes part of
	// the gate's id. It is unique in a turn, and at most 64 letters, digits and
	// underscores.
	Key       string
	Tool      *events.Tool
	Message   string
	Questions []events.Question
}

// Gate is a request that has been put to the session.
type Gate interface {
	// Wait returns the verdict once it is stored. It returns [ErrWithdrawn] if
	// the gate closed without one: the driver or the agent withdrew it, or the
	// turn was stopped.
	Wait(ctx context.Context) (events.Resolution, error)
	// Withdraw says that the agent no longer asks. If a verdict was stored
	// meanwhile, it is reported as superseded.
	Withdraw(reason string)
	// Delivered says that the agent has the verdict. One that is not reported
	// so by the end of the turn counts as superseded.
	Delivered()
}

// ErrWithdrawn is from [Gate.Wait]. It is neither an approval nor a denial.
var ErrWithdrawn = errors.New("the gate was withdrawn")

// Program is how to run an agent's process.
type Program struct {
	// Command is the program and its arguments. The shell driver appends the
	// prompt to it.
	Command []string
	// Wrapper goes before Command, to run it as another user or in a sandbox.
	// "{workspace}" in it stands for the session's workspace.
	Wrapper []string
	// Env is added to the cleaned environment.
	Env map[string]string
	// Sandbox, if set, confines the program and its wrapper.
	Sandbox *sandbox.Policy `json:",omitempty"`
}

// Sandboxed is a [Driver] whose agents may have a sandbox.
type Sandboxed interface {
	// Sandbox is nil if they have none.
	Sandbox() *sandbox.Policy
}

// SandboxOf returns the sandbox of a driver's agents, or nil.
func SandboxOf(driver Driver) *sandbox.Policy {
	if d, ok := driver.(Sandboxed); ok {
		return d.Sandbox()
	}
	return nil
}
