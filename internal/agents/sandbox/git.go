package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// belayWorktrees is where Belay puts sessions' worktrees, in a checkout.
const belayWorktrees = "/.belay/worktrees"

// gitSettings, in a git folder, name programs for git to run, or say where its settings are.
var gitSettings = []string{"config", "config.worktree", "hooks", "commondir", "gitdir"}

// openRepository lets the agent commit, if its workspace is a whole checkout or is in one of Belay's worktrees.
func (v *view) openRepository() {
	top := v.workspace
	var around []string
	for dir := v.workspace; dir != "/"; dir = filepath.Dir(dir) {
		if locate(filepath.Join(dir, ".git")).info != nil {
			around = append(around, dir)
		}
		if top == v.workspace && strings.HasSuffix(filepath.Dir(dir), belayWorktrees) && linkedGitDir(dir) != "" {
			top = dir
		}
	}
	for i := len(around) - 1; i >= 0; i-- {
		v.expose(locate(around[i]))
	}
	v.rules[top] = writable

	common := filepath.Join(top, ".git")
	own := linkedGitDir(top)
	if own != "" {
		common = filepath.Dir(filepath.Dir(own))
		v.rules[common] = writable
	} else if dir := moduleGitDir(top); dir != "" {
		common = dir
		v.rules[common] = writable
	}
	if v.policy.OwnGit {
		return
	}
	// The other sessions' files.
	v.protect(locate(top + belayWorktrees))
	if at := locate(filepath.Join(top, ".git")); at.plain() && !at.info.IsDir() {
		v.protect(at)
	}
	if at := locate(common); !at.plain() || !at.info.IsDir() {
		return
	}
	v.protect(locate(filepath.Join(common, "worktrees")))
	v.protectGitDir(common, 0)
	if own != "" {
		v.rules[own] = writable
		v.protectGitDir(own, 0)
	}
}

// maxModuleDepth bounds the search for submodules, whose names are paths.
const maxModuleDepth = 6

// protectGitDir makes the settings of a git folder read-only, and those of its submodules.
func (v *view) protectGitDir(dir string, depth int) {
	if hooks := locate(filepath.Join(dir, "hooks")); len(hooks.links) == 0 && locate(filepath.Join(dir, "config")).plain() {
		hooks.made()
	}
	for _, name := range gitSettings {
		v.protect(locate(filepath.Join(dir, name)))
	}
	v.protectModules(filepath.Join(dir, "modules"), depth+1)
}

func (v *view) protectModules(dir string, depth int) {
	if depth > maxModuleDepth || !locate(dir).plain() {
		return
	}
	entries, _ := os.ReadDir(dir) // git could not read it either
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case !entry.IsDir():
		case locate(filepath.Join(path, "HEAD")).info != nil:
			v.protectGitDir(path, depth)
		default:
			v.protectModules(path, depth+1)
		}
	}
}

// linkedGitDir returns the git folder of a linked worktree, or "" if top is none. An agent can write
// a .git file that points anywhere, so a folder counts only if it lies outside, and points back.
func linkedGitDir(top string) string {
	file := filepath.Join(top, ".git")
	dir := pointer(file, "gitdir: ")
	if dir == "" || below(top, dir) || filepath.Base(filepath.Dir(dir)) != "worktrees" {
		return ""
	}
	if pointer(filepath.Join(dir, "gitdir"), "") != file || !locate(filepath.Join(dir, "../../HEAD")).plain() {
		return ""
	}
	return dir
}

// moduleGitDir is [linkedGitDir] for a submodule's checkout.
func moduleGitDir(top string) string {
	dir := pointer(filepath.Join(top, ".git"), "gitdir: ")
	if dir == "" || below(top, dir) || pointer(filepath.Join(dir, "config"), "\tworktree = ") != top {
		return ""
	}
	return dir
}

// pointer returns the real path on the line of one of git's files that begins with prefix, or "".
func pointer(path, prefix string) string {
	if at := locate(path); !at.plain() || at.info.Mode()&fs.ModeType != 0 {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 8<<10))
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+prefix)
	target, _, _ := strings.Cut(rest, "\n")
	if err != nil || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(path) + "/" + target
	}
	return locate(target).real
}
