//go:build unix

package trees

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/changeset"
)

// FuzzDiff has real git describe files of any name and content. One turn edits a file, and the
// next renames it. Each turn's patch, and the one that Belay makes of both, must give the same files.
func FuzzDiff(f *testing.F) {
	f.Add(":1\t2\tx", "diff --git a b\n\xff\"", "a\ndiff --git a/x b/x\n", "a\r\n\\ No newline at end of file")
	f.Fuzz(func(t *testing.T, name, newName, before, after string) {
		// The suffix keeps a name from being one of git's own, or the helpers' .env.
		name += "1"
		newName += "2"
		if strings.ContainsAny(name+newName, "/\x00") || len(name+newName) > 200 {
			t.Skip()
		}
		p := newProject(t, Store{}, "")
		if os.WriteFile(filepath.Join(p.dir, newName), nil, 0o600) != nil {
			t.Skip("this file system takes no such name")
		}
		must(t, os.Remove(filepath.Join(p.dir, newName)))
		put(t, p.dir, name, "-"+before)
		start := readFiles(t, p.dir)

		var both changeset.Composer
		check := func(from files, set changeset.Set) {
			if got, want := applied(t, from, set), readFiles(t, p.dir); !maps.Equal(got, want) {
				t.Fatalf("the patch makes %q of %q; want %q", got, from, want)
			}
		}
		for _, work := range []func(){
			func() { put(t, p.dir, name, "-"+after) },
			func() { must(t, os.Rename(filepath.Join(p.dir, name), filepath.Join(p.dir, newName))) },
		} {
			from := readFiles(t, p.dir)
			set := p.set(p.during(work))
			check(from, set)
			both.Add(set)
		}
		check(start, both.Set())
	})
}
