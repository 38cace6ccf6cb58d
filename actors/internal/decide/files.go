package decide

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

const (
	// maxUnfinished bounds the calls that a lost turn's card names.
	maxUnfinished = 10
	// maxMessage bounds a commit's message, in bytes.
	maxMessage = 16 << 10
)

// FileFacts say what the actor has done to the workspace for a command. It acts
// only if [Machine.Allows] the command, and before the command is decided.
type FileFacts struct {
	// Refusal is why it could not be done.
	Refusal *events.Error
	Rewind  *events.Rewind
	Commit  events.GitCommitted
}

// BeginRewind logs that files are about to change. The agent goes first, since it could be writing to them.
func (m *Machine) BeginRewind(now time.Time, intent events.FilesRewinding) {
	m.begin(now)
	m.dropRunner(intent.By.String() + " rewound the files")
	m.emit(intent)
}

// EndRewind logs that the rewind under way is over. cause is nil if it succeeded.
func (m *Machine) EndRewind(now time.Time, cause *events.Error) {
	m.begin(now)
	m.emit(events.FilesRewound{Admission: m.State.Rewinding.Admission, Cause: cause})
}

// abandonRewind ends a rewind whose command is not the next after all, as after a restore.
func (m *Machine) abandonRewind() {
	if m.State.Rewinding == nil {
		return
	}
	cause := events.ErrStale.With(
		"A rewind of the files was cut off and will not be finished, so only some may be back.")
	m.emit(events.FilesRewound{Admission: m.State.Rewinding.Admission, Cause: cause})
	m.emit(events.Notice{Code: "rewind_abandoned", Text: cause.Message})
}

// checkFiles refuses to rewind the files of turns, given newest first, unless that can be done safely.
func (m *Machine) checkFiles(c events.Command, f Facts, turns []events.Turn) *events.Error {
	if !c.Files {
		return nil
	}
	if refusal := needs(c, events.Approver, "rewinding files"); refusal != nil {
		return refusal
	}
	for _, turn := range turns {
		changes := turn.Changes
		copied := m.State.Spec.Fork != nil && turn.Generation <= m.State.Spec.Fork.Tip
		switch {
		case changes == nil && neverBegan(turn):
		case changes == nil || changes.After == "":
			return events.ErrUnsupported.With("the files of turn %d were not recorded, so they cannot be rewound; "+
				"owner.track_changes says which workspaces are", turn.Generation)
		case changes.Count == 0:
		case changes.Workspace != m.State.Settings.Workspace && !copied:
			return events.ErrWorkspace.With("turn %d changed files in %s, and the session has moved since",
				turn.Generation, changes.Workspace)
		case changes.Shared && !c.Confirm:
			return events.ErrFilesConflict.With("another session worked in the folder during turn %d, so its changes "+
				"may hold the other's work; read its diff, and add --confirm to rewind them all", turn.Generation)
		case changes.Late && !c.Confirm:
			return events.ErrFilesConflict.With("turn %d was lost while Belay was not running, so its changes "+
				"may hold what was done since; read its diff, and add --confirm to rewind them all", turn.Generation)
		}
	}
	return f.Files.Refusal
}

// neverBegan reports whether a turn ended before the agent did anything with it.
func neverBegan(turn events.Turn) bool {
	isOutput := func(p events.Part) bool { return p.Kind != events.PartNotice }
	early := turn.Outcome != events.Completed && turn.Outcome != events.Discarded
	return early && turn.Whole == nil && !slices.ContainsFunc(turn.Parts, isOutput)
}

// keptBy sums up the changes of turns that are undone without their files, or is nil if they made none.
func keptBy(turns []events.Turn) *events.Stat {
	var files []events.FileChange
	unlisted := 0
	for _, turn := range turns {
		if c := turn.Changes; c != nil {
			files = append(files, c.Files...)
			unlisted = max(unlisted, c.Count-len(c.Files))
		}
	}
	slices.SortStableFunc(files, func(a, b events.FileChange) int { return cmp.Compare(a.Path, b.Path) })
	files = slices.CompactFunc(files, func(a, b events.FileChange) bool { return a.Path == b.Path })
	if len(files)+unlisted == 0 {
		return nil
	}
	return new(events.Stat{Files: files, Count: len(files) + unlisted}.Brief())
}

// redo takes the latest undo back.
func (m *Machine) redo(c events.Command, f Facts) *events.Error {
	if refusal := m.mayRewind(c); refusal != nil {
		return refusal
	}
	if len(m.State.Undos) == 0 {
		return events.ErrStale.With("there is no undo to take back; a new turn, a reset or a move makes one final")
	}
	undo := m.State.Undos[len(m.State.Undos)-1]
	if undo.Files != nil {
		if refusal := cmp.Or(needs(c, events.Approver, "rewinding files"), f.Files.Refusal); refusal != nil {
			return refusal
		}
	}
	m.dropRunner(c.By.String() + " took an undo back")
	m.emit(events.SessionRewound{Tip: undo.Tip, By: c.By, Redo: true, Files: f.Files.Rewind})
	return nil
}

// commitOrMerge logs what the actor has had git do.
func (m *Machine) commitOrMerge(c events.Command, f Facts) *events.Error {
	switch refusal := m.quiet(); {
	case refusal != nil:
		return refusal
	case len(c.Message) > maxMessage || strings.ContainsRune(c.Message, 0):
		return events.ErrInvalid.With("a commit's message is text of up to %d bytes", maxMessage)
	case c.Kind == events.KindMerge && m.State.Worktree == nil:
		return events.ErrInvalid.With("the session has no worktree, and so no branch of its own to merge")
	case f.Files.Refusal != nil:
		return f.Files.Refusal
	}
	done := f.Files.Commit
	done.By = c.By
	m.emit(done)
	return nil
}

// recordTree trusts nothing about the size of what a runner reports.
func (m *Machine) recordTree(b events.TreeRecorded) {
	b.Changes.Stat = b.Changes.Brief()
	if m.State.Running() && jsonSize(b) <= events.MaxInline/2 {
		m.emit(b)
	}
}

// leftovers is what the running turn would leave if it were lost now, or nil.
func (m *Machine) leftovers() *events.Leftovers {
	turn := m.State.Turn
	var left events.Leftovers
	if turn.Changes != nil {
		left.Changed = turn.Changes.Stat
	}
	allowed := map[string]bool{}
	for _, p := range turn.Parts {
		if p.Resolution != nil && p.Resolution.Verdict == events.Allow {
			allowed[p.ID] = true
		}
	}
	for _, p := range turn.Parts {
		if t := p.Tool; t != nil && t.Open() && allowed[t.ID] && len(left.Unfinished) < maxUnfinished {
			left.Unfinished = append(left.Unfinished, events.Cut(cmp.Or(t.Command, t.Title, t.Key()), 200))
		}
	}
	if left.Changed.Count+len(left.Unfinished) == 0 {
		return nil
	}
	return &left
}
