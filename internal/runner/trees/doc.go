// Package trees records a workspace as git trees, compares them, and puts the
// files of an earlier one back.
//
// Trees live in bare repositories of Belay's own, one for each of the user's
// repositories and shared by its worktrees, with a kept index for each folder.
// The user's repository is only read. No filter, hook or conversion of line
// endings applies, so a tree holds each file's exact bytes.
//
// Nested repositories and submodules are recorded as the files in them. A file
// that is too large or unreadable is recorded as a placeholder, which shows that
// it has changed and cannot restore it.
//
// Any number of processes may use a store at once, and any may be killed at any point.
package trees
