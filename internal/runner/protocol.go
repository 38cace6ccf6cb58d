package runner

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

// Protocol is the version of the messages in this file. A running agent keeps
// its runner across an upgrade, so a release must go on speaking the version
// before its own. Fields may be added without a new version: both ends pass
// over those that they do not know.
const Protocol = 1

// Term ranks the holders of a session. A restore or a repair can take epochs
// back, so the time of the last one comes first.
type Term struct {
	Restored int64  `json:"restored,omitempty"`
	Epoch    uint64 `json:"epoch"`
}

func (t Term) compare(other Term) int {
	return cmp.Or(cmp.Compare(t.Restored, other.Restored), cmp.Compare(t.Epoch, other.Epoch))
}

// Order is a message from the owner. One field is set, and perhaps Ack too.
type Order struct {
	// Attach is the first order of every connection.
	Attach *Attach `json:"attach,omitempty"`
	Start  *Start  `json:"start,omitempty"`
	// Stop interrupts the turn of that generation, or ends it unstarted.
	Stop uint64 `json:"stop,omitempty"`
	// Steer says that a steering message is waiting; see [OfferSteer].
	Steer bool `json:"steer,omitempty"`
	// Yield tells the unprompted turn of that generation that a prompt is waiting.
	Yield   uint64   `json:"yield,omitempty"`
	Verdict *Verdict `json:"verdict,omitempty"`
	Result  *Result  `json:"result,omitempty"`
	// Job is work on the files between turns. A runner does only the first that it is sent.
	Job *Job `json:"job,omitempty"`
	// Ack lets the runner forget the frames up to this one.
	Ack uint64 `json:"ack,omitempty"`
	// TextInterval goes with an Ack, from an owner that wants text less often than usual.
	TextInterval time.Duration `json:"text_interval,omitempty"`
	// Detach says that the owner is going, and how long to wait for the next.
	Detach *time.Duration `json:"detach,omitempty"`
	// Quit ends the agent, its descendants and the runner.
	Quit bool `json:"quit,omitempty"`
}

// Attach makes an owner the one that the runner obeys.
type Attach struct {
	Protocol int  `json:"protocol"`
	Term     Term `json:"term"`
	// After is the last frame that the owner has. The runner sends the rest.
	After uint64 `json:"after"`
	// AdoptWithin is how long the runner outlives this owner.
	AdoptWithin time.Duration `json:"adopt_within"`
}

// Start gives the agent a turn. A runner starts each generation at most once.
type Start struct {
	Generation uint64      `json:"generation"`
	Kind       events.Kind `json:"kind"`
	// By sent the prompt.
	By events.Principal `json:"by,omitzero"`
	// Prompt is as the log has it, so it may be abridged.
	Prompt     events.Prompt     `json:"prompt"`
	Options    map[string]string `json:"options,omitempty"`
	Workspace  string            `json:"workspace"`
	Handle     string            `json:"handle,omitempty"`
	MCP        []events.MCPRef   `json:"mcp,omitempty"`
	OverBudget bool              `json:"over_budget,omitempty"`
	// Plan says that the session is in plan mode.
	Plan bool `json:"plan,omitempty"`
	// Instructions are the session's standing ones.
	Instructions string `json:"instructions,omitempty"`
	// Files says how the workspace is tracked. Worktree is the session's, if it has
	// one, and Title is what to name its branch after if that is still unnamed.
	Files    FileSettings     `json:"files,omitzero"`
	Worktree *events.Worktree `json:"worktree,omitempty"`
	Title    string           `json:"title,omitempty"`
	// Resume is set for a turn that another runner began.
	Resume *Resume `json:"resume,omitempty"`
}

// Resume is how far a turn had come.
type Resume struct {
	Turn events.Turn `json:"turn"`
	// Budgets counts the budget gates that have been settled.
	Budgets int `json:"budgets,omitempty"`
}

// ResumeOf describes a state's running turn.
func ResumeOf(state *events.State) *Resume {
	resume := &Resume{Turn: *state.Turn}
	for _, id := range state.Issued {
		if _, open := state.Gate(id); !open && strings.Contains(id, budgetName) {
			resume.Budgets++
		}
	}
	return resume
}

// AskID names a request of the agent's. The gate's id is made from it, so it
// is the same under every owner.
type AskID struct {
	Generation uint64 `json:"generation"`
	Name       string `json:"name"`
}

// Verdict closes an ask. With no resolution, the gate was withdrawn.
type Verdict struct {
	Ask        AskID              `json:"ask"`
	Resolution *events.Resolution `json:"resolution,omitempty"`
}

// Frame is a message from the runner. One field is set, besides Number.
type Frame struct {
	// Number counts the frames of the first group, which the log accounts for.
	Number    uint64        `json:"n,omitempty"`
	Text      *events.Chunk `json:"text,omitempty"`
	Emit      *events.Event `json:"emit,omitempty"`
	Ask       *Ask          `json:"ask,omitempty"`
	Withdraw  *Withdraw     `json:"withdraw,omitempty"`
	Delivered *AskID        `json:"delivered,omitempty"`
	End       *End          `json:"end,omitempty"`

	// These have no number. They belong to one connection, and are sent afresh
	// on the next: Welcome first, and the others after the frames to replay.
	Welcome *Welcome `json:"welcome,omitempty"`
	// Waiting lists the asks that have had no verdict.
	Waiting []AskID `json:"waiting,omitempty"`
	Call    *Call   `json:"call,omitempty"`
	Wake    *Wake   `json:"wake,omitempty"`
	Done    *Done   `json:"done,omitempty"`

	// Size is the length of the frame as it was received.
	Size int `json:"-"`
}

// Welcome answers an [Attach].
type Welcome struct {
	Protocol int `json:"protocol"`
	// Generation is the last turn that the runner has been given.
	Generation uint64 `json:"generation,omitempty"`
	// Fingerprint identifies the program and settings that the runner began with.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Wake says that the agent is at work with no turn, and is held until it has one.
// Any later start answers it. If the agent is still held when that turn has ended,
// the runner sends another.
type Wake struct {
	// After is the last turn that the runner has been given.
	After uint64 `json:"after"`
}

// Ask opens a gate.
type Ask struct {
	ID        AskID             `json:"id"`
	Kind      events.GateKind   `json:"kind"`
	Tool      *events.Tool      `json:"tool,omitempty"`
	Message   string            `json:"message,omitempty"`
	Questions []events.Question `json:"questions,omitempty"`
	// Paths and Workspace are resolved on the runner's machine.
	Paths     []policy.Path `json:"paths,omitempty"`
	Workspace string        `json:"workspace,omitempty"`
}

// Withdraw says that the agent no longer waits for a verdict.
type Withdraw struct {
	Ask    AskID  `json:"ask"`
	Reason string `json:"reason"`
}

// End is the last frame of a turn.
type End struct {
	Generation uint64 `json:"generation"`
	// Error is nil if the turn completed.
	Error *events.Error `json:"error,omitempty"`
	// AgentClosed says that the agent and its descendants are dead.
	AgentClosed bool `json:"agent_closed,omitempty"`
}

// Call asks the owner for something. Every call is safe to repeat.
type Call struct {
	ID     uint64 `json:"id"`
	Method Method `json:"method"`
	// Count is the limit for History, and for Steering how many the runner has had.
	Count int            `json:"count,omitempty"`
	Blob  *events.Blob   `json:"blob,omitempty"`
	Data  []byte         `json:"data,omitempty"`
	MCP   *events.MCPRef `json:"mcp,omitempty"`
	// Paths and Workspace are resolved on the runner's machine.
	Paths     []policy.Path `json:"paths,omitempty"`
	Workspace string        `json:"workspace,omitempty"`
}

// Method says what a call asks for.
type Method string

// The calls, each with the type of its result.
const (
	// Sync returns nothing, once every earlier frame is stored.
	Sync Method = "sync"
	// OverBudget returns a bool.
	OverBudget Method = "over_budget"
	// Steering returns the turn's []events.Prompt after the first Count.
	Steering Method = "steering"
	// OfferSteer returns the *events.Admission that the agent may now be given, or nil.
	OfferSteer Method = "offer_steer"
	// History returns []events.Turn.
	History Method = "history"
	// Load returns the []byte of Blob.
	Load Method = "load"
	// Save stores Data, and returns an events.Blob.
	Save Method = "save"
	// Withheld returns a string: why the file at Paths may not go with a reply, or "".
	Withheld Method = "withheld"
	// FetchMCP returns the *events.MCPServer behind MCP, or nil.
	FetchMCP Method = "fetch_mcp"
)

// Result answers a call.
type Result struct {
	Call  uint64          `json:"call"`
	Value json.RawMessage `json:"value,omitempty"`
	Error *events.Error   `json:"error,omitempty"`
}
