package changeset

import "github.com/belay/belay/internal/lazy"

// worktree is where, in a repository, a session's worktree lies.
var worktree = lazy.Regexp(`[/\\]\.belay[/\\]worktrees[/\\][^/\\]+`)

// ProjectPath returns the path in a repository's own checkout that stands for one in
// a session's worktree. Any other path is returned as it is.
func ProjectPath(path string) string { return worktree().ReplaceAllLiteralString(path, "") }
