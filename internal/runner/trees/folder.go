package trees

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/changeset"
	"github.com/belay/belay/internal/runner/gitcmd"
)

// Folder is a workspace whose trees a store keeps.
type Folder struct {
	// Root is where the paths in trees start: the top of the checkout that holds
	// the workspace, or else the workspace. Only the workspace itself is recorded.
	Root string
	// Listed, if set, says which folders a rewind may change files in.
	Listed func(dir string) bool

	store Store
	repo  repository
	// scope is the workspace's path from Root, or ".".
	scope string
	index string
	// userIndex and userExcludes are files of the user's repository, and
	// excludesFile is that setting of theirs. They are empty outside a repository.
	userIndex, userExcludes, excludesFile string
}

// Checkout returns the top of the git checkout that holds dir, or "". It starts no process.
func Checkout(dir string) string {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// Open returns the folder for a workspace, given by its real path. Unless always
// is set, it returns nil for one that is in no repository or is ignored by its own.
func (s Store) Open(ctx context.Context, workspace string, always bool) (*Folder, error) {
	f := &Folder{Root: workspace, store: s, scope: "."}
	inRepository, err := f.readRepository(ctx, workspace)
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		err = nil // something else is called .git
	}
	if err != nil || !inRepository && !always {
		return nil, err
	}
	f.repo = repository{dir: filepath.Join(s.Dir, shortHash(changeset.ProjectPath(f.Root)))}
	f.index = filepath.Join(f.repo.dir, indexesDir, shortHash(f.Root+"\x00"+f.scope))
	return f, nil
}

func (f *Folder) readRepository(ctx context.Context, workspace string) (found bool, _ error) {
	top := Checkout(workspace)
	if top == "" {
		return false, nil
	}
	g := userGit(top)
	scope, err := filepath.Rel(top, workspace)
	if err != nil {
		return false, err
	}
	scope = filepath.ToSlash(scope)
	if scope != "." {
		if _, err := g.run(ctx, "", "check-ignore", "--quiet", "./"+scope); !gitcmd.SaidNo(err) {
			return false, err
		}
	}
	for name, path := range map[string]*string{"index": &f.userIndex, "info/exclude": &f.userExcludes} {
		*path, err = g.run(ctx, "", "rev-parse", "--path-format=absolute", "--git-path", name)
		if err != nil {
			return false, err
		}
	}
	f.excludesFile, err = g.run(ctx, "", "config", "--path", "core.excludesFile")
	if err != nil && !gitcmd.SaidNo(err) {
		return false, err
	}
	f.Root = top
	f.scope = scope
	return true, nil
}

// Head is the commit that the user's checkout is at, or "" if there is none.
func (f *Folder) Head(ctx context.Context) string {
	if f.userIndex == "" {
		return ""
	}
	id, _ := userGit(f.Root).run(ctx, "", "rev-parse", "--verify", "--quiet", "HEAD")
	return id
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

// git works on the folder with its kept index.
func (f *Folder) git() git {
	g := f.repo.git().on(f.Root, f.index)
	if f.excludesFile != "" {
		g = g.with("core.excludesFile=" + f.excludesFile)
	}
	return g
}

func (f *Folder) pathspec() string { return ":(literal)" + strings.TrimPrefix(f.scope+"/", "./") }

func (f *Folder) onDisk(path string) string { return filepath.Join(f.Root, filepath.FromSlash(path)) }

// checkListed is needed since any two stored trees make a step, and its paths start at Root.
func (f *Folder) checkListed(path string) error {
	if file := f.onDisk(path); f.Listed != nil && !f.Listed(filepath.Dir(file)) {
		return fmt.Errorf("that would touch %q, which is outside workspaces under [owner]", file)
	}
	return nil
}

// fromRoot returns an absolute path as trees name it, if it lies below Root.
func (f *Folder) fromRoot(path string) (string, bool) {
	rel, err := filepath.Rel(f.Root, path)
	return filepath.ToSlash(rel), err == nil && rel != "." && filepath.IsLocal(rel)
}
