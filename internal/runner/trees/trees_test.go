//go:build unix

package trees

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/changeset"
)

const committed = "seq 9 >a; mkdir d; echo b >d/b; git add .; git commit -qm first; "

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if d := cmp.Diff(want, got); d != "" {
		t.Fatalf("%s (-want +got):\n%s", what, d)
	}
}

// Each turn is listed rightly, its patch applies, and it is rewound and redone exactly.
func TestTurns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, turn, want string }{
		"nothing":   {committed, "touch a", ""},
		"no commit": {"echo 1 >a", "echo 2 >a; echo n >new", "modified a +1 -1\nadded new +1 -0"},
		"rename":    {committed, "mv a d/c; echo 10 >>d/c", "renamed a d/c +1 -0"},
		"mode":      {committed, "chmod +x a", "modified a +0 -0"},
		"link":      {committed, "rm -r a d; ln -s /etc d; ln -s x a", "modified a +1 -9\nadded d +1 -0\ndeleted d/b +0 -1"},
		"folder":    {committed, "rm a; mkdir a; echo x >a/x", "deleted a +0 -9\nadded a/x +1 -0"},
		"binary":    {committed, `printf '\0\1' >a`, "modified a +0 -0"},
		"odd names": {
			"", `for n in -rf ':(top)*' 'é x' "$(printf 'l\nb\377')"; do echo "$n" >"./$n"; done`,
			"added -rf +1 -0\nadded :(top)* +1 -0\nadded \"l\\nb\\377\" +2 -0\nadded é x +1 -0",
		},
		"line endings and filters": {
			`echo '* text=auto eol=lf ident filter=x -diff' >.gitattributes; git config filter.x.clean false
			git config filter.x.required true; printf '$Id: 1 $\r\n' >a`,
			`printf 'b\r\n' >>a`, "modified a +1 -0",
		},
		"the agent commits": {committed, "echo 10 >>a; git commit -qam more", "modified a +1 -0"},
		"nested repository": {
			committed + "git init -q in; git init -q in/deep; echo x >in/x; echo y >in/deep/y",
			"echo x >>in/x; rm in/deep/y", "deleted in/deep/y +0 -1\nmodified in/x +1 -0",
		},
		"submodule": {
			committed + "git clone -q . .git/lib; git -c protocol.file.allow=always submodule -q add $PWD/.git/lib sub",
			"echo 10 >>sub/a", "modified sub/a +1 -0",
		},
		"tracked but ignored": {"echo '*.log' >.gitignore; echo 1 >k.log; git add -f .", "echo 2 >k.log", "modified k.log +1 -1"},
		"newly ignored":       {"echo 1 >a.log", "echo '*.log' >.gitignore", "added .gitignore +1 -0"},
		// The person's file comes into view, and is not the agent's for that.
		"no longer ignored": {
			"echo build/ >.gitignore; mkdir build; echo mine >build/x", "rm .gitignore", "deleted .gitignore +0 -1",
		},
		"same size and time": {
			"echo 1 >a; touch -t 202001010000 a", "echo 2 >a; touch -t 202001010000 a", "modified a +1 -1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, Store{}, c.before)
			before := readFiles(t, p.dir)
			step := p.turn(c.turn)
			after := readFiles(t, p.dir)
			same(t, "the list", p.listing(step), c.want)
			if !strings.Contains(name, "filters") && name != "submodule" { // git apply would read those as git's own
				same(t, "the patch", applied(t, before, p.set(step)), after)
			}
			plan, err := p.rewind(step)
			must(t, err)
			same(t, "the rewind", readFiles(t, p.dir), before)
			_, err = p.rewind(plan)
			must(t, err)
			same(t, "the redo", readFiles(t, p.dir), after)
		})
	}
}

func TestWhatIsLeftOut(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{MaxFile: 100}, `echo '*.log' >.gitignore; mkdir .git/info; echo local >.git/info/exclude
		echo global >.git/global; git config core.excludesFile "$PWD/.git/global"; seq 99 >big; echo 1 >old.tmp`)
	p.store.Exclude = []string{filepath.Join(p.dir, "da[ta")}
	step := p.turn("mkdir 'da[ta'; touch x.log local global 'da[ta/x'; mkfifo pipe; echo KEY=hunter2 >.env")
	same(t, "the list", p.listing(step), "added .env +1 -0 sensitive")
	if set := p.set(step); len(set.Contents) > 0 || set.Files[0].Patch != nil {
		t.Errorf("a sensitive file's content is in %+v", set)
	}

	p.turn("echo '*.tmp' >>.gitignore")
	same(t, "a file that has come to be ignored", p.listing(p.turn("echo 2 >old.tmp")), "")

	step = p.turn("seq 100 >big; echo n >new")
	same(t, "the list", p.listing(step), "modified big +0 -0 too_large\nadded new +1 -0")
	_, err := p.rewind(step)
	same(t, "the rewind", err, error(&Conflict{NotKept: []string{"big"}}))
	same(t, "the next turn", p.listing(p.turn("rm big")), "deleted big +0 -0 too_large")
}

func TestOnlyTheWorkspaceIsRecorded(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, committed+"echo /own >.gitignore; mkdir own")
	var err error
	p.Folder, err = p.store.Open(t.Context(), p.dir+"/d", false)
	must(t, err)
	same(t, "the list", p.listing(p.turn("echo x >a; echo x >d/b")), "modified d/b +1 -1")

	for _, dir := range []string{p.dir + "/own", t.TempDir()} {
		if f, err := p.store.Open(t.Context(), dir, false); f != nil || err != nil {
			t.Fatalf("%s is tracked: %v", dir, err)
		}
		plain := project{TB: t, dir: dir}
		plain.Folder, err = p.store.Open(t.Context(), dir, true)
		must(t, err)
		same(t, "always", plain.listing(plain.turn("echo x >x")), "added x +1 -0")
	}
}

func TestTheUsersRepositoryIsUntouched(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, committed+`git clone -q . .git/remote; git remote add origin .git/remote
		(cd .git/remote; echo pulled >p; git add p; git commit -qm pulled)
		echo stashed >>a; git stash -q; echo staged >s; git add s; echo draft >>d/b; git status -s
		git config core.fsmonitor "touch $PWD/ran; false"`)
	const look = "find .git -type f -exec cksum {} + | sort; git -c core.fsmonitor= --no-optional-locks status -s"
	before := p.sh(look)
	first := p.turn("echo one >>a")
	_, err := p.rewind(first)
	must(t, err)
	same(t, "the repository", p.sh(look), before)

	p.sh("git config --unset core.fsmonitor; git reset -q; git pull -q origin HEAD; echo mine >>a")
	same(t, "the turn after a pull and an edit", p.listing(p.turn("echo two >new")), "added new +1 -0")
}

func TestConflicts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ turn, person, want string }{
		"an edit":               {"echo x >a; echo x >new", "echo mine >>new", "new"},
		"a file in the way":     {"rm -r d", "echo mine >d", "d/b"},
		"a link in the way":     {"rm -r d", "ln -s /tmp d", "d/b"},
		"a folder in the way":   {"rm a; mkdir a; echo x >a/x", "echo mine >a/mine.log", "a"},
		"an ignored newcomer":   {"rm a", "echo a >>.gitignore; echo mine >a", "a"},
		"a change of mode only": {"echo x >a", "chmod +x a", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, Store{}, "echo '*.log' >.gitignore; seq 9 >a; mkdir d; echo b >d/b")
			step := p.turn(c.turn)
			p.sh(c.person)
			p.turn("true")
			before := readFiles(t, p.dir)
			_, err := p.rewind(step)
			same(t, "the error", err, error(&Conflict{Changed: []string{c.want}}))
			same(t, "the files", readFiles(t, p.dir), before)
		})
	}
}

func TestRewindKeepsOthersWork(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, committed+"chmod 600 a")
	first := p.turn("echo 10 >>a; echo x >new")
	p.sh("echo mine >mine; echo between >>new")
	second := p.turn("echo 11 >>a; echo y >>new")
	_, err := p.rewind(second, first)
	same(t, "an edit between the turns", err, error(&Conflict{Changed: []string{"new"}}))

	plan, err := p.Plan(t.Context(), session, []Step{second})
	must(t, err)
	p.sh("echo late >>new")
	_, err = p.Apply(t.Context(), session, plan.Step)
	same(t, "an edit after the plan", err, error(&Conflict{Changed: []string{"new"}}))
	p.sh("seq 10 >a") // as if a crash had come after this file
	left, err := p.Apply(t.Context(), session, plan.Step)
	must(t, err)
	same(t, "what a resumed rewind leaves", left, []string{"new"})

	p.sh("rm new")
	_, err = p.rewind(first)
	must(t, err)
	same(t, "the files", p.sh("ls -l a | cut -c-10; tail -1 a; cat mine"), "-rw-------\n9\nmine")
}

func TestSessionPatchLeavesOutEditsBetweenTurns(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, "seq 30 >a; seq 3 >b")
	start := readFiles(t, p.dir)
	var all changeset.Composer
	all.Add(p.set(p.turn("sed -i.x s/^2$/two/ a b; rm *.x")))
	p.sh("sed -i.x 's/^15$/mine\\\nmine too/; s/^3$/mine/' b; sed -i.x /^15$/d a; rm *.x")
	all.Add(p.set(p.turn("sed -i.x s/^29$/last/ a; echo end >>b; rm *.x")))
	got := applied(t, start, all.Set())
	same(t, "a", got["a"], strings.NewReplacer("\n2\n", "\ntwo\n", "\n29\n", "\nlast\n").Replace(start["a"]))
	same(t, "b", got["b"], "-1\ntwo\nmine\nend\n")
	same(t, "which are mixed", []bool{all.Set().Files[0].Mixed, all.Set().Files[1].Mixed}, []bool{false, true})
}

func TestLargeFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, "seq 200000 >long")
	start := readFiles(t, p.dir)
	var all changeset.Composer
	all.Add(p.set(p.turn("echo one >>long")))
	all.Add(p.set(p.turn("echo two >>long")))
	if applied(t, start, all.Set())["long"] != start["long"]+"one\ntwo\n" {
		t.Error("two turns' patches to a long file do not add up")
	}
	step := p.turn("seq 700000 >huge; echo x >small")
	same(t, "the list", p.listing(step), "added huge +700000 -0 too_large\nadded small +1 -0")
}

func (p project) holds(text string) bool {
	p.Helper()
	out, err := p.repo.git().run(p.Context(), "", "cat-file", "--batch-all-objects", "--batch")
	must(p, err)
	return strings.Contains(out, text)
}

func TestRemove(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, "for i in $(seq 250); do echo $i >f$i; done; echo packed-secret >first")
	p.turn("echo loose-secret >first")
	must(t, p.store.Share(t.Context(), session, "fork"))
	p.sh("rm first")
	other, err := p.Begin(t.Context(), "other")
	must(t, err)

	must(t, p.store.Remove(t.Context(), session))
	same(t, "what the fork keeps", []bool{p.holds("packed-secret"), p.holds("loose-secret")}, []bool{true, true})
	must(t, p.store.Remove(t.Context(), "fork"))
	same(t, "what is left", []bool{p.holds("packed-secret"), p.holds("loose-secret")}, []bool{false, false})
	p.sh("echo x >f1")
	step, _, err := p.End(t.Context(), "other", other)
	must(t, err)
	same(t, "the other session's turn", p.listing(step), "modified f1 +1 -1")

	for range 2 {
		must(t, p.store.Remove(t.Context(), "other"))
	}
	if _, err := os.Stat(p.repo.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the repository outlives its last session: %v", err)
	}
	same(t, "a new session's turn", p.listing(p.turn("echo y >f1")), "modified f1 +1 -1")
}

func TestRemoveTakesTheIndexOfAWorktree(t *testing.T) {
	t.Parallel()
	const worktree = ".belay/worktrees/w"
	p := newProject(t, Store{}, "echo x >a; git add a; git commit -qm first")
	p.turn("true")
	p.sh("git worktree add -q " + worktree)
	folder, err := p.store.Open(t.Context(), filepath.Join(p.dir, worktree), false)
	must(t, err)
	_, err = folder.Begin(t.Context(), "fork")
	must(t, err)

	// The other session keeps the very tree that the worktree's index has.
	p.sh("git worktree remove " + worktree)
	must(t, p.store.Remove(t.Context(), "fork"))
	left, err := filepath.Glob(filepath.Join(filepath.Dir(folder.index), "*"))
	must(t, err)
	same(t, "the indexes", left, []string{p.index, p.index + stateSuffix})
}

func TestLimit(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	p := newProject(t, Store{Limit: limit}, "")
	var steps []Step
	dropped := 0
	for range 8 {
		before, err := p.Begin(t.Context(), session)
		must(t, err)
		p.sh("head -c 200000 /dev/urandom >a")
		step, n, err := p.End(t.Context(), session, before)
		must(t, err)
		dropped += n
		steps = slices.Insert(steps, 0, step)
		if size, err := p.repo.measure(); size > limit || err != nil {
			t.Fatalf("the store takes %d bytes: %v", size, err)
		}
	}
	if _, err := p.rewind(steps...); !errors.Is(err, ErrGone) || dropped == 0 {
		t.Errorf("after dropping %d trees, a rewind of every turn gave %v", dropped, err)
	}
	_, err := p.rewind(steps[0])
	must(t, err)

	p.sh("head -c 2100000 /dev/zero >b")
	if _, err := p.Begin(t.Context(), session); err == nil || !strings.Contains(err.Error(), "owner.trees_limit is 1 MiB") {
		t.Errorf("more than the limit at once gave %v", err)
	}
}

func TestRecoversFromAKilledGit(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, committed)
	p.turn("true")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Begin(cancelled, session); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	pack := filepath.Join(p.repo.dir, "objects", "pack", "tmp_pack_x")
	for _, path := range []string{p.index, p.index + ".lock", pack} {
		must(t, os.WriteFile(path, []byte("cut short"), 0o600))
	}
	same(t, "the next turn", p.listing(p.turn("echo 10 >>a")), "modified a +1 -0")
	if _, err := os.Stat(pack); err == nil {
		t.Error("a temporary pack was left")
	}
}

func TestVisitsToTheSameFilesAreShared(t *testing.T) {
	t.Parallel()
	p := newProject(t, Store{}, "mkdir one one-more two")
	enter := func(session, dir string) *Visit {
		folder, err := p.store.Open(t.Context(), filepath.Join(p.dir, dir), false)
		must(t, err)
		v, err := folder.Enter(t.Context(), session)
		must(t, err)
		return v
	}
	one := enter("a", "one")
	same(t, "a visit beside another", enter("b", "one-more").Leave(), false)
	same(t, "the first", one.Leave(), false)

	one = enter("a", "one")
	same(t, "a visit around another", enter("b", ".").Leave(), true)
	same(t, "the one inside", one.Leave(), true)
	same(t, "a later one", enter("a", "one").Leave(), false)

	enter("a", "two").Abandon()
	same(t, "a visit after a crash", enter("b", "two").Leave(), false)
	same(t, "the crashed one, taken up", enter("a", "two").Leave(), true)
}
