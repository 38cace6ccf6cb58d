package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These look at the plan alone. test/blackbox has bubblewrap carry such plans out.

// home makes a home folder with a folder work in it, and runs a script there.
func home(t *testing.T, script string) string {
	dir := locate(t.TempDir()).real
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CACHE_HOME", "")
	cmd := exec.Command("sh", "-ec", "mkdir work\n"+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir
}

func wantAccess(t *testing.T, p *Policy, dir, workspace string, want map[string]access) {
	t.Helper()
	v, err := p.view(Command{Dir: filepath.Join(dir, workspace)}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for path, a := range want {
		if got := v.at(filepath.Join(dir, path)); got != a {
			t.Errorf("in %s, %s has the access %d, want %d", workspace, path, got, a)
		}
	}
}

func TestAGitFileOpensOnlyTheFolderThatPointsBack(t *testing.T) {
	dir := home(t, `
		mkdir -p repo/.git/worktrees/real repo/.git/modules/lib real repo/lib repo/docs
		touch repo/.git/HEAD repo/.git/config repo/.git/modules/lib/HEAD
		printf '[core]\n\tworktree = ../../../lib\n' >repo/.git/modules/lib/config
		echo "$PWD/real/.git" >repo/.git/worktrees/real/gitdir
		echo "gitdir: $PWD/repo/.git/worktrees/real" | tee real/.git >work/.git
		echo "gitdir: ../.git/modules/lib" | tee repo/lib/.git >repo/docs/.git`)
	p := &Policy{}
	wantAccess(t, p, dir, "real", map[string]access{
		"repo/.git/objects": writable, "repo/.git/worktrees/real/index": writable, "repo/.git/worktrees/other": readOnly,
		"repo/.git/config": readOnly, "repo/.git/hooks/x": readOnly, "repo/.git/modules/lib/config": readOnly, "repo/a": readOnly,
	})
	wantAccess(t, p, dir, "repo/lib", map[string]access{
		"repo/.git/modules/lib/index": writable, "repo/.git/modules/lib/config": readOnly, "repo/.git/objects": readOnly,
	})
	wantAccess(t, p, dir, "work", map[string]access{"repo/.git/objects": readOnly})
	wantAccess(t, p, dir, "repo/docs", map[string]access{"repo/.git/modules/lib/index": readOnly})
}

func TestTheHomeFolderAsAWorkspaceKeepsItsDotFilesAndSettings(t *testing.T) {
	dir := home(t, "touch .bashrc; mkdir .config .ssh")
	p := &Policy{State: StateOf("claude", func(name string) string { return map[string]string{"HOME": dir}[name] })}
	p.SecretFolders = []string{filepath.Join(dir, ".config/belay")}
	wantAccess(t, p, dir, ".", map[string]access{
		"work/a": writable, ".bashrc": readOnly, ".config/a": readOnly, ".config/belay/a": hidden, ".ssh/a": hidden,
		".claude/projects": writable, ".claude/settings.json": readOnly,
	})
}

func TestAHiddenFolderDoesNotShowTheNeighboursOfAHiddenFile(t *testing.T) {
	dir := home(t, "mkdir keys; touch keys/a keys/b")
	p := &Policy{Secrets: []string{dir + "/keys/a"}, Hide: []string{dir + "/keys"}}
	wantAccess(t, p, dir, "work", map[string]access{"keys/a": hidden, "keys/b": hidden})
}

func TestWhatAnAgentCouldHaveRedirectedIsRefused(t *testing.T) {
	dir := home(t, "mkdir data; touch belay.toml; ln -s .. work/out; ln -s ../belay.toml work/belay.toml; ln -s data moved")
	work := dir + "/work"
	for _, c := range []struct {
		workspace, want string
		policy          Policy
	}{
		{work, "could replace", Policy{Write: []string{"{workspace}/out/new"}}},
		{work, "could replace", Policy{Read: []string{"{workspace}/out"}}},
		{work, "could replace", Policy{Secrets: []string{work + "/belay.toml"}}},
		{work, "could replace", Policy{Programs: []string{work + "/out/belay"}}},
		{work, "Belay's own", Policy{SecretFolders: []string{dir + "/data"}, Read: []string{dir + "/data/connection.json"}}},
		{work, "must be hidden", Policy{SecretFolders: []string{work}}},
		{dir + "/moved", "now leads to", Policy{}},
		{"/", "whole machine", Policy{}},
	} {
		if _, err := c.policy.view(Command{Dir: c.workspace}, nil, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v, want %q", c.policy, err, c.want)
		}
	}
	if _, err := os.Stat(dir + "/new"); err == nil {
		t.Error("a folder was made through the agent's symlink")
	}
}

func FuzzSocketPaths(f *testing.F) {
	const table = "Num       RefCount Protocol Flags    Type St Inode Path\n" +
		"0000000000000000: 00000002 00000000 00010000 0001 01  8123 /home/kim/my app /sock\n" +
		"0000000000000000: 00000002 00000000 00010000 0001 01 18124 @abstract /name\n" +
		"0000000000000000: 00000003 00000000 00000000 0001 03 18125\n"
	if got := socketPaths(table); !slices.Equal(got, []string{"/home/kim/my app /sock"}) {
		f.Fatalf("got %q", got)
	}
	f.Add(table)
	f.Fuzz(func(t *testing.T, table string) {
		for _, path := range socketPaths(table) {
			if !filepath.IsAbs(path) || !strings.Contains(table, path) {
				t.Errorf("got %q", path)
			}
		}
	})
}
