package describe

import (
	"fmt"
	"strings"

	"github.com/belay/belay/events"
)

// FilesListed is how many files an ending names.
const FilesListed = 10

// Stat is a phrase: "2 files (+3 −1)".
func Stat(s events.Stat) string {
	return fmt.Sprintf("%s (+%s −%s)", Count(s.Count, "file"), Number(int64(s.Added)), Number(int64(s.Removed)))
}

// File is one file's line: "modified main.go +3 −1".
func File(f events.FileChange) string {
	name := f.Path
	if f.From != "" {
		name = f.From + " → " + f.Path
	}
	line := fmt.Sprintf("%-8s %s", f.Status, name)
	if f.Added+f.Removed > 0 {
		line += fmt.Sprintf(" +%d −%d", f.Added, f.Removed)
	}
	if traits := FileTraits(f); traits != "" {
		line += " (" + traits + ")"
	}
	return line
}

// FileTraits lists what a file's counts of lines do not say: "binary, now executable".
func FileTraits(f events.FileChange) string {
	const executable, link = "100755", "120000"
	var traits []string
	add := func(trait string, has bool) {
		if has {
			traits = append(traits, trait)
		}
	}
	add("binary", f.Binary)
	add("link", f.Mode == link || f.Mode == "" && f.OldMode == link)
	add("no longer a link", f.OldMode == link && f.Mode != link && f.Mode != "")
	add("now executable", f.Mode == executable && f.OldMode != executable)
	add("no longer executable", f.OldMode == executable && f.Mode != executable && f.Mode != "")
	add("sensitive", f.Omitted == events.OmittedSensitive)
	add("too large to show", f.Omitted == events.OmittedTooLarge)
	return strings.Join(traits, ", ")
}

// Files has a line for each of at most limit files, and one for the rest.
func Files(s events.Stat, limit int) (lines []string) {
	for _, f := range s.Files[:min(len(s.Files), limit)] {
		lines = append(lines, File(f))
	}
	if more := s.Count - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %s more", Number(int64(more))))
	}
	return lines
}

// Changed is the heading of a turn's files, without its full stop: "Changed 2 files (+3 −1)".
func Changed(c events.Changes) string {
	switch {
	case c.Shared:
		return "Changed " + Stat(c.Stat) + ", which may hold the work of another session in the same folder"
	case c.Late:
		return "Changed " + Stat(c.Stat) + ", which may hold what was done after the turn was lost"
	}
	return "Changed " + Stat(c.Stat)
}

// Changes is [Changed], and under it the first few files.
func Changes(c events.Changes) string { return list(Changed(c), Files(c.Stat, FilesListed)) }

func list(heading string, lines []string) string {
	return heading + ":\n  " + strings.Join(lines, "\n  ")
}

// Leftovers says, on several lines, what a lost turn may have left half done. It is "" for nil.
func Leftovers(left *events.Leftovers) string {
	if left == nil {
		return ""
	}
	var parts []string
	if left.Changed.Count > 0 {
		parts = append(parts, list("It changed "+Stat(left.Changed), Files(left.Changed, FilesListed)))
	}
	var calls []string
	for _, call := range left.Unfinished {
		calls = append(calls, Brief(call, 200))
	}
	if len(calls) > 0 {
		parts = append(parts, list("Allowed, and never ended", calls))
	}
	return strings.Join(parts, "\n")
}

// Rewound is what someone did, to follow their name: "undid 2 turns, and put 3 files back".
func Rewound(b events.SessionRewound) string {
	text := "undid " + Count(len(b.Removed), "turn")
	switch {
	case b.Redo:
		text = "took an undo back"
	case len(b.Removed) == 0:
		text = "reset the conversation"
	}
	if b.Files != nil {
		text += ", and put " + Count(b.Files.Count, "file") + " back"
	}
	return text
}

// Committed is what someone did, to follow their name: "committed 2 files to main as 1a2b3c4d5e".
func Committed(b events.GitCommitted) string {
	id := b.Commit[:min(len(b.Commit), 10)]
	switch {
	case b.Into != "" && b.Count == 0:
		return fmt.Sprintf("merged %s into %s, which changed no file and is at %s", b.Branch, b.Into, id)
	case b.Into != "":
		return fmt.Sprintf("merged %s into %s, which changed %s and is now at %s",
			b.Branch, b.Into, Count(b.Count, "file"), id)
	case b.Branch == "":
		return fmt.Sprintf("committed %s as %s", Count(b.Count, "file"), id)
	}
	return fmt.Sprintf("committed %s to %s as %s", Count(b.Count, "file"), b.Branch, id)
}

// Branch names a session's branch, the name that also stands for it, and its base.
func Branch(s *events.State) string {
	w := s.Worktree
	text := w.Branch
	if alias := "belay/" + s.ID; alias != w.Branch {
		text += " (also " + alias + ")"
	}
	if w.Base != "" {
		text += ", from " + w.Base
	}
	return text
}

// PatchName is the name of a file that holds the patch of a turn, or with zero of a session.
func PatchName(turn uint64) string {
	if turn == 0 {
		return "session.patch"
	}
	return fmt.Sprintf("turn-%d.patch", turn)
}
