package trees

import (
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/changeset"
)

// Set returns the diff as a session's log keeps it.
func (d Diff) Set() changeset.Set {
	set := changeset.Set{Contents: d.Contents}
	for _, f := range d.Files {
		set.Files = append(set.Files, changeset.File{
			FileChange: f.change(),
			OldID:      f.Old.ID,
			NewID:      f.New.ID,
			Patch:      f.Patch,
		})
	}
	return set
}

func (f File) change() events.FileChange {
	c := events.FileChange{
		Path:    changeset.Quote(f.Path),
		Status:  events.FileModified,
		Added:   f.Added,
		Removed: f.Removed,
		Binary:  f.Binary,
		OldMode: f.Old.shownMode(),
		Mode:    f.New.shownMode(),
	}
	switch {
	case f.Old == Entry{}:
		c.Status = events.FileAdded
	case f.New == Entry{}:
		c.Status = events.FileDeleted
	case f.OldPath != f.Path:
		c.Status = events.FileRenamed
		c.From = changeset.Quote(f.OldPath)
	}
	switch {
	case f.Hidden:
		c.Omitted = events.OmittedSensitive
	case f.Patch == nil:
		c.Omitted = events.OmittedTooLarge
	}
	return c
}

func (e Entry) shownMode() string {
	if e.Mode == ModePlaceholder {
		return ModeFile
	}
	return e.Mode
}
