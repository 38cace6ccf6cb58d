//go:build unix

package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o700))
}

func tree(t *testing.T) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	write(t, root+"/w/sub/file", "")
	write(t, root+"/out/deep/file", "")
	for link, target := range map[string]string{
		"w/link": "../out/deep", "w/dangling": root + "/out/new", "w/chain": "dangling", "w/loop": "loop", "alias": "w",
	} {
		must(t, os.Symlink(target, root+"/"+link))
	}
	t.Setenv("HOME", root+"/out")
	return root
}

func TestResolve(t *testing.T) {
	root := tree(t)
	for path, want := range map[string][]string{ // Pairs of given and resolved.
		"sub/file":          {"/w/sub/file", "/w/sub/file"},
		"new/./a//b":        {"/w/new/a/b", "/w/new/a/b"},
		root + "/alias/sub": {"/alias/sub", "/w/sub"},
		"link/new":          {"/w/link/new", "/out/deep/new"},
		"chain":             {"/w/chain", "/out/new"},
		"new/../link":       {"/w/link", "/out/deep"},
		"link/../x":         {"/w/x", "/out/x", "/w/x", "/w/x"},
		"~/a":               {"/out/a", "/out/a"},
		"~$a.docx":          {"/w/~$a.docx", "/w/~$a.docx"},
		"~root/a":           {"/w/~root/a", ""},
		"loop/a":            {"/w/loop/a", ""},
		"a\x00":             {"/w/a\x00", ""},
	} {
		var got []string
		for _, p := range Resolve(root+"/w", []string{path}) {
			got = append(got, strings.TrimPrefix(p.Given, root), strings.TrimPrefix(p.Resolved, root))
		}
		if !cmp.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
	if got := Resolve(root, []string{"/proc/self/cwd/a"})[0]; got != (policy.Path{Given: "/proc/self/cwd/a"}) {
		t.Errorf("a path that depends on the process resolved: %+v", got)
	}
}

func TestRoots(t *testing.T) {
	root := tree(t)
	open, fixed := Roots{Default: root + "/w"}, Roots{Allowed: []string{root + "/alias", root + "/out/deep"}, Default: root}
	for _, c := range []struct {
		roots         Roots
		dir           string
		role          events.Role
		want, refusal string
	}{
		{open, "", events.Driver, "/w", ""},
		{open, "sub", events.Driver, "/w/sub", ""},
		{open, root + "/out", events.Admin, "/out", ""},
		{open, root + "/out", events.Approver, "", "only an admin"},
		{open, root + "/missing", events.Driver, "", "only an admin"},
		{open, "link", events.Driver, "", "only an admin"},
		{open, "missing", events.Driver, "", "does not exist"},
		{open, "sub/file", events.Driver, "", "is a file"},
		{open, "loop", events.Admin, "", "cannot tell"},
		{fixed, "", events.Driver, "/w", ""},
		{fixed, "link", events.Driver, "/out/deep", ""},
		{fixed, "link/..", events.Admin, "", "outside the allowed"},
		{fixed, root, events.Admin, "", "outside the allowed"},
		{Roots{}, "", events.Admin, "", "no default"},
		{Roots{}, root + "/w", events.Admin, "/w", ""},
		{Roots{}, root + "/w", events.Driver, "", "no default"},
	} {
		got, err := c.roots.Check(c.dir, c.role)
		refused := errors.Is(err, events.ErrWorkspace) && strings.Contains(err.Error(), c.refusal)
		if strings.TrimPrefix(got, root) != c.want || refused != (c.refusal != "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
