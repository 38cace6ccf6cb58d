package trees

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay/belay/internal/lazy"
)

// The limits of a [Store] that sets none.
const (
	DefaultLimit   = 2 << 30
	DefaultMaxFile = 32 << 20
)

// ErrGone says that a tree is not in the store.
var ErrGone = errors.New("the files of that time are no longer kept: they were dropped to stay within " +
	"owner.trees_limit, or were recorded on another machine")

// Store is a folder of trees. It is plain data.
type Store struct {
	Dir string `json:"dir"`
	// Limit is the bytes that one repository's trees may take. Past it the oldest are dropped.
	Limit int64 `json:"limit,omitempty"`
	// MaxFile is the size of the largest file whose content is kept.
	MaxFile int64 `json:"max_file,omitempty"`
	// Exclude lists real paths that are never recorded, such as Belay's own data.
	Exclude []string `json:"exclude,omitempty"`
}

// repository is one bare repository of a store. A session keeps a tree by a ref.
type repository struct{ dir string }

const (
	indexesDir  = "indexes"
	sessionRefs = "refs/sessions"
)

// repositoryFiles are what git init would write, with Belay's settings. HEAD comes last: it marks a whole repository.
var repositoryFiles = [][2]string{
	{"config", `[core]
	repositoryformatversion = 0
	filemode = true
	quotepath = false
	compression = 1
	fsync = loose-object,pack,pack-metadata
	fsyncMethod = batch
[index]
	version = 4
[pack]
	window = 0
[repack]
	writeBitmaps = false
`},
	{"info/attributes", "* -text -filter -ident !eol !working-tree-encoding !diff\n"},
	{"HEAD", "ref: refs/heads/none\n"},
}

func (r repository) git() git { return ownGit(r.dir) }

// lock takes the repository for one operation. The lock's file is beside it, and outlives it.
func (r repository) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(r.dir), 0o700); err != nil {
		return nil, err
	}
	l := flock.New(r.dir + ".lock")
	if _, err := l.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for %s: %w", l.Path(), err)
	}
	return func() { _ = l.Close() }, nil
}

// open is lock for a repository that is made if it is not there.
func (r repository) open(ctx context.Context) (unlock func(), err error) {
	unlock, err = r.lock(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.create(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (r repository) create() error {
	if _, err := os.Stat(filepath.Join(r.dir, "HEAD")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range []string{"objects/pack", "info", sessionRefs, indexesDir} {
		if err := os.MkdirAll(filepath.Join(r.dir, name), 0o700); err != nil {
			return err
		}
	}
	for _, file := range repositoryFiles {
		if err := r.write(filepath.Join(r.dir, file[0]), []byte(file[1])); err != nil {
			return err
		}
	}
	return nil
}

// write replaces a file of the repository in one step.
func (r repository) write(path string, data []byte) error {
	scratch := filepath.Join(r.dir, "scratch")
	if err := os.WriteFile(scratch, data, 0o600); err != nil {
		return err
	}
	return os.Rename(scratch, path)
}

var sessionForm = lazy.Regexp(`^\w[\w-]*$`)

func (r repository) refsOf(session string) (string, error) {
	if !sessionForm().MatchString(session) {
		return "", fmt.Errorf("%q is not a session id", session)
	}
	return filepath.Join(r.dir, sessionRefs, session), nil
}

// keep holds a tree for a session. The ref's time says how lately it was used.
func (r repository) keep(session, tree string) error {
	refs, err := r.refsOf(session)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(refs, 0o700); err != nil {
		return err
	}
	return r.write(filepath.Join(refs, tree), []byte(tree+"\n"))
}

// eachOf calls do for each repository in which a session keeps trees, while it is locked.
func (s Store) eachOf(ctx context.Context, session string, do func(r repository, trees []fs.DirEntry) error) error {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, repository{dir: filepath.Join(s.Dir, entry.Name())}.visit(ctx, session, do))
		}
	}
	return err
}

func (r repository) visit(ctx context.Context, session string, do func(repository, []fs.DirEntry) error) error {
	refs, err := r.refsOf(session)
	if err != nil {
		return err
	}
	if _, err := os.Stat(refs); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	trees, err := os.ReadDir(refs)
	if err != nil {
		return err
	}
	return do(r, trees)
}

// Share has a fork keep all the trees that its parent does.
func (s Store) Share(ctx context.Context, parent, fork string) error {
	return s.eachOf(ctx, parent, func(r repository, trees []fs.DirEntry) (err error) {
		for _, tree := range trees {
			err = errors.Join(err, r.keep(fork, tree.Name()))
		}
		return err
	})
}

// Remove erases the trees that only this session keeps, and all that only they hold.
func (s Store) Remove(ctx context.Context, session string) error {
	return s.eachOf(ctx, session, func(r repository, trees []fs.DirEntry) (err error) {
		refs := filepath.Join(r.dir, sessionRefs, session)
		for _, tree := range trees {
			err = errors.Join(err, os.Remove(filepath.Join(refs, tree.Name())))
		}
		if err != nil {
			return err
		}
		for _, suffix := range []string{".place", ".lock", ".shared"} {
			_ = os.Remove(filepath.Join(r.dir, visitsDir, session+suffix)) // only a crash leaves them
		}
		left, err := r.refs()
		if err != nil {
			return err
		}
		if len(left) == 0 {
			// With HEAD gone first, a crash leaves what create can mend.
			return errors.Join(os.RemoveAll(filepath.Join(r.dir, "HEAD")), os.RemoveAll(r.dir))
		}
		if err := r.compact(ctx, left); err != nil {
			return err
		}
		return os.Remove(refs) // last, so that a repeat after a crash finds the repository
	})
}
