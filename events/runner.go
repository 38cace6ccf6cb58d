package events

// ErrRunnerOffline refuses what only a session's remote runner can do, while that is out of reach.
var ErrRunnerOffline = &Error{Code: "runner_offline", Message: "the session's runner is offline"}

// Events of a session whose agent is on a remote runner.
type (
	// SessionPlaced settles what [SessionCreated] had to leave open because the
	// runner was offline. Until then the settings have no workspace.
	SessionPlaced struct {
		Agent string `json:"agent"`
		// Origin is the folder that was asked for, as the runner resolved it. The
		// agent works in Workspace, which differs for a worktree or a folder of its own.
		Origin    string    `json:"origin"`
		Workspace string    `json:"workspace"`
		Worktree  *Worktree `json:"worktree,omitempty"`
		Notices   []Notice  `json:"notices,omitempty"`
	}
	// RunnerChanged says that the runner has gone out of reach while the session
	// has work there, or that the session no longer waits for it.
	RunnerChanged struct {
		Offline bool `json:"offline"`
	}
)

func (s *State) applyRunner(e Event) {
	switch b := e.Body.(type) {
	case SessionPlaced:
		s.Spec.Agent = b.Agent
		s.Spec.Workspace = b.Origin
		s.Settings.Workspace = b.Workspace
		s.Worktree = b.Worktree
		s.Notices = b.Notices
	case RunnerChanged:
		s.Offline = b.Offline
	case TurnLost, TurnEnded:
		s.Offline = false
	}
}
