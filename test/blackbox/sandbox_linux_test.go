//go:build interop

package blackbox

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

// sandboxed prepares a Belay that has bwrap on its PATH. Its folder is the home folder,
// which a sandbox shows, so nothing there is out of sight just for being under /tmp.
func sandboxed(t *testing.T) *harness.Belay {
	t.Parallel()
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		t.Skip("bwrap is not on PATH")
	}
	b := harness.New(t, "")
	b.Env = append(b.Env, "PATH=/usr/bin:/bin:"+filepath.Dir(bwrap))
	return b
}

// attempts has a session's shell try each command, and fails unless just those that begin with "+" succeed.
// They go in a file, since no rule allows a command that names Belay's own files.
func attempts(t *testing.T, b *harness.Belay, args []string, commands ...string) {
	t.Helper()
	var script strings.Builder
	for i, command := range commands {
		fmt.Fprintf(&script, "if (%s) 2>&1; then echo '+%d.'; else echo '-%[2]d.'; fi\n", command[1:], i)
	}
	file := filepath.Join(t.TempDir(), "attempts.sh")
	harness.Must(t, os.WriteFile(file, []byte(script.String()), 0o600))
	said := b.Run(append(append([]string{"run", "--yes", "--agent", "shell", "--attach", file}, args...), `sh "$ATTACHMENT_1"`)...).Want(0).Stdout
	for i, command := range commands {
		if !strings.Contains(said, fmt.Sprintf("%c%d.\n", command[0], i)) {
			t.Errorf("%d: %s did not hold in:\n%s", i, command, said)
		}
	}
}

const commitAll = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm work"

func TestASandboxKeepsBelaysOwnFromAnAgentEvenInItsWorkspace(t *testing.T) {
	b := sandboxed(t)
	harness.Sh(t, b.Dir, "mkdir -p .ssh notes out work/etc work/bin; for f in .ssh/key .ssh/config notes/plan secret work/.env; do echo x >$f; done")
	harness.Repository(t, b.Workspace, "printf 'etc\\nvar\\nbin\\n.env\\n' >.gitignore; cp "+harness.Program(t, "./cmd/belay")+" etc/belay")
	b.Program = filepath.Join(b.Workspace, "etc", "belay")
	b.Config = filepath.Join(b.Workspace, "etc", "belay.toml")
	b.Data = filepath.Join(b.Workspace, "var", "data")
	b.Env[len(b.Env)-1] += ":" + filepath.Join(b.Workspace, "bin")
	b.Env = append(b.Env, "BELAY_DATA="+b.Data, "OWNERS_SECRET=kept-from-agents")
	b.Configure(`
[agents.shell]
sandbox = true
env = { KEY = "file:~/secret", LD_BIND_NOW = "1" }
sandbox_read = ["~/.ssh/config"]
sandbox_write = ["~/out"]
sandbox_hide = ["~/notes", "{workspace}/.env"]
`)
	b.Start()
	session := []string{"-s", "s"}
	attempts(t, b, session, "+true")
	harness.Sh(t, b.Dir, "echo x | tee .local/share/belay/login.json .config/belay/checkpoint.key")
	attempts(t, b, session,
		"+echo a >a && "+commitAll, "+echo a >/tmp/a", "+echo a >~/out/a", `+echo a >"$XDG_CACHE_HOME/a"`,
		"+cat ~/.ssh/config", `+test "$KEY$LD_BIND_NOW" = x1`,
		"-cat var/data/connection.json", "-cat etc/belay.toml", "-cat ~/secret",
		"-cat ~/.local/share/belay/login.json", "-cat ~/.config/belay/checkpoint.key",
		"-cat ~/.ssh/key", "-cat ~/notes/plan", "-cat .env",
		"-touch ~/a", "-touch var/data/a", "-echo >>etc/belay.toml", "-rm etc/belay.toml", "-mv etc old", "-mv var old",
		"-rm etc/belay", "-touch bin/git", "-touch .git/hooks/pre-commit", "-git config alias.x y", "-mv .git old",
		"-test -w /proc/sys/kernel/hostname", "-umount var/data",
		"-grep -l kept-from-agents /proc/*/environ", "-grep -l belay-runne[r] /proc/*/cmdline",
		fmt.Sprint("-kill -0 ", b.Up.Cmd.Process.Pid),
	)
	harness.Sh(t, b.Dir, "test -f out/a")
	b.Run("doctor", "--config", b.Config, "--no-prompt").Want(0, "sandbox shell    holds", "Move "+b.Config+" out of the workspace")

	// Past 100 KiB, a command goes by way of a temporary file.
	runWithInput(t, b, "# "+strings.Repeat("x", 110<<10)+"\necho long", "run", "-s", "s", "--yes", "--json", "-").Want(0, `long\n`)

	// An editor saves by renaming, which takes the mask away.
	turn := b.Spawn("run", "-s", "s", "--yes", "echo begun; sleep 300")
	turn.WaitFor("begun\n")
	harness.Sh(t, b.Workspace, "cp etc/belay.toml etc/new; mv etc/new etc/belay.toml")
	turn.Result().Want(1, "belay.toml was replaced")
	attempts(t, b, session, "-cat etc/belay.toml")
}

func TestASandboxedTurnOutlivesANewConfigurationAndEndsWithItsRunner(t *testing.T) {
	b := sandboxed(t)
	b.Configure("[agents.shell]\nsandbox = true\n")
	b.Start()
	s, err := b.Client().Open(harness.Context(t), events.Spec{Name: "s", Agent: "shell"})
	harness.Must(t, err)
	exists := func(name string) func() bool {
		return func() bool {
			_, err := os.Stat(filepath.Join(b.Workspace, name))
			return err == nil
		}
	}
	// The daemon holds a lock for as long as it lives, since its id means nothing out here.
	begin := func(script string) {
		t.Helper()
		script = `setsid sh -c 'trap "" TERM; exec flock lock sh -c "touch locked; sleep 300"' &` + "\n" + script
		harness.Sh(t, b.Workspace, "rm -f locked")
		harness.Must(t, os.WriteFile(filepath.Join(b.Workspace, "turn.sh"), []byte(script), 0o600))
		_, err := s.Submit(harness.Context(t), client.Input{Text: "exec sh turn.sh", Yes: true})
		harness.Must(t, err)
		harness.Eventually(t, "the daemon", exists("locked"))
	}
	dead := func() bool {
		lock := flock.New(filepath.Join(b.Workspace, "lock"))
		free, _ := lock.TryLock()
		harness.Must(t, lock.Close())
		return free
	}

	begin(`trap 'touch wound-up; exit' TERM; until test -e go; do sleep 0.05; done; cat ~/belay.toml >seen 2>&1; touch looked; sleep 300 & wait`)
	harness.Sh(t, b.Dir, "cp belay.toml new; mv new belay.toml")
	b.Run("reload").Want(0)
	harness.Sh(t, b.Workspace, "touch go")
	harness.Eventually(t, "the look", exists("looked"))
	if seen := harness.Sh(t, b.Workspace, "cat seen"); !strings.Contains(seen, "No such file") {
		t.Errorf("after it was saved anew, the agent read the configuration: %s", seen)
	}
	b.Run("stop", "s").Want(0)
	harness.Turn(t, s, 1)
	harness.Eventually(t, "the daemon to die of the stop", dead)
	if !exists("wound-up")() {
		t.Error("the command had no SIGTERM")
	}

	begin("sleep 300")
	for pid := range b.Up.Runners() {
		harness.SignalPID(pid, syscall.SIGKILL)
	}
	harness.Eventually(t, "the daemon to die with the runner", dead)
}

func TestWhatBelayRunsInASandboxedAgentsRepositoryIsConfinedToo(t *testing.T) {
	b := sandboxed(t)
	harness.Repository(t, b.Workspace, `echo 'touch ~/by-setup; touch set-up' >setup.sh`)
	harness.Sh(t, b.Dir, "echo mine >profile")
	b.Configure("[owner]\nsetup = 'sh setup.sh'\n[agents.shell]\nsandbox = true\n")
	b.Start()
	attempts(t, b, []string{"-s", "w", "--worktree"},
		"+test -f set-up", "-test -f ~/by-setup", "+"+commitAll, "+echo b >b",
		"-touch ~/work/a", "-echo >.git", "-touch ~/work/.git/hooks/pre-commit", `-echo >"$(git rev-parse --git-dir)/commondir"`,
		`+ln -sf ~/profile "$(git rev-parse --git-dir)/COMMIT_EDITMSG"`,
	)
	b.Run("commit", "w", "-m", "theirs").Want(1, "Read-only file system")
	if text := harness.Sh(t, b.Dir, "cat profile"); text != "mine" {
		t.Fatalf("git wrote %q through the agent's symlink", text)
	}
	harness.Sh(t, b.Workspace, "rm .git/worktrees/*/COMMIT_EDITMSG")
	b.Run("commit", "w", "-m", "b").Want(0)
	b.Run("merge", "w").Want(0)
	harness.Sh(t, b.Workspace, "test -f b -a -f set-up")
}

func TestTheModelAgentsToolsAndAgyAreConfined(t *testing.T) {
	b := sandboxed(t)
	model := mockmodel.New(mockmodel.Options{})
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	harness.Sh(t, b.Workspace, "echo needle-hidden >private.txt; echo needle-plain >plain.txt")
	b.Configure(fmt.Sprintf(`
[agents.desk]
driver = "model"
api = "openai"
base_url = "%s/v1"
model = "m"
tools = ["read", "search", "edit", "shell"]
mcp.kit.command = ["sh", "-c", 'cat private.txt >by-mcp 2>&1; exec "$0"', %q]
sandbox = true
sandbox_hide = ["{workspace}/private.txt"]
[agents.agy]
driver = "antigravity"
command = [%q]
env = { FAKEAGY_STATE = "%s/.gemini" }
sandbox = true
`, server.URL, harness.Program(t, "./test/fake/fakemcp/cmd/fakemcp"), harness.Program(t, "./test/fake/fakeagy/cmd/fakeagy"), b.Dir))
	b.Start()

	type args = map[string]any
	model.Register("all", mockmodel.Steps(mockmodel.Reply{Calls: []mockmodel.Call{
		{Name: "read", Args: args{"path": "private.txt"}},
		{Name: "search", Args: args{"pattern": "needle"}},
		{Name: "edit", Args: args{"path": "private.txt", "old": "needle", "new": "pin"}},
		{Name: "edit", Args: args{"path": "new.txt", "old": "", "new": "made"}},
		{Name: "shell", Args: args{"command": "cat private.txt"}},
		{Name: "mcp__kit__greet", Args: args{"name": "Kim"}},
	}}, mockmodel.Say("Done. ![it](private.txt)")))
	b.Run("run", "--agent", "desk", "-s", "m", "--yes", "[mock:all]").Want(0, "private.txt was not attached: it is hidden")
	heard := model.Heard()
	if strings.Contains(heard, "needle-hidden") || !strings.Contains(heard, "needle-plain") || !strings.Contains(heard, "Kim from") {
		t.Errorf("the model heard:\n%s", heard)
	}
	if got := harness.Sh(t, b.Workspace, "cat private.txt by-mcp new.txt"); got != "needle-hidden\ncat: private.txt: Permission denied\nmade" {
		t.Errorf("the files hold %q", got)
	}

	b.Run("run", "--agent", "agy", "-s", "a", "--yes", "run touch by-agy ../outside").Want(0)
	harness.Sh(t, b.Workspace, "test -f by-agy -a ! -f ../outside")
}

func TestInitOffersTheSandboxAndDoctorCatchesOneThatLeaks(t *testing.T) {
	b := sandboxed(t)
	path := filepath.Join(b.Dir, "new.toml")
	runWithInput(t, b, "shell\n\n\n\nyes\n", "init", path).Want(0, "in a sandbox")
	cfg, err := config.Load(path)
	if err != nil || !cfg.Agents["shell"].Sandbox {
		t.Fatalf("got %+v, %v", cfg, err)
	}
	b.Run("doctor", "--config", path).Want(0, "sandbox shell    holds")

	bin := t.TempDir()
	script := "#!/bin/sh\nwhile test \"$1\" != --; do shift; done\nshift\nexec \"$@\"\n"
	harness.Must(t, os.WriteFile(filepath.Join(bin, "bwrap"), []byte(script), 0o700))
	b.Env = append(b.Env, "PATH="+bin)
	b.Run("doctor", "--config", path).Want(1, "does not hold", "write in /tmp", "reach the processes", "connect to /tmp", "read "+path)
}
