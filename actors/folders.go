package actors

import (
	"maps"
	"slices"
	"sync"
)

// maxFolders bounds a beat's size.
const maxFolders = 256

// folders counts an owner's running turns by workspace, so that two sessions in
// one folder can be warned of each other. A folder is named by a short hash.
type folders struct {
	mu    sync.Mutex
	turns map[string]int
}

// enter counts a turn in a folder, and reports whether another is running there.
func (f *folders) enter(folder string) (shared bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.turns == nil {
		f.turns = map[string]int{}
	}
	f.turns[folder]++
	return f.turns[folder] > 1
}

func (f *folders) leave(folder string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.turns[folder]--
	if f.turns[folder] == 0 {
		delete(f.turns, folder)
	}
}

// busy returns the folders that have a turn running, and how many turns are.
func (f *folders) busy() (names []string, turns int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.turns {
		turns += n
	}
	names = slices.Collect(maps.Keys(f.turns))
	return names[:min(len(names), maxFolders)], turns
}
