package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/changeset"
)

// Diff is what one turn did to files, or all of a session's turns.
type Diff struct {
	// Turn is zero for the whole session.
	Turn  uint64     `json:"turn,omitempty"`
	Files []FileDiff `json:"files"`
	// Added and Removed count lines.
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Turns are those that changed any file, oldest first.
	Turns []DiffTurn `json:"turns"`
	// Notes are sentences about what the patch lacks, or may hold that is not the agent's.
	Notes []string `json:"notes,omitempty"`
}

// FileDiff is one file's part of a [Diff].
type FileDiff struct {
	events.FileChange
	// Patch is in git's format, and empty if the file is omitted. It need not be UTF-8.
	Patch string `json:"patch,omitempty"`
}

// DiffTurn sums up one turn's part in a [Diff].
type DiffTurn struct {
	Generation uint64           `json:"generation"`
	By         events.Principal `json:"by"`
	// Prompt is only the start.
	Prompt string `json:"prompt"`
	// Count is how many files it changed.
	Count int `json:"count"`
	// Doubtful says that some of those changes may be someone else's.
	Doubtful bool `json:"doubtful,omitempty"`
	// Reverted says that a rewind has taken them out, so that a session's diff lacks them.
	Reverted bool `json:"reverted,omitempty"`
}

// Patch is the whole diff, as git apply takes it at the top of the repository.
func (d Diff) Patch() string {
	var patch strings.Builder
	for _, f := range d.Files {
		patch.WriteString(f.Patch)
	}
	return patch.String()
}

// Stat sums the diff up.
func (d Diff) Stat() events.Stat {
	var files []events.FileChange
	for _, f := range d.Files {
		files = append(files, f.FileChange)
	}
	return events.StatOf(files)
}

// Diff returns the changes of the turn with a generation, or with zero those of
// every turn that has ended and was not rewound. What people did between turns
// is left out. It reads only the log, and so needs no owner and no workspace.
func (s *Session) Diff(ctx context.Context, turn uint64) (Diff, error) {
	d := Diff{Turn: turn, Files: []FileDiff{}, Turns: []DiffTurn{}}
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return d, err
	}
	turns, err := s.turnsToDiff(ctx, state, turn)
	if err != nil {
		return d, err
	}
	project := ""
	for _, t := range turns {
		if t.Changes != nil && t.Changes.After != "" {
			project = changeset.ProjectPath(t.Changes.Root)
		}
	}
	if project == "" && len(turns) > 0 {
		return d, events.ErrUnsupported.With("no changes to files were recorded there; " +
			"Belay tracks a workspace that is in a git repository, or as owner.track_changes says")
	}

	var composer changeset.Composer
	var unknown, elsewhere, shared, late []uint64
	for _, t := range turns {
		c := t.Changes
		if c == nil || c.After == "" {
			unknown = append(unknown, t.Generation)
			continue
		}
		if c.Count == 0 {
			continue
		}
		reverted := slices.Contains(state.Reverted, t.Generation)
		d.Turns = append(d.Turns, DiffTurn{
			Generation: t.Generation,
			By:         t.Admission.By,
			Prompt:     t.Admission.Prompt.Text,
			Count:      c.Count,
			Doubtful:   c.Shared || c.Late,
			Reverted:   reverted,
		})
		if reverted && turn == 0 {
			continue
		}
		if changeset.ProjectPath(c.Root) != project {
			elsewhere = append(elsewhere, t.Generation)
			continue
		}
		set, found, err := s.changeSet(ctx, c)
		if err != nil {
			return d, err
		}
		if !found {
			unknown = append(unknown, t.Generation)
		}
		if c.Shared {
			shared = append(shared, t.Generation)
		}
		if c.Late {
			late = append(late, t.Generation)
		}
		if turn != 0 {
			d.setFiles(set)
		} else {
			composer.Add(set)
		}
	}
	if turn == 0 {
		d.setFiles(composer.Set())
	}
	note(&d, "Another session worked in the same folder, so the diff may hold the other's work. Turn: ", shared)
	note(&d, "A turn was lost while Belay was not running, so the diff may hold what was done since. Turn: ", late)
	note(&d, "Some changes were not recorded, and are missing. Turn: ", unknown)
	note(&d, "Changes in the folder that the session has moved from are left out. Turn: ", elsewhere)
	return d, nil
}

func (d *Diff) setFiles(set changeset.Set) {
	var sensitive, large, mixed []string
	for _, f := range set.Files {
		d.Files = append(d.Files, FileDiff{FileChange: f.FileChange, Patch: string(f.Patch)})
		d.Added += f.Added
		d.Removed += f.Removed
		switch {
		case f.Omitted == events.OmittedSensitive:
			sensitive = append(sensitive, f.Path)
		case f.Omitted != "":
			large = append(large, f.Path)
		case f.Mixed:
			mixed = append(mixed, f.Path)
		}
	}
	note(d, "Sensitive, and so left out of the patch: ", sensitive)
	note(d, "Too large, and so left out of the patch: ", large)
	note(d, "Someone changed the same lines between turns, so the patch holds their edit too: ", mixed)
}

// note lists the first few items after some text, if there are any.
func note[T any](d *Diff, text string, items []T) {
	const most = 10
	var names []string
	for _, item := range items[:min(len(items), most)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > most {
		names = append(names, fmt.Sprintf("and %d more", len(items)-most))
	}
	if len(names) > 0 {
		d.Notes = append(d.Notes, text+strings.Join(names, ", "))
	}
}

// turnsToDiff returns one turn or all, oldest first, with little but their changes.
func (s *Session) turnsToDiff(ctx context.Context, state *events.State, only uint64) (turns []events.Turn, _ error) {
	switch {
	case state.Deleted != nil:
		return nil, &state.Deleted.Cause
	case only != 0 && state.Running() && state.Turn.Generation == only:
		return nil, events.ErrBusy.With("turn %d is still running, and its changes are recorded when it ends", only)
	}
	for t, err := range s.pastTurns(ctx, state) {
		if err != nil {
			return nil, err
		}
		if only == 0 || t.Generation == only {
			admission := events.Admission{By: t.Admission.By}
			admission.Prompt.Text = strings.Clone(events.Cut(t.Admission.Prompt.Text, 200))
			turns = append(turns, events.Turn{Generation: t.Generation, Admission: admission, Changes: t.Changes})
		}
		if t.Generation <= only {
			break
		}
	}
	if only != 0 && len(turns) == 0 {
		return nil, events.ErrNotFound.With("the session has no turn %d", only)
	}
	slices.Reverse(turns)
	return turns, nil
}

// pastTurns yields, newest first, the turns that were lost or had ended in a state.
func (s *Session) pastTurns(ctx context.Context, state *events.State) iter.Seq2[events.Turn, error] {
	return func(yield func(events.Turn, error) bool) {
		if state.Lost && !yield(*state.Turn, nil) {
			return
		}
		for cursor := ""; ; {
			page, err := s.Brief(true).History(ctx, cursor, 50)
			if err != nil {
				yield(events.Turn{}, err)
				return
			}
			for _, t := range slices.Backward(page.Turns) {
				later := t.Generation > state.Generation || state.Turn != nil && t.Generation == state.Generation
				if !later && !yield(t, nil) {
					return
				}
			}
			cursor = page.Older
			if cursor == "" {
				return
			}
		}
	}
}

// changeSet reads a turn's stored diff. A full store or damage may have left it without one.
func (s *Session) changeSet(ctx context.Context, c *events.Changes) (_ changeset.Set, found bool, _ error) {
	if c.Diff == nil {
		return changeset.Set{}, false, nil
	}
	data, err := s.Blob(ctx, *c.Diff)
	if errors.Is(err, events.ErrNotFound) {
		return changeset.Set{}, false, nil
	}
	if err != nil {
		return changeset.Set{}, false, err
	}
	set, err := changeset.Decode(data)
	return set, true, err
}
