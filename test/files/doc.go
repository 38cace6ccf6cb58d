// Package files tests, with the built programs and real git, what Belay does about a
// workspace's files: diffs, rewinds, worktrees, commits, merges and blame.
//
// The property test takes more seeds with -seeds.
package files
