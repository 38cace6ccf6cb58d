//go:build unix

package files

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/test/rig/harness"
)

const people = "[users.kim]\nrole = \"driver\"\n[users.lee]\nrole = \"approver\"\n"

func TestAWorktreeIsChosenNamedAndSetUp(t *testing.T) {
	p := newProject(t, `[owner]
setup = "echo once >>installed; cat .env"
copy_files = [".env", "notes"]
`+people, "printf '.env\\ninstalled\\n' >.gitignore")
	p.sh("echo KEY=1 >.env; echo x >notes; git checkout -qb release; echo r >r; git add r; git commit -qm r; git checkout -q main")
	p.agent("shared", "pwd").Want(0, p.Workspace+"\n")

	p.agent("Fix login", "cat r .env installed; touch made", "--base", "release").
		Want(0, "r\nKEY=1\nonce\n", "owner.setup", "Changed 1 file", `does not ignore "notes"`)
	p.agent("Fix login", "cat installed").Want(0, "once\n")
	state := p.state("Fix login")
	p.expect("cat "+state.Settings.Workspace+"/installed; git log -1 --format=%s belay/"+state.ID, "once\nr")
	p.Run("show", "Fix login").Want(0, "belay/fix-login (also belay/"+state.ID+"), from release")
	p.Run("--as", "kim", "run", "-s", "kims", "--worktree", "hi").Want(0, "owner.setup")
	p.Run("--as", "kim", "fork", "kims").Want(0, "owner.setup does not run in this fork")
	p.Run("run", "--base", "nowhere", "hi").Want(1, "no branch or commit")

	// A session that is opened before its first prompt has no title yet.
	id := p.Run("run", "--json", "/new --worktree").Want(0).Receipt().Session
	p.Run("run", "-s", id, "Add a dark theme!").Want(0)
	p.Run("show", id).Want(0, "belay/add-a-dark-theme (also")
	p.expect("cat .git/worktrees/"+id+"/HEAD; git symbolic-ref refs/heads/belay/"+id,
		"ref: refs/heads/belay/add-a-dark-theme\nrefs/heads/belay/add-a-dark-theme")
	p.Run("delete", id, "confirm").Want(0)
	harness.Eventually(t, "its branches to go", func() bool { return p.sh("git branch --list '*dark*' '*"+id+"'") == "" })
}

func TestTheOwnersIsolationIsOnlyTheDefault(t *testing.T) {
	p := newProject(t, "[owner]\nisolation = \"worktree\"\nsetup = ['sh', '-c', 'echo no network; exit 7']\n", "")
	p.agent("own", "pwd").Want(0, ".belay/worktrees", "owner.setup failed", "exit status 7", "no network")
	p.agent("shared", "pwd", "--worktree=false").Want(0, p.Workspace+"\n")
	p.sh("mkdir ../plain")
	p.agent("plain", "pwd", "--workspace", "../plain").Want(0, p.Dir+"/plain\n", "not in a git repository, so the session has no worktree")
}

func TestCommitAndMerge(t *testing.T) {
	p := newProject(t, people, "echo 0 >a; echo 0 >b")
	p.Run("--as", "lee", "run", "-s", "work", "--worktree", "--yes", "[run] echo work >a; echo new >new").Want(0)
	p.Run("merge", "work").Want(1, "commit them first")
	p.Run("share", "work", "kim").Want(0)
	p.Run("--as", "kim", "commit", "work", "-m", "No").Want(1, "approver")
	before := p.state("work")
	for range 2 {
		p.Run("commit", "work", "-m", "Do the work", "-m", "And say why.", "--id", "once").Want(0, "Committed 2 files to belay/work")
	}
	p.expect("git log -1 --format='%an %cn%n%B' belay/work | grep -v ^Belay-Command",
		fmt.Sprintf("lee admin\nDo the work\n\nAnd say why.\n\nBelay-Session: %s\nBelay-Head: %s", before.ID, before.Head))
	p.Run("commit", "work").Want(1, "no recorded changes")

	p.sh("echo ours >a; git commit -qam ours; echo dirty >b")
	const look = "git for-each-ref; git status --porcelain; cat a b; ls . .git"
	was := p.sh(look)
	p.Run("merge", "work").Want(1, "(conflict)", `"a"`)
	p.expect(look, was)
	p.sh("echo 0 >a; git commit -qm back a")
	p.Run("merge", "work").Want(0, "Merged belay/work into main")
	p.expect("cat a b new; git status --porcelain", "work\ndirty\nnew\n M b")

	// In a shared checkout, only the session's own files go in.
	p.agent("here", "echo here >here")
	p.Run("merge", "here").Want(1, "no worktree")
	p.Run("commit", "here", "-m", "Here").Want(0, "Committed 1 file to main")
	p.expect("git status --porcelain", " M b")
	p.Run("verify").Want(0)
}

func TestBlame(t *testing.T) {
	p := newProject(t, people, "echo 'from the start' >code")
	asked := p.Spawn("--as", "kim", "run", "-s", "kims", "--worktree", "[run] printf 'func first() {}\\nfunc second() {}\\n' >>code")
	asked.WaitFor("approve")
	p.Run("share", "kims", "lee").Want(0)
	p.Run("--as", "lee", "approve", "kims").Want(0)
	asked.Result().Want(0)
	p.Run("fork", "kims", "copy").Want(0)
	p.Run("commit", "kims").Want(0)
	p.Run("merge", "kims").Want(0)
	p.agent("private", "echo 'a secret plan' >>code; mv code main.go")
	p.agent("private", "echo 'undone' >>main.go")
	p.Run("undo", "private", "--files").Want(0)
	// The person moves a line, and writes two.
	p.sh("printf 'func second() {}\\nby hand\\nfrom the start\\nfunc first() {}\\na secret plan\\nundone\\n' >main.go")

	authors := func(text string) string {
		var lines []string
		for _, l := range decode[client.Blame](t, text).Lines {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(l.Text, ": ", l.SessionName, " ", l.Generation, " ", l.Prompter, " ", len(l.Approvers))))
		}
		return strings.ReplaceAll(strings.Join(lines, "\n"), ":  0  0", "")
	}
	const want = "func second() {}: kims 1 kim 1\nby hand\nfrom the start\nfunc first() {}: kims 1 kim 1\na secret plan: private 1 admin 1\nundone"
	if got := authors(p.Run("blame", "main.go", "--json").Want(0).Stdout); got != want {
		t.Errorf("the blame is\n%s", got)
	}
	p.Run("blame", "main.go").Want(0, "session kims, turn 1, asked by kim, allowed by lee", "4│ func first() {}")
	if out := p.Run("--as", "kim", "blame", "main.go", "--json").Want(0, "a secret plan").Stdout; strings.Contains(out, "private") {
		t.Errorf("kim sees another's session: %s", out)
	}
	p.Run("blame", filepath.Join(p.state("kims").Settings.Workspace, "code")).Want(0, "asked by kim")
	p.Run("blame", "missing").Want(1, "cannot read missing")

	body := fmt.Sprintf(`{"path": %q, "content": %q}`, filepath.Join(p.Workspace, "main.go"), p.sh("cat main.go"))
	if status, answer := p.request("POST", "/v1/blame", body); status != http.StatusOK || authors(answer) != want {
		t.Errorf("over HTTP the blame is %d: %s", status, answer)
	}
}
