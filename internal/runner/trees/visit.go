package trees

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// visitsDir has three files for each session that is at work: a lock that dies with
// its process, its place, and a mark once another has worked there at the same time.
const visitsDir = "visits"

// Visit is one session's time at work in a folder. Any process can see it.
type Visit struct {
	path string
	lock *flock.Flock
}

// Enter begins a visit. It and every visit to the same files are marked as shared.
func (f *Folder) Enter(ctx context.Context, session string) (*Visit, error) {
	if _, err := f.repo.refsOf(session); err != nil {
		return nil, err
	}
	unlock, err := f.repo.open(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	dir := filepath.Join(f.repo.dir, visitsDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	v := &Visit{path: filepath.Join(dir, session)}
	place := f.Root + "\x00" + strings.TrimPrefix(f.scope+"/", "./")
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".place"); ok && name != session {
			err = errors.Join(err, v.meet(place, &Visit{path: filepath.Join(dir, name)}))
		}
	}
	if err := errors.Join(err, os.WriteFile(v.path+".place", []byte(place), 0o600)); err != nil {
		return nil, err
	}
	// A shared lock, since a superseded runner of the session may not have ended yet.
	v.lock = flock.New(v.path + ".lock")
	if _, err := v.lock.TryRLock(); err != nil {
		return nil, err
	}
	return v, nil
}

// meet marks both visits if the other is still going on, and one's place holds the other's.
func (v *Visit) meet(place string, other *Visit) error {
	theirs, _ := os.ReadFile(other.path + ".place") // it may be leaving
	if len(theirs) == 0 || !strings.HasPrefix(place, string(theirs)) && !strings.HasPrefix(string(theirs), place) {
		return nil
	}
	probe := flock.New(other.path + ".lock")
	dead, err := probe.TryLock()
	if err := errors.Join(err, probe.Close()); err != nil {
		return err
	}
	// A dead one is marked too: its turn is lost, and has yet to be recorded.
	err = os.WriteFile(other.path+".shared", nil, 0o600)
	if dead {
		return err
	}
	return errors.Join(err, os.WriteFile(v.path+".shared", nil, 0o600))
}

// Leave ends the visit, and reports whether it was shared. A mark from before a crash counts.
func (v *Visit) Leave() (shared bool) {
	_ = os.Remove(v.path + ".place") // what is left counts as a dead visit
	_ = v.lock.Close()
	_ = os.Remove(v.path + ".lock")
	return os.Remove(v.path+".shared") == nil
}

// Abandon gives up the visit as a crash would, so that whoever ends it learns whether it was shared.
func (v *Visit) Abandon() { _ = v.lock.Close() }
