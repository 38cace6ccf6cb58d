package events

import "slices"

// ErrFilesConflict refuses a rewind or a merge that would destroy someone's work. Nothing was changed.
var ErrFilesConflict = &Error{Code: "conflict", Message: "the files have changed since"}

// Events about the files of the workspace.
type (
	// TreeRecorded replaces what is known of the running turn's changes. It comes
	// before the agent has the prompt, and again just before the turn ends or is lost.
	TreeRecorded struct {
		Changes Changes `json:"changes"`
	}
	// FilesRewinding is stored before a command changes any file. The command stays
	// in the inbox meanwhile, so after a crash the next holder finishes the rewind.
	FilesRewinding struct {
		Admission string    `json:"admission"`
		Rewind    Rewind    `json:"rewind"`
		By        Principal `json:"by"`
	}
	// FilesRewound ends a rewind. Unless it failed, a [SessionRewound] follows.
	FilesRewound struct {
		Admission string `json:"admission"`
		Cause     *Error `json:"cause,omitempty"`
	}
	// BranchNamed renames the branch of a [Worktree] that was unnamed.
	BranchNamed struct {
		Branch string `json:"branch"`
	}
	// GitCommitted is a commit of the session's changes, or with Into a merge of its branch.
	GitCommitted struct {
		Commit string `json:"commit"`
		Branch string `json:"branch,omitempty"`
		Into   string `json:"into,omitempty"`
		// Count is how many files it changed.
		Count int       `json:"count"`
		By    Principal `json:"by"`
	}
)

// Rewind takes a workspace from one tree to another.
type Rewind struct {
	Before string `json:"before"`
	After  string `json:"after"`
	// Turns are the generations whose changes it takes out, or for a redo puts back.
	Turns []uint64 `json:"turns,omitempty"`
	// Count is how many files differ between the trees.
	Count int `json:"count"`
	// Left names the first few that it did not touch, because they changed while a crash held it up.
	Left []string `json:"left,omitempty"`
}

// Undo is one that can be taken back.
type Undo struct {
	// Tip is where the agent's context ended before it.
	Tip uint64 `json:"tip"`
	// Files is nil if it left the files alone.
	Files *Rewind `json:"files,omitempty"`
}

// Leftovers is what a lost turn may have left half done.
type Leftovers struct {
	// Changed is the files that differed once it was found lost.
	Changed Stat `json:"changed,omitzero"`
	// Unfinished names the first few calls that were allowed and never ended.
	Unfinished []string `json:"unfinished,omitempty"`
}

// These bound the state.
const (
	keptUndos    = 16
	keptReverted = 1024
)

// applyFiles replaces slices and never edits them, so a clone of the state need not copy them.
func (s *State) applyFiles(e Event) {
	switch b := e.Body.(type) {
	case TreeRecorded:
		if s.Turn != nil {
			s.Turn.Changes = &b.Changes
		}
	case TurnLost:
		if s.Turn != nil {
			s.Turn.Leftovers = b.Leftovers
		}
	case SessionCreated:
		s.Notices = b.Notices
	case TurnStarted:
		s.Notices = nil
		s.Undos = nil
	case TurnCopied:
		s.Undos = nil
	case BranchNamed:
		if s.Worktree != nil {
			s.Worktree = new(*s.Worktree)
			s.Worktree.Branch = b.Branch
			s.Worktree.Unnamed = false
		}
	case SessionConfigured:
		if b.Change.Workspace != "" {
			s.Undos = nil
		}
	case FilesRewinding:
		s.Rewinding = &b
	case FilesRewound:
		s.Rewinding = nil
	case SessionRewound:
		s.applyRewound(b)
	case GitCommitted:
		if b.Into == "" {
			s.Committed = s.Generation
		}
	}
}

func (s *State) applyRewound(b SessionRewound) {
	switch {
	case b.Redo:
		s.Undos = slices.Clip(s.Undos[:max(len(s.Undos)-1, 0)])
	case b.From != 0:
		s.Undos = latest(keptUndos, append(slices.Clip(s.Undos), Undo{Tip: b.From, Files: b.Files}))
	default:
		s.Undos = nil
	}
	switch {
	case b.Files == nil:
	case b.Redo:
		back := func(turn uint64) bool { return slices.Contains(b.Files.Turns, turn) }
		s.Reverted = slices.DeleteFunc(slices.Clone(s.Reverted), back)
	default:
		s.Reverted = latest(keptReverted, slices.Concat(s.Reverted, b.Files.Turns))
	}
}

func latest[T any](n int, all []T) []T { return all[max(len(all)-n, 0):] }
