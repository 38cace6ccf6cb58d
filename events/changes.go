package events

// Changes is what a turn did to the files of its workspace.
type Changes struct {
	// Root is the folder that paths start at, and Workspace the part of it that was recorded.
	Root      string `json:"root"`
	Workspace string `json:"workspace"`
	// Before and After are git trees in Belay's own store. After is empty until the turn has ended.
	Before string `json:"before"`
	After  string `json:"after,omitempty"`
	// Head is the commit that the workspace was at when the turn ended, if any.
	Head string `json:"head,omitempty"`

	Stat
	// Diff holds all the files, and their patches. It is nil if there are none, or the store was full.
	Diff *Blob `json:"diff,omitempty"`
	// Shared says that another session worked in the folder meanwhile, so some changes may be its.
	Shared bool `json:"shared,omitempty"`
	// Late says that the turn was lost while no owner was watching. After is from
	// when one found out, so some changes may have been made since, by anyone.
	Late bool `json:"late,omitempty"`
}

// Changed returns the turn's changes, or nil if it is not known to have changed any file.
func (t Turn) Changed() *Changes {
	if t.Changes == nil || t.Changes.Count == 0 {
		return nil
	}
	return t.Changes
}

// Stat sums up changes to files.
type Stat struct {
	// Files may be only the first few of Count.
	Files   []FileChange `json:"files,omitempty"`
	Count   int          `json:"count,omitempty"`
	Added   int          `json:"added,omitempty"`
	Removed int          `json:"removed,omitempty"`
}

// FileChange is what happened to one file. A path that holds a control
// character, a quote, a backslash or invalid UTF-8 is quoted as git quotes it.
type FileChange struct {
	Path string `json:"path"`
	// From is the path that it was renamed from.
	From   string     `json:"from,omitempty"`
	Status FileStatus `json:"status"`
	// Added and Removed count lines.
	Added   int  `json:"added"`
	Removed int  `json:"removed"`
	Binary  bool `json:"binary,omitempty"`
	// OldMode and Mode are git's, such as 100755 for a program and 120000 for a symlink.
	OldMode string `json:"old_mode,omitempty"`
	Mode    string `json:"mode,omitempty"`
	// Omitted says why the patch leaves the file out.
	Omitted Omission `json:"omitted,omitempty"`
}

// FileStatus says what kind of change a file had.
type FileStatus string

// The kinds of change.
const (
	FileAdded    FileStatus = "added"
	FileModified FileStatus = "modified"
	FileDeleted  FileStatus = "deleted"
	FileRenamed  FileStatus = "renamed"
)

// Omission is a reason for naming a file without showing its content.
type Omission string

// The reasons.
const (
	OmittedSensitive Omission = "sensitive"
	OmittedTooLarge  Omission = "too_large"
)

// maxListed bounds the list of files that an event holds, in bytes.
const maxListed = 8 << 10

// StatOf sums up files, and lists them all.
func StatOf(files []FileChange) Stat {
	s := Stat{Files: files, Count: len(files)}
	for _, f := range files {
		s.Added += f.Added
		s.Removed += f.Removed
	}
	return s
}

// Brief returns s with no more files listed than fit in an event.
func (s Stat) Brief() Stat {
	size := 0
	for i, f := range s.Files {
		size += len(f.Path) + len(f.From) + 128
		if size > maxListed {
			s.Files = s.Files[:i:i]
			break
		}
	}
	return s
}
