package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay/belay/internal/retry"
)

// Each runner of a `belay up` holds a lock on an empty file in its data folder,
// named by its id. So they can be found, and ended, with no NATS running.
func registryDir(dataDir string) string { return filepath.Join(dataDir, "runners") }

// register does its best. A full disk must not keep an agent from running.
func register(dataDir, id string) (unregister func()) {
	if dataDir == "" {
		return func() {}
	}
	_ = os.MkdirAll(registryDir(dataDir), 0o700)
	lock := flock.New(filepath.Join(registryDir(dataDir), id))
	_ = lock.Lock()
	return func() {
		_ = os.Remove(lock.Path())
		_ = lock.Close()
	}
}

// Registered lists the live runners of a data folder.
func Registered(dataDir string) (ids []string) {
	entries, _ := os.ReadDir(registryDir(dataDir))
	for _, entry := range entries {
		lock := flock.New(filepath.Join(registryDir(dataDir), entry.Name()), flock.SetFlag(os.O_RDONLY))
		free, err := lock.TryRLock()
		_ = lock.Close()
		pid := localPID(entry.Name())
		switch {
		case err != nil:
		case !free:
			ids = append(ids, entry.Name())
		case pid == 0 || !isRunner(pid): // and not one that has yet to take its lock
			_ = os.Remove(lock.Path())
		}
	}
	return ids
}

// StopAll ends a data folder's runners with their agents, and returns how many there were.
func StopAll(ctx context.Context, dataDir string) (int, error) {
	ids := Registered(dataDir)
	for _, id := range ids {
		if pid := localPID(id); pid != 0 {
			if p, err := os.FindProcess(pid); err == nil {
				_ = p.Signal(syscall.SIGTERM)
				_ = p.Release()
			}
		}
	}
	pause := retry.Backoff{First: 5 * time.Millisecond, Max: 250 * time.Millisecond}
	for left := ids; len(left) > 0; left = Registered(dataDir) {
		if pause.Wait(ctx) != nil {
			return len(ids), fmt.Errorf("%d of %d runners have not ended; their names in %s end in their process ids",
				len(left), len(ids), registryDir(dataDir))
		}
	}
	return len(ids), nil
}
