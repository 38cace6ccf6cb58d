package damage

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay/belay/internal/server/embedded/blocks"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig/harness"
)

func TestDamageIsNeverSilent(t *testing.T) {
	t.Parallel()
	for stop, name := range []string{"after a clean stop", "after kill -9"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, stop == 1)
			for i, stream := range authoritative() {
				for place := range *places {
					random := rand.New(rand.NewPCG(*seed, uint64(1000*(10*stop+i)+place)))
					cut := (place+stop+i)%2 == 0
					t.Run(fmt.Sprint(stream.Name, " ", place), func(t *testing.T) {
						t.Parallel()
						s.harm(t, stream, cut, random)
					})
				}
			}
		})
	}
}

func (s *scene) harm(t *testing.T, stream streams.Stream, cut bool, random *rand.Rand) {
	b := s.copy(t)
	folder := blocks.FolderOf(b.Data, stream.Name)
	path := lastBlock(t, folder).Path
	if others := append(folder.ConfigFiles(), folder.IndexFile()); random.IntN(10) == 0 {
		if other := others[random.IntN(len(others))]; fileExists(other) {
			path = other
		}
	}
	edit(t, path, func(data []byte) []byte {
		at := random.IntN(len(data))
		t.Logf("cut %t at byte %d of %d in %s", cut, at, len(data), filepath.Base(path))
		if cut {
			return data[:at]
		}
		data[at] ^= 1 << random.IntN(8)
		return data
	})
	damaged := contents(t, filepath.Join(b.Data, "jetstream"))
	everything := contents(t, b.Data)

	reported := b.Run("verify").Status != 0
	if reported {
		b.Run("verify").Want(1, stream.Name, "belay repair")
		b.Run("backup", "new.bak").Want(1, stream.Name)
	}
	if !maps.Equal(everything, contents(t, b.Data)) || fileExists(filepath.Join(b.Workspace, "new.bak")) {
		t.Error("a tool that only reads changed the store, or wrote a backup of it")
	}
	if reported {
		tryUp(b).Want(1, stream.Name, "belay repair")
		if !maps.Equal(damaged, contents(t, filepath.Join(b.Data, "jetstream"))) {
			t.Error("up changed the store that it refused")
		}
		b.Run("repair").Want(0, stream.Name, "is repaired")
		kept := slices.Collect(maps.Values(contents(t, filepath.Join(b.Data, "damaged"))))
		if !cut && !slices.Contains(kept, damaged[path]) {
			t.Error("the damaged file was not kept")
		}
		b.Run("verify").Want(0, "0 faults")
	}

	b.Start()
	c := b.Client()
	s.checkRights(t, c)
	// A flipped bit costs one commit, which may end one turn and queue the next.
	switch changed := s.changedReceipts(t, c); {
	case changed > 0 && (!reported || stream.Content != streams.Logs), changed > 2 && !cut:
		t.Errorf("%d receipts have changed", changed)
	}
	if _, _, err := c.Authenticate(t.Context(), s.live); (err != nil) != (reported && stream.Content == streams.Buckets) {
		t.Errorf("the token that was never revoked: %v", err)
	}
	s.checkUsable(t, b, c)
	s.checkGenerations(t, c)
	if reported && slices.Contains(b.Prompts(), "behind") {
		t.Error("a prompt that was pending has run")
	}
	b.Run("verify").Want(0, "0 faults")
	b.Run("backup", "new.bak").Want(0)
	harness.Must(t, os.Remove(filepath.Join(b.Workspace, "new.bak")))
	if !reported {
		t.Log("nothing was lost")
	}
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
