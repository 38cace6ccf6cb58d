package events

import (
	"maps"
	"slices"
)

// Spec is what a session was created with. Only Agent ever changes.
type Spec struct {
	Name string `json:"name,omitempty"`
	// Key is an edge's own name for the session, such as a webhook's
	// conversation. Keys and names cannot collide.
	Key  string `json:"key,omitempty"`
	Pool string `json:"pool"`
	// Agent and Workspace may be left for the first owner to choose.
	Agent     string    `json:"agent,omitempty"`
	Workspace string    `json:"workspace,omitempty"`
	Creator   Principal `json:"creator"`
	OnLost    OnLost    `json:"on_lost,omitempty"`
	Fork      *Fork     `json:"fork,omitempty"`
	// OwnFolder has the owner make an empty folder below Workspace, for this
	// session alone to work in. A fork ignores it.
	OwnFolder bool `json:"own_folder,omitempty"`
	// Unattended denies at once whatever would wait for a person, and skips
	// questions. A fork ignores it.
	Unattended bool `json:"unattended,omitempty"`
	// Isolation is left to the owner if it is empty, unless there is a Base.
	Isolation Isolation `json:"isolation,omitempty"`
	// Base is the branch or commit that the session's worktree starts from.
	Base string `json:"base,omitempty"`
	// Runner names the remote runner that has the agent and the workspace, if any. RunnerUser
	// is the [Principal.Identity] of its user. The client sets that, whatever its caller has put there.
	Runner     string `json:"runner,omitempty"`
	RunnerUser string `json:"runner_user,omitempty"`
}

// Isolation says whether a session has a git worktree of its own.
type Isolation string

// The choices of isolation.
const (
	IsolationNone     Isolation = "none"
	IsolationWorktree Isolation = "worktree"
)

// OnLost is what a session does by itself about a lost turn. The zero value
// waits for a person.
type OnLost string

// The policies for unattended sessions. If an automatic continuation is lost
// too, it is discarded.
const (
	OnLostDiscard  OnLost = "discard"
	OnLostContinue OnLost = "continue"
)

// Fork names the context that a session began with.
type Fork struct {
	Session string `json:"session"`
	// Tip is the last turn copied, or zero if the context was empty.
	Tip uint64 `json:"tip"`
	// Files gives the fork a worktree with the files as that turn left them.
	Files bool `json:"files,omitempty"`
}

// Mode says which edits need no approval. No mode approves a command, or an
// edit of a sensitive path.
type Mode string

// The modes, strictest first.
const (
	// ModePlan has the agent put a plan forward before it changes anything. Approving that ends the mode.
	ModePlan Mode = "plan"
	// ModeDefault asks about everything.
	ModeDefault Mode = "default"
	// ModeAcceptEdits allows edits in the workspace and the temporary folder.
	ModeAcceptEdits Mode = "accept_edits"
	// ModeDontAsk allows edits anywhere.
	ModeDontAsk Mode = "dont_ask"
)

// Valid reports whether m is one of the modes.
func (m Mode) Valid() bool {
	return m == ModePlan || m == ModeDefault || m == ModeAcceptEdits || m == ModeDontAsk
}

// Settings is what people can change about a session.
type Settings struct {
	// Revision rises by one with each change and each rewind, from 1.
	Revision uint64 `json:"revision"`
	Title    string `json:"title,omitempty"`
	// TitleFixed is set once a person has chosen the title, and keeps the
	// agent from changing it.
	TitleFixed bool `json:"title_fixed,omitempty"`
	// Workspace is the folder that the agent works in.
	Workspace string `json:"workspace"`
	Mode      Mode   `json:"mode"`
	// ModeBy is the user who chose Mode, and ModeByID their [User.ID].
	ModeBy   string `json:"mode_by,omitempty"`
	ModeByID string `json:"mode_by_id,omitempty"`
	// BeforePlan, in plan mode, is the mode that an approved plan brings back.
	BeforePlan *ModeChoice `json:"before_plan,omitempty"`
	// Options are the agent's options that people chose, "model" among them.
	Options map[string]string `json:"options,omitempty"`
	Budget  Budget            `json:"budget,omitzero"`
	// Members are the users and places that the session is shared with.
	Members []string `json:"members,omitempty"`
	// MemberIDs has the [User.ID] of each member who has one.
	MemberIDs map[string]string `json:"member_ids,omitempty"`
	Archived  bool              `json:"archived,omitempty"`
	MCP       []MCPRef          `json:"mcp,omitempty"`
	// Instructions are the session's own standing ones.
	Instructions string `json:"instructions,omitempty"`
	// InstructionsBy is the user who wrote them.
	InstructionsBy string `json:"instructions_by,omitempty"`
	// GateTimeout is a duration or [TimeoutNone]. If it is empty, the operator's holds.
	GateTimeout string `json:"gate_timeout,omitempty"`
}

// Change lists the settings to change. Fields left zero stay as they are.
type Change struct {
	Title     string            `json:"title,omitempty"`
	Workspace string            `json:"workspace,omitempty"`
	Mode      Mode              `json:"mode,omitempty"`
	Options   map[string]string `json:"options,omitempty"`
	Budget    *Budget           `json:"budget,omitempty"`
	Share     []string          `json:"share,omitempty"`
	Unshare   []string          `json:"unshare,omitempty"`
	Archived  *bool             `json:"archived,omitempty"`
	// Agent replaces the agent, and forgets the options that were chosen for the old one.
	Agent string `json:"agent,omitempty"`
	// Instructions replaces the session's own. Empty text removes them.
	Instructions *string `json:"instructions,omitempty"`
	// GateTimeout is how long a gate waits: a duration such as "8h" or "2d", [TimeoutNone]
	// or [TimeoutDefault]. Gates that are open begin their wait again.
	GateTimeout string `json:"gate_timeout,omitempty"`
	// MCP replaces the session's list of servers.
	MCP *[]MCPRef `json:"mcp,omitempty"`
	// UserIDs has the [User.ID] of the sender and of each user in Share, where they
	// have one. The client sets it, whatever its caller has put there.
	UserIDs map[string]string `json:"user_ids,omitempty"`
}

// apply replaces maps and slices and never edits them, so copies of the
// settings stay as they were.
func (s *Settings) apply(c Change, by string) {
	s.Revision++
	if c.Title != "" {
		s.Title = c.Title
		s.TitleFixed = true
	}
	if c.Workspace != "" {
		s.Workspace = c.Workspace
	}
	if c.Mode != "" {
		s.setMode(ModeChoice{Mode: c.Mode, By: by, ByID: c.UserIDs[by]})
	}
	if c.Instructions != nil {
		s.Instructions = *c.Instructions
		s.InstructionsBy = ""
		if s.Instructions != "" {
			s.InstructionsBy = by
		}
	}
	if c.Agent != "" {
		s.Options = nil
	}
	if len(c.Options) > 0 {
		options := map[string]string{}
		maps.Copy(options, s.Options)
		maps.Copy(options, c.Options)
		s.Options = options
	}
	if c.Budget != nil {
		s.Budget = *c.Budget
	}
	if len(c.Share)+len(c.Unshare) > 0 {
		s.share(c)
	}
	if c.Archived != nil {
		s.Archived = *c.Archived
	}
	if c.MCP != nil {
		s.MCP = *c.MCP
	}
}

// share changes the members. A name that is shared with again means its present user.
func (s *Settings) share(c Change) {
	members := slices.Concat(s.Members, c.Share)
	members = slices.DeleteFunc(members, func(m string) bool { return slices.Contains(c.Unshare, m) })
	slices.Sort(members)
	s.Members = slices.Compact(members)

	old := s.MemberIDs
	s.MemberIDs = nil
	for _, m := range s.Members {
		id := old[m]
		if slices.Contains(c.Share, m) {
			id = c.UserIDs[m]
		}
		if id == "" {
			continue
		}
		if s.MemberIDs == nil {
			s.MemberIDs = map[string]string{}
		}
		s.MemberIDs[m] = id
	}
}
